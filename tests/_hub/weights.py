"""A small safetensors file for the loopback hub."""

from dataclasses import replace

import numpy as np
from safetensors.numpy import load_file

from fa_eg2._hub.pinned import PinnedFile

FILE_NAME, REVISION = "model.safetensors", "1" * 40
TENSORS = {
    name: np.random.default_rng(seed).random((250, 100), np.float32)
    for seed, name in enumerate(["audio.0", "audio.1", "b", "embed", "text.0", "text.1", "vision"])
}
REQUIRED_TENSORS = ["audio.0", "audio.1", "embed"]
REQUIRED_BYTES = 300_000


def pin_weights(path):
    unpinned = PinnedFile("owner/model", REVISION, FILE_NAME, "", ("audio.", "embed"))
    return replace(unpinned, sha256=unpinned.compute_digest(path))


def fetch_tensors(weights, directory=None):
    """Return the names of the fetched tensors, after verifying their values."""
    with weights.fetch_verified(directory) as path:
        tensors = load_file(path)
    assert all(np.array_equal(tensor, TENSORS[name]) for name, tensor in tensors.items())
    return sorted(tensors)
