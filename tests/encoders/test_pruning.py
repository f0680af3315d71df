import shutil

import numpy as np
import pytest

from fa_eg2 import ModelError
from fa_eg2.encoders.embeddinggemma.config import FEED_FORWARD_DIM, LAYER_COUNT
from fa_eg2.encoders.embeddinggemma.download import get_or_build_graphs
from fa_eg2.encoders.embeddinggemma.pruning import load_pruning_mask, save_pruning_mask
from fa_eg2.encoders.registry import open_encoder, resolve_spec

SHAPE = 2 * LAYER_COUNT, FEED_FORWARD_DIM


def compute_cosine(one, other):
    return ((one * other).sum(axis=1) / np.linalg.norm(one, axis=1) / np.linalg.norm(other, axis=1)).mean()


@pytest.fixture
def unpruned_only_cache(tmp_path, monkeypatch):
    """A cache as release 0.3.0 left it, on a computer with no network and no checkpoint."""
    unpruned = get_or_build_graphs(None)[0].parent
    shutil.copytree(unpruned, tmp_path / "cache" / unpruned.name)
    monkeypatch.setenv("FA_EG2_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(
        "fa_eg2._hub.pinned.PinnedFile.fetch_verified", lambda *_: pytest.fail("it downloads")
    )


def test_an_empty_mask_changes_no_features_and_needs_no_download(
    unpruned_only_cache, tmp_path, sample_waveform
):
    save_pruning_mask(np.zeros(SHAPE, bool), np.ones(SHAPE, np.float32), tmp_path / "none.npz")
    features = open_encoder(resolve_spec(pruning_mask=tmp_path / "none.npz")).encode(sample_waveform)
    np.testing.assert_array_equal(features, open_encoder(resolve_spec()).encode(sample_waveform))


def test_the_pruned_graphs_match_transformers_with_those_units_held_constant(recognizer, sample_waveform):
    import torch

    from fa_eg2.encoders.embeddinggemma.gpu import GpuEncoder

    expected = GpuEncoder(recognizer.encoder.spec, torch.device("cpu"), torch.float32).encode(sample_waveform)
    assert compute_cosine(recognizer.encoder.encode(sample_waveform), expected) > 0.98
    assert compute_cosine(open_encoder(resolve_spec()).encode(sample_waveform), expected) < 0.98


def test_the_bundled_reader_accepts_unpruned_features(recognizer, sample_waveform):
    """Feature caches of earlier releases hold unpruned features."""
    posteriors = recognizer.reader.read(open_encoder(resolve_spec()).encode(sample_waveform))
    assert (
        recognizer.decoder.decode_text(posteriors)
        == recognizer.transcribe(sample_waveform, 16000, punctuation=False).text
    )


@pytest.mark.parametrize(
    "write",
    [
        lambda file: file.write_bytes(b""),
        lambda file: file.write_text("units"),
        lambda file: np.savez(file, format_version=1, other=np.zeros(3)),
        lambda file: save_pruning_mask(np.zeros((2, 3), bool), np.zeros((2, 3)), file),
        lambda file: save_pruning_mask(np.ones(SHAPE, bool), np.zeros(SHAPE), file),
    ],
)
def test_an_invalid_mask_file_is_named_in_the_error(tmp_path, write):
    write(tmp_path / "units.npz")
    with pytest.raises(ModelError, match=r"units\.npz is not a pruning mask"):
        load_pruning_mask(tmp_path / "units.npz")
