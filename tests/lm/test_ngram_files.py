import gzip

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fa_eg2 import ModelError
from fa_eg2.lm.kenlm_binary import write_probing
from fa_eg2.lm.ngram_file import NgramFile, load_kenlm
from fa_eg2.text.spelling import Speller
from tests.helpers import ROOT
from tests.lm.models import TEXT, train_model

THIRD_PARTY_ARPA = """\\data\\
ngram 1=5
ngram 2=1

\\1-grams:
-2\t<unk>
-9\t<s>\t-0.1
-1\t</s>
-1\tكتاب
-1\tميروم

\\2-grams:
-0.5\t<s> كتاب

\\end\\
"""


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("a.arpa", THIRD_PARTY_ARPA.encode()),
        ("b.arpa", THIRD_PARTY_ARPA.replace("\n", "\r\n").encode("utf-8-sig")),
        ("c.arpa.gz", gzip.compress(THIRD_PARTY_ARPA.encode())),
    ],
)
def test_another_programs_model_gets_our_spelling(tmp_path, name, data):
    (tmp_path / name).write_bytes(data)
    file = NgramFile.open(tmp_path / name, Speller(["می‌روم"]))
    assert file.lexicon.text.split() == ["می‌روم", "کتاب"]
    assert file.score(file.start, "کتاب")[0] == pytest.approx(10**-0.5)


@pytest.mark.parametrize("kind", ["probing", "trie"])
def test_kenlm_binary_files(kind):
    """KenLM's `build_binary` made these from THIRD_PARTY_ARPA."""
    file = NgramFile.open(ROOT / f"tests/fixtures/foreign.{kind}.bin")
    assert file.lexicon.text.split() == ["میروم", "کتاب"]
    assert file.score(file.start, "کتاب")[0] == pytest.approx(10**-0.5)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "damaged"),
        (THIRD_PARTY_ARPA[:-30], "damaged"),
        ("mmap lm broken", "damaged"),
        (THIRD_PARTY_ARPA.replace("كتاب", "book").replace("ميروم", "go"), "no Persian words"),
        ("# fa-eg2 language model, format 2\n" + THIRD_PARTY_ARPA, "newer fa-eg2"),
    ],
)
def test_a_bad_language_model_is_an_error(tmp_path, content, cause):
    (tmp_path / "lm.arpa").write_text(content, "utf-8")
    with pytest.raises(ModelError, match=cause):
        NgramFile.open(tmp_path / "lm.arpa")


def test_our_binary_file_is_the_one_that_kenlm_builds(tmp_path):
    (tmp_path / "lm.arpa").write_text(THIRD_PARTY_ARPA, "utf-8")
    write_probing(tmp_path / "lm.arpa", tmp_path / "lm.bin")
    assert (tmp_path / "lm.bin").read_bytes() == (ROOT / "tests/fixtures/foreign.probing.bin").read_bytes()


LINES = st.lists(st.lists(st.sampled_from(" ".join(TEXT).split()), min_size=1).map(" ".join), min_size=1)


@given(LINES, LINES, st.integers(2, 6), st.integers(1, 200))
def test_binary_and_arpa_files_give_equal_scores_and_states(
    tmp_path_factory, lines, other_lines, order, max_ngrams
):
    train_model(directory := tmp_path_factory.mktemp("binary"), lines, order, max_ngrams)
    write_probing(directory / "lm.arpa", directory / "lm.bin")
    results = []
    for model in map(load_kenlm, (directory / "lm.arpa", directory / "lm.bin")):
        file, steps = NgramFile(model, None, {}), []
        for word in " ".join(lines + other_lines).split():
            steps.append(file.score(steps[-1][1] if steps else file.start, word))
        results.append(steps)
    assert results[0] == results[1]
