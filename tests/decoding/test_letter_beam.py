import itertools
import math
from collections import defaultdict

import numpy as np
import pytest

from fa_eg2.decoding.base import DecodingConfig
from fa_eg2.decoding.rescoring.variants import get_word_texts
from fa_eg2.decoding.search.letter_beam import CtcPrefixBeamSearch
from fa_eg2.decoding.search.word_scores import WordScorer
from fa_eg2.model.acoustic.posteriors import CLASS_COUNT, Posteriors
from fa_eg2.text.letters import ALPHABET, BLANK
from tests.helpers import make_posteriors

UNIGRAMS = {"اب": 0.3, "با": 0.2, "ا": 0.1, "ابا": 0.05}
CONFIG = DecodingConfig(
    alpha=0.7, beta=0.4, blank=-0.3, unknown=-2, beam=10_000, beam_margin=60, min_token_probability=0
)


class ToyModel:
    """Its context is every word so far, so no two hypotheses are recombined."""

    start = ()

    def score_word(self, context, word, after_pause):
        return UNIGRAMS.get(word, 0) / (1 + context.count(word)), (*context, word)

    def score_end(self, context):
        return 1 / (1 + len(context))

    def get_best_unigram(self, prefix):
        return max((p for word, p in UNIGRAMS.items() if word.startswith(prefix)), default=0)

    def get_spellings(self, pronunciation):
        return [pronunciation] if pronunciation in UNIGRAMS else []


def score_by_brute_force(frames):
    """Each transcript's score, from every alignment of `[frames, 4]` probabilities of "اب _"."""
    scores, lm, w = defaultdict(float), ToyModel(), CONFIG
    for path in itertools.product(range(4), repeat=len(frames)):
        words = tuple("".join("اب _"[index] for index, _ in itertools.groupby(path)).replace("_", "").split())
        scores[words] += frames[range(len(frames)), path].prod() * math.exp(w.blank * path.count(3))
    for words in scores:
        for index, word in enumerate(words):
            known = lm.score_word(words[:index], word, False)[0] ** w.alpha
            scores[words] *= max(known, math.exp(w.unknown + w.unknown_letter * len(word))) * math.exp(w.beta)
        scores[words] *= lm.score_end(words) ** w.alpha
    return scores


@pytest.mark.parametrize("seed", range(8))
def test_the_n_best_and_their_scores_are_those_of_brute_force(seed):
    frames = np.random.default_rng(seed).dirichlet(np.ones(4), 6)
    letters = np.zeros((len(frames), CLASS_COUNT), np.float32)
    letters[:, [*map(ALPHABET.index, "اب "), BLANK]] = frames
    search = CtcPrefixBeamSearch(WordScorer(ToyModel(), CONFIG), word_head_weight=0)
    search.advance(Posteriors(0, letters))
    actual = search.commit()
    expected = sorted(score_by_brute_force(frames).items(), key=lambda item: -item[1])[: len(actual)]
    assert len(actual) > 12
    assert [tuple(get_word_texts(words)) for words, _ in actual] == [words for words, _ in expected]
    odds = [score / expected[0][1] for _, score in expected]
    assert [math.exp(score) for _, score in actual] == pytest.approx(odds, rel=1e-4)


def test_an_early_alternative_in_a_long_phrase_survives_recombination(decoder):
    rest = " من به خانه" * 4
    (phrase,) = (
        decoder.with_config(beam=3)
        .create_stream()
        .search_phrases([make_posteriors({"ب": 0.75, "پ": 0.25}, f"ار{rest} ")])
    )
    best, second = phrase.hypotheses[:2]
    assert [" ".join(get_word_texts(hypothesis.words)) for hypothesis in (best, second)] == [
        f"بار{rest}",
        f"پار{rest}",
    ]
    assert math.exp(second.score) == pytest.approx(1 / 3, rel=0.05)


def test_a_wider_search_finds_a_word_with_an_improbable_letter(decoder):
    posteriors = [make_posteriors("من به ", {"ج": 0.999, "خ": 0.001}, "انه ")]
    assert decoder.decode_text(posteriors) == "من به جانه"
    assert (
        decoder.with_config(min_token_probability=2e-4, beam_margin=11).decode_text(posteriors)
        == "من به خانه"
    )
