"""The model-written text in `corpus/`."""

import re

from fa_eg2.data.manifest import read_manifest
from fa_eg2.text.letters import WRITTEN_CHARACTERS, fold
from fa_eg2.text.normalize import split_sentences
from tests.helpers import ROOT

HELD_OUT_MANIFESTS = ("common-voice/dev.tsv", "common-voice/test.tsv", "course/manifest.tsv")


def read_corpus():
    return "\n".join(path.read_text("utf-8") for path in sorted(ROOT.glob("corpus/*/*.txt")))


def test_it_has_only_persian_words_and_punctuation():
    text = read_corpus()
    assert len(text.split()) > 200_000
    assert not set(re.findall(f"[^{WRITTEN_CHARACTERS} \n.،؟!:؛«»]", text))


def test_no_sentence_of_over_four_words_is_a_held_out_one(shared_directory):
    def collect_keys(text):
        return {fold("".join(words)) for words in split_sentences(text) if len(words) > 4}

    clips = (
        clip for name in HELD_OUT_MANIFESTS for clip in read_manifest(shared_directory / "speech" / name)
    )
    assert not collect_keys(read_corpus()) & collect_keys("\n".join(clip.text for clip in clips))
