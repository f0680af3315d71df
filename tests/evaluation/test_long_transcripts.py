"""Long transcripts are aligned in chunks, and must get the counts of a single alignment."""

import random

import pytest

from fa_eg2.evaluation.metrics import chunking
from fa_eg2.evaluation.metrics.rules import DEFAULT_MEASURES
from fa_eg2.evaluation.metrics.scores import NormalisedTexts, count_errors
from tests.evaluation.scoring_helpers import generate_sentences

CHANGES = {
    "none": lambda words: words,
    "dropped": lambda words: words[:700] + words[850:],
    "added": lambda words: words[:700] + words[1500:1600] + words[700:],
    "swapped": lambda words: words[:700] + words[750:800] + words[700:750] + words[800:],
    "cut short": lambda words: words[:1700],
}


def add_errors(words, rng):
    corruptions = [
        lambda w: w,
        lambda w: "",
        lambda w: w[1:],
        lambda w: f"{w[:2]} {w[2:]}",
        lambda w: f"{w} که",
    ]
    return " ".join(rng.choices(corruptions, [15, 1, 2, 2, 1])[0](word) for word in words)


@pytest.mark.parametrize("change", CHANGES)
def test_chunked_alignment_gives_the_same_counts(change, monkeypatch):
    rng = random.Random(0)
    words = rng.choices(generate_sentences(1, 300)[0].split(), k=2000)
    hypothesis = add_errors(CHANGES[change](words), rng)

    def count_all_errors():
        tallies = (
            count_errors(measure, NormalisedTexts([" ".join(words)]), NormalisedTexts([hypothesis]))
            for measure in DEFAULT_MEASURES
        )
        return [counts.errors[0] for counts in tallies]

    assert len(list(chunking.split_into_chunks(words, hypothesis.split()))) > 3
    chunked_counts = count_all_errors()
    monkeypatch.setattr(chunking, "_MIN_CHUNK_WORDS", 10**9)
    assert chunked_counts == count_all_errors()
