"""CTC scoring, and the fusion of two acoustic models."""

from collections import Counter
from dataclasses import replace
from itertools import groupby, product

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from fa_eg2.decoding.base import TimedWord
from fa_eg2.decoding.biasing.hotwords import Hotwords
from fa_eg2.decoding.ctc_scores import compute_ctc_log_likelihoods
from fa_eg2.decoding.ensemble import _has_collapsed
from fa_eg2.model.acoustic.posteriors import CLASS_COUNT
from fa_eg2.text.letters import ALPHABET, BLANK, LETTERS
from tests.helpers import make_posteriors, split_at

FRAMES = st.dictionaries(st.sampled_from([*LETTERS[:9], " ", "_"]), st.floats(0.01, 1), min_size=1)


@pytest.fixture(scope="module")
def ensemble(decoder):
    return replace(decoder, accurate_config=replace(decoder.config, auxiliary_weight=0.5)).ensemble


def pair_posteriors(primary, auxiliary):
    """Each argument lists arguments of `make_posteriors`. The shorter output is padded with blanks."""
    length = max(make_posteriors(*frames).end for frames in (primary, auxiliary))
    first, second = (
        make_posteriors(*frames, "_" * length).slice_frames(0, length) for frames in (primary, auxiliary)
    )
    return replace(first, auxiliary=second.letters)


@given(st.integers(0, 5), st.integers(0, 1000), st.lists(st.text("اب", max_size=5), min_size=1, max_size=5))
def test_ctc_likelihoods_equal_the_sum_over_all_paths(frame_count, seed, texts):
    classes = [*map(ALPHABET.index, "اب"), BLANK]
    posteriors = np.zeros((frame_count, CLASS_COUNT), np.float32)
    posteriors[:, classes] = np.random.default_rng(seed).uniform(0.01, 1, (frame_count, 3))
    expected = Counter()
    for path in product(classes, repeat=frame_count):
        text = "".join(ALPHABET[label] for label, _ in groupby(path) if label != BLANK)
        expected[text] += np.prod(
            [float(frame[label]) for frame, label in zip(posteriors, path, strict=True)]
        )
    actual = np.exp(compute_ctc_log_likelihoods(posteriors, texts))
    np.testing.assert_allclose(actual, [expected[text] for text in texts], rtol=1e-6)


def test_ctc_likelihoods_of_a_long_phrase_with_blank_runs_do_not_underflow():
    letters = make_posteriors(*[{"ب": 0.02, "پ": 0.01}, "___"] * 300).letters
    actual = compute_ctc_log_likelihoods(letters, ["ب" * 300, "پ" * 300])
    np.testing.assert_allclose(actual, 300 * np.log([0.02, 0.01]), rtol=1e-3)


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize(("correct", "wrong"), ["بپ", "پب"])
def test_the_more_confident_model_wins_and_the_other_gives_an_alternative(ensemble, order, correct, wrong):
    outputs = [{correct: 0.9, wrong: 0.1}, "ار "], [{correct: 0.3, wrong: 0.7}, "ار "]
    calibrated = ensemble.with_config(confidence={"agreement": 4.0})
    (word,) = calibrated.decode_words([pair_posteriors(*outputs[::order])])
    assert (word.text, word.alternatives) == (f"{correct}ار", (f"{wrong}ار",))
    assert [confidence > 0 for confidence in word.model_confidences] == [True, False][::order]


def test_one_phrase_takes_correct_words_from_both_models(decoder, ensemble):
    primary = [{"ب": 0.9995, "پ": 0.0005}, "ار او به خانه رفت ", {"ب": 0.7, "پ": 0.3}, "ار "]
    auxiliary = ["_", {"ب": 0.3, "پ": 0.7}, "ار او به خانه رفت ", {"ب": 0.0005, "پ": 0.9995}, "ار "]
    assert decoder.decode_text([make_posteriors(*primary)]) == "بار او به خانه رفت بار"
    assert decoder.decode_text([make_posteriors(*auxiliary)]) == "پار او به خانه رفت پار"
    assert ensemble.decode_text([pair_posteriors(primary, auxiliary)]) == "بار او به خانه رفت پار"


@pytest.mark.parametrize("order", [1, -1])
def test_a_word_that_one_model_misses_is_recovered(ensemble, order):
    faint_word = [{"_": 0.9, letter: 0.1} for letter in "به "]
    outputs = ["من به خانه میروم "], ["من ", *faint_word, "خانه میروم "]
    assert ensemble.decode_text([pair_posteriors(*outputs[::order])]) == "من به خانه می‌روم"


def test_agreement_raises_the_confidence(ensemble):
    calibrated = ensemble.with_config(confidence={"intercept": -2.0, "agreement": 4.0})
    posteriors = pair_posteriors(["او به بار "], ["او به ", {"ب": 0.3, "پ": 0.7}, "ار "])
    assert [word.confidence > 0.5 for word in calibrated.decode_words([posteriors])] == [True, True, False]


def test_a_hotword_wins_and_gets_its_written_form(ensemble):
    posteriors = pair_posteriors(
        *[["او به ", {"ج": share, "ژ": 1 - share}, "اکلین رفت "] for share in (0.8, 0.6)]
    )
    assert ensemble.decode_text([posteriors]) == "او به جاکلین رفت"
    assert ensemble.decode_text([posteriors], Hotwords(["Jacqueline = ژاکلین"])) == "او به Jacqueline رفت"


def test_blank_frames_give_no_words(ensemble):
    assert ensemble.decode_words([]) == ensemble.decode_words([pair_posteriors(["_" * 50], ["_"])]) == []


@example([*range(999)])
@given(st.lists(st.integers(0, 999), max_size=8))
def test_block_boundaries_do_not_change_the_words(ensemble, cuts):
    primary = ["من به خانه میروم " + "_" * 20 + "سدای او خوب است "]
    posteriors = pair_posteriors(primary, ["_من به خانه میرم " + "_" * 20 + "صدای او خوب است "])
    spans = filter(None, split_at(range(posteriors.end), cuts))
    assert ensemble.decode_words(
        posteriors.slice_frames(s[0], s[-1] + 1) for s in spans
    ) == ensemble.decode_words([posteriors])


@given(st.lists(FRAMES, min_size=1, max_size=20), st.lists(FRAMES, min_size=1, max_size=20))
def test_any_posteriors_give_valid_words(ensemble, primary, auxiliary):
    posteriors = pair_posteriors(primary, auxiliary)
    for word in ensemble.decode_words([posteriors], Hotwords(["اب پت"])):
        assert word.text and 0 < word.confidence <= 1
        assert 0 <= word.first <= word.last <= posteriors.end


@pytest.mark.parametrize(
    ("primary_confidence", "auxiliary_letters", "auxiliary_confidence", "expected"),
    [(0.8, 10, 0.8, True), (0.8, 20, 0.6, True), (0.8, 17, 0.75, False), (0.5, 10, 0.3, False)],
)
def test_a_short_or_doubtful_auxiliary_hypothesis_yields_only_to_a_confident_primary(
    primary_confidence, auxiliary_letters, auxiliary_confidence, expected
):
    primary = (TimedWord("ب" * 20, 0, 40, primary_confidence),)
    auxiliary = (TimedWord("ب" * auxiliary_letters, 0, 40, auxiliary_confidence),)
    assert _has_collapsed(primary, auxiliary) is expected
