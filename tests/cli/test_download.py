import shutil
from dataclasses import replace
from itertools import chain, repeat

import pytest

from fa_eg2 import ModelError
from fa_eg2._hub.client import HubFile
from fa_eg2.encoders.embeddinggemma.download import AUDIO_WEIGHTS
from fa_eg2.model.directory import ModelDirectory
from tests.helpers import SAMPLE, run_command


def test_download_retries_failures_and_its_cache_is_relocatable(hub, tmp_path, sample_text):
    weights = AUDIO_WEIGHTS
    if not (checkpoint := HubFile(weights.repository, weights.name, weights.revision).find_cached_path()):
        pytest.skip("needs the encoder's whole checkpoint in the hub's cache")
    (hub.files / weights.repository).mkdir(parents=True)
    (hub.files / weights.repository / weights.name).symlink_to(checkpoint)
    hub.max_response_bytes, hub.faults = 5_000_000, chain([503], repeat(None, 50), [502])
    empty_cache_environment = {"HF_HUB_CACHE": str(tmp_path / "empty"), "EG2_MODEL_DIR": ""}
    run_command(
        "download",
        "--fast",
        **hub.environment | empty_cache_environment,
        FA_EG2_CACHE=str(original_cache := tmp_path / "first"),
    )
    assert round(hub.sent_bytes / 1e6) == 611
    assert not any(path.stat().st_size for path in original_cache.iterdir() if path.is_file())
    assert any(original_cache.glob("table-*/*.onnx"))

    moved_cache = shutil.move(original_cache, tmp_path / "رایانهٔ دیگر")
    stdout, stderr = run_command(
        "transcribe",
        "--fast",
        SAMPLE,
        **empty_cache_environment,
        HF_HUB_OFFLINE="1",
        FA_EG2_CACHE=str(moved_cache),
    )
    assert stdout.split()[-5:-1] == sample_text.split()[-5:-1]
    assert "prepar" not in stderr.lower()


def test_a_model_for_another_encoder_is_refused(tmp_path):
    replace(
        ModelDirectory.open().drop_accurate_branch(), path=tmp_path, encoder="someone/else@main", checksums={}
    ).save()
    with pytest.raises(ModelError, match="trained on the encoder someone/else@main"):
        ModelDirectory.open(tmp_path)
