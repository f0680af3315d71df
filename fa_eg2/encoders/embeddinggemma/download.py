"""Locating EmbeddingGemma 2, and building its audio encoder's graphs once."""

import os
from dataclasses import replace
from pathlib import Path

from fa_eg2._hub.pinned import PinnedFile
from fa_eg2._hub.prepared import get_or_build_artifact
from fa_eg2._io.files import StrPath, compute_checksum, compute_fingerprint, get_file_signature
from fa_eg2.encoders.base import EncoderSpec
from fa_eg2.encoders.embeddinggemma.config import FEATURE_DIM, STAGE_COUNT
from fa_eg2.encoders.embeddinggemma.mel import OUTPUT_FRAME_RATE
from fa_eg2.errors import ModelError

REPOSITORY = "google/embeddinggemma-2"
REVISION = "f9972ac22e696a105c482202646979e33e4b5a1e"
CHECKPOINT = "model.safetensors"
AUDIO_WEIGHTS = PinnedFile(
    REPOSITORY,
    REVISION,
    CHECKPOINT,
    sha256="eb17dd373479b211647c31335ebbe0dd280122dcde30a8251a1857fc4fd077ed",
    tensors=("audio_tower.", "embed_audio."),
)
FEATURES_VERSION = 1  # increment if the encoder's output changes; it is in the feature cache key
GRAPHS_VERSION = 3  # increment if the graphs change; both versions are in the artifact name
_PRUNING_VERSION = 1  # increment if only the pruned graphs change, which needs no download
_WEIGHTS_FILE = "encoder.weights"
SPEC = EncoderSpec(
    id=REPOSITORY,
    revision=REVISION,
    feature_dim=FEATURE_DIM,
    frame_rate=OUTPUT_FRAME_RATE,
    window_seconds=None,
    fingerprint=compute_fingerprint(FEATURES_VERSION, REVISION),
)


def get_or_build_graphs(encoder_directory: StrPath | None, pruning_mask: Path | None = None) -> list[Path]:
    """Return the encoder's ONNX graphs: the subsampling graph, then each stage.

    They are built on first use, from `encoder_directory` or else from the hub. The weights are verified, so
    both give the same graphs. Raises `ModelError`.

    Args:
        pruning_mask: A model directory's mask of hidden units to remove. See `pruning.py`.
    """
    local_directory = _find_local_directory(encoder_directory, [CHECKPOINT])
    name = f"encoder-{GRAPHS_VERSION}-{SPEC.fingerprint}"

    def list_graph_paths(directory: Path) -> list[Path]:
        return [
            directory / "front.onnx",
            *(directory / f"stage-{index}.onnx" for index in range(STAGE_COUNT)),
        ]

    def build_graphs(directory: Path) -> None:
        from fa_eg2.encoders.embeddinggemma.graph import build_encoder

        with AUDIO_WEIGHTS.fetch_verified(local_directory) as checkpoint:
            build_encoder(checkpoint, list_graph_paths(directory), directory / _WEIGHTS_FILE)

    if pruning_mask is None:
        return list_graph_paths(get_or_build_artifact(name, build_graphs))

    def prune_graphs(directory: Path) -> None:
        from fa_eg2.encoders.embeddinggemma.pruning import prune_encoder

        prune_encoder(
            get_or_build_graphs(encoder_directory),
            pruning_mask,
            list_graph_paths(directory),
            directory / _WEIGHTS_FILE,
        )

    return list_graph_paths(
        get_or_build_artifact(
            f"{name}-pruned-{_PRUNING_VERSION}-{compute_checksum(pruning_mask):08x}", prune_graphs
        )
    )


def get_source_directory(encoder_directory: StrPath | None, files: list[str]) -> Path:
    """Return a directory with the complete `files`, for transformers. Raises `ModelError`."""
    from fa_eg2._hub.client import download

    return _find_local_directory(encoder_directory, files) or download(REPOSITORY, "model", files, REVISION)


def locate_weights(encoder_directory: StrPath | None) -> EncoderSpec:
    """Return the spec of the copy in `encoder_directory` or `EG2_MODEL_DIR`, or of the download."""
    if not (directory := _find_local_directory(encoder_directory, [CHECKPOINT])):
        return SPEC
    checkpoint = directory / CHECKPOINT
    local_fingerprint = compute_fingerprint(
        FEATURES_VERSION, checkpoint.resolve(), get_file_signature(checkpoint)
    )
    return replace(SPEC, fingerprint=local_fingerprint, local_directory=directory)


def _find_local_directory(encoder_directory: StrPath | None, files: list[str]) -> Path | None:
    """Return the user's copy of the model, if one is configured. It must contain `files`."""
    if not (configured := encoder_directory or os.environ.get("EG2_MODEL_DIR")):
        return None
    directory = Path(configured).expanduser()
    for name in files:
        if not (directory / name).is_file():
            raise ModelError(f"{directory} has no {name}; it should be a copy of {REPOSITORY}")
    return directory
