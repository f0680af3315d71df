import lzma

import pytest

from fa_eg2 import ModelError
from fa_eg2._hub.caches import PRIVATE_CACHE_VARIABLE, locate_artifact
from fa_eg2._io.files import compute_checksum, get_bundled_model_directory
from fa_eg2.lm.prepare import open_cached_lm
from tests.helpers import FIXTURES

BUNDLED_MODEL = get_bundled_model_directory()
BUNDLED_LM = f"lm-3-{compute_checksum(BUNDLED_MODEL / 'lm.arpa.xz'):08x}"
PUBLIC_NAMES = [
    BUNDLED_LM,
    "encoder-3-3857b418214dafd8",
    f"encoder-3-3857b418214dafd8-pruned-1-{compute_checksum(BUNDLED_MODEL / 'skipped_units.npz'):08x}",
    "text-encoder-2-e73636d4",
]
PRIVATE_NAMES = [
    "lm-1-0badf00d",
    "lm-3-0badf00d",
    "table-1-0badf00d",
    "encoder-3-3857b418214dafd8-pruned-1-0badf00d",
    "imported-0123456789abcdef",
]


@pytest.fixture(autouse=True)
def use_empty_caches(tmp_path, monkeypatch):
    monkeypatch.setenv("FA_EG2_CACHE", str(tmp_path / "portable"))
    monkeypatch.setenv(PRIVATE_CACHE_VARIABLE, str(tmp_path / "private"))


def test_user_ngrams_stay_out_of_the_portable_cache(tmp_path):
    arpa_path = FIXTURES / "released/model-folder-4/lm.arpa.xz"
    open_cached_lm(arpa_path, compute_checksum(arpa_path))
    (words_path,) = tmp_path.rglob("words.txt")
    assert words_path.is_relative_to(tmp_path / "private")
    assert set(words_path.read_bytes().split()) & set(lzma.decompress(arpa_path.read_bytes()).split())
    assert not (tmp_path / "portable").exists()


def test_only_artifacts_of_public_files_are_portable():
    assert {locate_artifact(name).parent.name for name in PUBLIC_NAMES} == {"portable"}
    assert {locate_artifact(name).parent.name for name in PRIVATE_NAMES} == {"private"}


def test_private_artifacts_of_earlier_releases_are_deleted(tmp_path):
    kept_names = [*PUBLIC_NAMES, "lm-notes", "lm-3-0badf00d.backup"]
    for name in [*kept_names, *PRIVATE_NAMES, "lm-3-0badf00e.part"]:
        (tmp_path / "portable" / name).mkdir(parents=True)
        (tmp_path / "portable" / name / "content").touch()
    (tmp_path / "portable/lm-3-0badf00d.lock").touch()
    locate_artifact(BUNDLED_LM)
    assert {path.parent.name for path in tmp_path.glob("portable/*/content")} == set(kept_names)
    assert len(list(tmp_path.glob("portable/*"))) == len(kept_names)


def test_unusable_private_cache_names_its_variable(tmp_path):
    (tmp_path / "private").touch()
    with pytest.raises(ModelError, match=PRIVATE_CACHE_VARIABLE):
        locate_artifact(PRIVATE_NAMES[0])
