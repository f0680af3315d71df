import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fa_eg2 import InputError, ModelError, Recognizer
from fa_eg2._io.files import write_text
from fa_eg2._runtime.threads import count_usable_cores
from fa_eg2.audio.rates import SAMPLES_PER_FRAME
from fa_eg2.encoders.embeddinggemma import download as hub
from fa_eg2.encoders.embeddinggemma.mel import HOP, compute_log_mel
from fa_eg2.encoders.registry import open_encoder, resolve_spec
from tests.helpers import split_at


def compute_reference_features(samples):
    import transformers

    extractor = transformers.AutoFeatureExtractor.from_pretrained(hub.REPOSITORY, revision=hub.REVISION)
    return extractor([samples], return_tensors="pt")


def test_log_mel_matches_transformers(sample_waveform):
    features = compute_reference_features(sample_waveform)
    expected = features["input_features"][features["input_features_mask"]].numpy()
    np.testing.assert_allclose(
        compute_log_mel(np.pad(sample_waveform, (HOP, 0)))[: len(expected)], expected, atol=2e-3
    )


def test_features_match_transformers(sample_waveform):
    import torch
    import transformers

    model = transformers.AutoModel.from_pretrained(hub.REPOSITORY, revision=hub.REVISION, dtype=torch.float32)
    features = compute_reference_features(sample_waveform)
    with torch.inference_mode():
        hidden = model.audio_tower(features["input_features"], features["input_features_mask"])
        expected = model.embed_audio(hidden.last_hidden_state)[0]
    actual = torch.from_numpy(open_encoder(resolve_spec()).create_stream().submit(sample_waveform)())
    assert len(actual) == len(sample_waveform) // SAMPLES_PER_FRAME
    assert torch.cosine_similarity(actual, expected[: len(actual)]).mean() > 0.98
    assert torch.isclose(actual.norm(), expected[: len(actual)].norm(), rtol=0.02)


@settings(max_examples=8)
@given(st.lists(st.integers(0, 10**6), max_size=12))
def test_block_size_does_not_change_the_features(recognizer, sample_waveform, cuts):
    stream = recognizer.encoder.create_stream()
    actual = np.concatenate([stream.submit(piece)() for piece in split_at(sample_waveform, cuts)])
    np.testing.assert_allclose(
        actual, recognizer.encoder.create_stream().submit(sample_waveform)(), atol=1e-4
    )


def test_threads_do_not_change_a_transcript(recognizer, long_waveform):
    alone = Recognizer.from_pretrained(threads=1)
    assert (
        alone.transcribe(long_waveform, 16000).segments
        == recognizer.transcribe(long_waveform, 16000).segments
    )


@pytest.mark.parametrize(
    ("membership", "files", "limited"),
    [
        ("0::/a/b", {"a/cpu.max": "50000 100000", "a/b/cpu.max": "max 100000"}, True),
        (
            "3:cpu,cpuacct:/gone",
            {"cpu,cpuacct/cpu.cfs_quota_us": "10", "cpu,cpuacct/cpu.cfs_period_us": "10"},
            True,
        ),
        ("3:cpu:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, False),
    ],
)
def test_thread_count_respects_the_cgroup_quota(tmp_path, monkeypatch, membership, files, limited):
    monkeypatch.setattr("os.sched_getaffinity", lambda _: range(64))
    for name, text in {
        "proc/self/cgroup": membership,
        **{f"sys/fs/cgroup/{k}": v for k, v in files.items()},
    }.items():
        write_text(tmp_path / name, text + "\n")
    assert count_usable_cores(tmp_path) == (1 if limited else 64)


@pytest.mark.parametrize(("device", "cause"), [("cuda:99", "finds no GPU"), ("tpu", "choose cpu")])
def test_a_missing_device_is_named(device, cause):
    with pytest.raises(InputError, match=cause):
        open_encoder(resolve_spec(), device=device)


def test_nothing_is_cut_at_thirty_seconds(recognizer, sample_waveform):
    assert len(recognizer.encoder.create_stream().submit(np.resize(sample_waveform, 32 * 16000))()) == 32 * 25


def test_a_model_dir_without_the_model_is_named(tmp_path, monkeypatch):
    monkeypatch.setenv("EG2_MODEL_DIR", str(tmp_path))
    with pytest.raises(ModelError, match=r"has no model\.safetensors"):
        open_encoder(resolve_spec())


def test_a_damaged_checkpoint_leaves_no_artifact(tmp_path, monkeypatch):
    monkeypatch.setenv("FA_EG2_CACHE", str(tmp_path / "cache"))
    (tmp_path / hub.CHECKPOINT).write_bytes(b"half a download")
    with pytest.raises(ModelError, match="damaged or another model"):
        open_encoder(resolve_spec(local_directory=tmp_path))
    assert not [path for path in (tmp_path / "cache").iterdir() if path.is_dir()]
