import json
import shutil
from dataclasses import replace

import numpy as np
import pytest

from fa_eg2 import InputError
from fa_eg2.data.feature_cache import INDEX_FILE, read_split
from fa_eg2.data.manifest import Clip
from fa_eg2.encoders.registry import open_encoder, resolve_spec
from fa_eg2.model.directory import ModelDirectory
from tests.helpers import FIXTURES, SAMPLE

RELEASED = FIXTURES / "released"
PRUNED_MODEL, UNPRUNED_MODEL = RELEASED / "model-folder-4", RELEASED / "model-folder-3"
UNPRUNED, PRUNED = resolve_spec(), ModelDirectory.open(PRUNED_MODEL).resolve_encoder_spec()


@pytest.fixture(scope="module")
def fresh_features(sample_waveform):
    return {spec: open_encoder(spec).encode(sample_waveform[:16000])[:8] for spec in (UNPRUNED, PRUNED)}


@pytest.mark.parametrize(
    ("name", "spec", "languages"),
    [
        ("1", UNPRUNED, ["", ""]),
        ("2", UNPRUNED, ["", "en"]),
        ("2-pruned", PRUNED, ["", "en"]),
        ("3", PRUNED, ["", "en"]),
    ],
)
def test_a_released_cache_opens_whole(fresh_features, name, spec, languages):
    split = read_split(RELEASED / f"token-cache-{name}/sample", spec)
    assert [clip.language for clip in split.clips] == languages
    assert [(clip.text, clip.speaker, clip.end) for clip in split.clips] == [
        ("سلام", "espeak", 0.32),
        ("من", "", None),
    ]
    assert list(split.unreadable) == [1]
    stored = split.examples[0].features[:8].astype(float)
    errors = {
        key: np.linalg.norm(stored - fresh) / np.linalg.norm(fresh) for key, fresh in fresh_features.items()
    }
    assert errors[spec] == min(errors.values()) < 0.15


@pytest.mark.parametrize(
    ("name", "matching", "other"),
    [
        ("1", UNPRUNED_MODEL, PRUNED_MODEL),
        ("2", UNPRUNED_MODEL, PRUNED_MODEL),
        ("2-pruned", PRUNED_MODEL, UNPRUNED_MODEL),
        ("3", PRUNED_MODEL, UNPRUNED_MODEL),
    ],
)
def test_eval_scores_only_the_model_whose_mask_made_the_cache(cli, name, matching, other):
    command = "eval", "--cache", RELEASED / f"token-cache-{name}", "--splits", "sample", "--no-lm", "--model"
    assert "WER" in cli(*command, matching)[1]
    status, output, error = cli(*command, other)
    assert status and not output and "pruning" in error


@pytest.mark.parametrize("name", ["1", "2", "2-pruned", "3"])
@pytest.mark.parametrize("change", [{"pruning_checksum": 1}, {"fingerprint": "other"}])
def test_another_mask_or_encoder_is_refused(name, change):
    with pytest.raises(InputError, match="does not hold this model's features"):
        read_split(RELEASED / f"token-cache-{name}/sample", replace(PRUNED, **change))


def test_caching_again_upgrades_a_version_2_index_without_encoding(tmp_path, monkeypatch):
    caching = pytest.importorskip("fa_eg2.training.data.caching")
    clips = [Clip(shutil.copy(SAMPLE, tmp_path / "clip.wav"), "سلام", end=0.32)]

    def fill_cache():
        cache_writer = caching.FeatureCacheWriter(tmp_path, UNPRUNED)
        cache_writer.plan_recordings("train", clips, 0, tmp_path / "train.tsv")
        cache_writer.fill()
        return json.loads(index_path.read_bytes())

    index_path = tmp_path / "train" / INDEX_FILE
    index = fill_cache()
    index_path.write_text(json.dumps(index | {"format_version": 2, "encoder": UNPRUNED.fingerprint}))
    assert len(read_split(index_path.parent, UNPRUNED).examples) == 1
    with pytest.raises(InputError, match="pruning mask"):
        read_split(index_path.parent, PRUNED)
    monkeypatch.setattr(caching, "open_encoder", lambda *_, **__: pytest.fail("the shard was encoded again"))
    assert fill_cache() == index
