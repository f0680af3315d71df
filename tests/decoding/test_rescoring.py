from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fa_eg2.decoding.base import Hypothesis, TimedWord
from fa_eg2.decoding.loading import DecoderFactory
from fa_eg2.decoding.rescoring.variants import build_variants, get_word_texts
from fa_eg2.model.acoustic.posteriors import WordPosterior
from fa_eg2.model.directory import RESCORING_HEAD_FILE, SUBWORDS_FILE, ModelDirectory
from tests.helpers import make_posteriors

AMBIGUOUS_FRAME = ({"ب": 0.7, "پ": 0.3}, "ار ")


class FakeRescoringHead:
    """A rescoring head that prefers one word, and records its inputs."""

    def __init__(self, word):
        self.word, self.contexts = word, []

    def score_edits(self, context, words, edits):
        self.contexts.append(list(context))
        gains = [
            3.0 * (edit.words.count(self.word) - words[edit.start : edit.end].count(self.word))
            for edit in edits
        ]
        return np.zeros(len(words)), np.array(gains)


@given(st.lists(st.lists(st.sampled_from("abc"), max_size=6), min_size=2, max_size=5))
def test_variants_and_their_edits_reconstruct_the_hypotheses(lists):
    hypotheses = [Hypothesis(tuple(TimedWord(text, 0, 0, 1) for text in words)) for words in lists]
    variants = build_variants(hypotheses)
    assert {tuple(get_word_texts(v.apply_to(hypotheses[0].words))) for v in variants} == {
        *map(tuple, lists)
    } - {tuple(lists[0])}
    for variant in variants:
        edited = list(lists[0])
        for start, end, words in reversed(variant.edits):
            edited[start:end] = words
        assert edited == get_word_texts(variant.apply_to(hypotheses[0].words))


def test_winning_variants_at_different_positions_are_all_applied(decoder):
    posteriors = [make_posteriors(*AMBIGUOUS_FRAME, "من به خانه ", *AMBIGUOUS_FRAME)]
    assert decoder.decode_text(posteriors) == "بار من به خانه بار"
    words = replace(decoder, rescoring_head=FakeRescoringHead("پار")).decode_words(posteriors)
    assert get_word_texts(words) == "پار من به خانه پار".split()
    assert [word.alternatives for word in words] == [("بار",), (), (), (), ("بار",)]


def test_rescoring_uses_earlier_phrases_and_skips_confident_ones(decoder):
    head = FakeRescoringHead("پار")
    replace(decoder, rescoring_head=head).decode_words(
        [make_posteriors("من به خانه " + "_" * 9, *AMBIGUOUS_FRAME)]
    )
    assert head.contexts == [["من", "به", "خانه"]]


def test_the_word_beam_is_rescored_too(decoder):
    posteriors = [
        replace(make_posteriors("__"), word_posteriors=[WordPosterior(1, 0.0, {"بار": 0.7, "پار": 0.3})])
    ]
    words = replace(decoder, name="words")
    assert (
        words.decode_text(posteriors),
        replace(words, rescoring_head=FakeRescoringHead("پار")).decode_text(posteriors),
    ) == (
        "بار",
        "پار",
    )


def test_confidence_follows_the_fitted_coefficients(decoder):
    fitted = decoder.with_config(confidence={"posterior_odds": 1.0})
    uncertain, confident = fitted.decode_words([make_posteriors(*AMBIGUOUS_FRAME, "من ")])
    assert (uncertain.confidence, uncertain.alternatives) == (pytest.approx(0.7, abs=0.02), ("پار",))
    assert confident.confidence > 0.99 and not confident.alternatives


@pytest.mark.parametrize(
    ("start", "verb", "correct"),
    [
        ("من دیروز با برادرم درباره این موضوع صحبت ", "کرد", "م"),
        ("من هر روز صبح با دوستانم در پارک ورزش ", "میکن", "م"),
        ("آنها دیروز درباره این موضوع با مدیر صحبت ", "کرد", "ند"),
    ],
)
def test_the_bundled_rescoring_head_prefers_verb_agreement(recognizer, start, verb, correct):
    incorrect = "ن" if correct == "م" else "م"
    last = {"_": 0.6, "د": 0.4}
    text = recognizer.decoder.decode_text(
        [make_posteriors(start + verb, {incorrect: 0.7, correct[0]: 0.3}, last, " ")]
    )
    assert text.replace("\u200c", "").endswith(verb + correct)


def test_only_the_default_mode_opens_the_text_encoder(monkeypatch):
    monkeypatch.setattr("fa_eg2.decoding.loading.TextEncoder", lambda _: pytest.fail("it was opened"))
    directory = ModelDirectory.open()
    checksums = {
        name: n for name, n in directory.checksums.items() if name not in (SUBWORDS_FILE, RESCORING_HEAD_FILE)
    }
    factory, older = DecoderFactory(directory), DecoderFactory(replace(directory, checksums=checksums))
    for decoder in (
        factory.create_decoder(fast=True),
        factory.create_decoder(use_lm=False),
        older.create_decoder(),
    ):
        assert decoder.decode_text([make_posteriors("سلام ")]) == "سلام"
