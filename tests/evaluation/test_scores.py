import runpy
from dataclasses import astuple

import jiwer
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fa_eg2 import InputError, Segment, Transcript, Word, score
from fa_eg2.evaluation.metrics.edits import align_words, compute_spacing_insensitive_distance
from fa_eg2.evaluation.metrics.rules import CER, FOLDED, PESTE, RULES, STRICT_WER, WER
from fa_eg2.evaluation.metrics.scores import NormalisedTexts, count_errors
from fa_eg2.evaluation.metrics.statistics import (
    apply_holm_correction,
    compute_bootstrap_interval,
    compute_permutation_p_value,
)


def test_spacing_is_an_error_only_under_the_strict_rule():
    assert astuple(score(["من می‌روم."], ["من می روم"])) == (0, 100, 0)


def test_folded_letters_match():
    assert astuple(score(["آئين كار"], ["ایین کار"])) == (0, 0, 0)


def test_an_empty_hypothesis_is_all_errors():
    assert astuple(score(["یک دو", "سه"], ["", "سه"])) == pytest.approx((200 / 3, 200 / 3, 200 / 3))


def test_references_without_words_are_refused():
    with pytest.raises(InputError, match="no words"):
        score(["..."], ["سلام"])


def test_the_interval_holds_the_rate():
    references, hypotheses = ["یک دو"] * 40, ["یک دو", "یک سه"] * 20
    counts = count_errors(WER, NormalisedTexts(references), NormalisedTexts(hypotheses))
    low, high = compute_bootstrap_interval(counts.errors, counts.lengths)
    assert 10 < low < counts.rate < high < 40


def test_texts_transcripts_and_dicts_are_scored_alike():
    transcript = Transcript((Segment((Word("یک،", 0, 1, 1), Word("سه.", 1, 2, 1))),), 2, 0)
    assert score("یک دو", transcript).wer == score(iter(["یک دو"]), ("یک سه",)).wer == 50
    assert score({"a": "یک", "b": "دو"}, {"b": "دو"}).wer == 50


@pytest.mark.parametrize(
    ("references", "hypotheses", "cause"),
    [
        (["a", "b"], ["a"], "2 references and 1 hypotheses"),
        ({"x": "a"}, {"y": "a"}, "'y' has no reference"),
        ({"x": "a"}, ["a"], "both as dicts"),
        (["a"], [None], "not NoneType"),
    ],
)
def test_texts_that_do_not_pair_up_are_refused(references, hypotheses, cause):
    with pytest.raises(InputError, match=cause):
        score(references, hypotheses)


@pytest.mark.parametrize(
    ("digits", "words", "is_same"),
    [
        ("۲۳ نفر", "بیست و سه نفر", True),
        ("1,500 تومان", "یک هزار و پونصد تومان", True),
        ("۲٫۵ میلیون", "دو میلیون و نیم", True),
        ("۲۵۰۰۰۰۰", "دو و نیم میلیون", True),
        ("۲۲ تا", "بیست و دوتا", True),
        ("۹٪", "نه در صد", True),
        ("۲۲ بهمن", "بیست و دوم بهمن", True),
        ("ساعت ۹:۱۵", "ساعت نه و ربع", True),
        ("۰۹۱۲۱۱۰۲۱۳۲", "صفر نه یک دو یک یک صفر دو یک سه دو", True),
        ("۲۳ نفر", "بیست و دو نفر", False),
        ("۲۵", "دو و نیم", False),
        ("۲۳", "دو سه", False),
    ],
)
def test_digits_equal_their_words_and_no_others(digits, words, is_same):
    (measure,) = RULES["numbers"]
    assert (count_errors(measure, NormalisedTexts([digits]), NormalisedTexts([words])).rate == 0) == is_same
    assert (score(words, digits, equate_numbers=True).wer == 0) == is_same
    assert score(digits, words).wer > 0


@pytest.fixture(scope="module")
def reference_scorer(shared_directory):
    return runpy.run_path(str(shared_directory / "score.py"))


texts = st.text("اابآئيۀ   \u200c\u064e.۲2Aﻻ", max_size=25)


@given(st.lists(st.tuples(texts, texts), min_size=1, max_size=4))
def test_agrees_with_the_independent_scorer(reference_scorer, pairs):
    references, hypotheses = zip(*pairs, ("اب", "ا"), strict=True)
    assert astuple(score(references, hypotheses)) == pytest.approx(
        tuple(reference_scorer["score"](references, hypotheses).values())
    )


words = st.lists(st.text("اب", min_size=1, max_size=3), max_size=12)


@settings(max_examples=400)
@given(words, words)
def test_spacing_is_forgiven_just_as_the_independent_scorer_does(reference_scorer, reference, hypothesis):
    assert compute_spacing_insensitive_distance(reference, hypothesis) == reference_scorer["errors"](
        reference, hypothesis, 3
    )


@settings(max_examples=200)
@given(st.text())
def test_any_text_is_normalised_as_the_independent_scorer_does(reference_scorer, text):
    assert FOLDED.split_words(text) == reference_scorer["words"](text)


@given(words, words, st.booleans())
def test_an_alignment_covers_both_texts_with_the_fewest_errors(reference, hypothesis, plain):
    steps = list(align_words(reference, hypothesis, plain=plain))
    sides = [(reference[s.start : s.end], hypothesis[s.first : s.stop]) for s in steps]
    assert [word for references, _ in sides for word in references] == reference
    assert [word for _, hypotheses in sides for word in hypotheses] == hypothesis
    errors = count_errors(
        STRICT_WER if plain else WER,
        NormalisedTexts([" ".join(reference)]),
        NormalisedTexts([" ".join(hypothesis)]),
    ).errors[0]
    assert sum("".join(references) != "".join(hypotheses) for references, hypotheses in sides) == errors


@given(words.filter(bool), words)
def test_kinds_of_error_are_jiwers(reference, hypothesis):
    for measure, process, space in (
        (STRICT_WER, jiwer.process_words, " "),
        (CER, jiwer.process_characters, ""),
    ):
        kinds = count_errors(
            measure, NormalisedTexts([" ".join(reference)]), NormalisedTexts([" ".join(hypothesis)])
        ).kinds
        expected = process(space.join(reference), space.join(hypothesis))
        assert kinds == {
            kind: getattr(expected, kind) for kind in ("substitutions", "deletions", "insertions")
        }


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("می‌روم", "می روم"),
        ("آب مسئله", "آب مسئله"),
        ("مؤثر، كتابي خانۀ أحمد", "موثر کتابی خانه احمد"),
        ("حتماً کـــار", "حتما کار"),
        ("۱۹۶۷ ٢+3 DNA", "1967 2 3 DNA"),
    ],
)
def test_pestes_normaliser(text, expected):
    assert PESTE(text) == expected


def test_pestes_rates():
    references, hypotheses = NormalisedTexts(["آن‌ها می‌روند"]), NormalisedTexts(["ان ها میروند"])
    assert [count_errors(measure, references, hypotheses).rate for measure in RULES["peste"]] == [75, 10]


@given(texts | st.text(), st.sampled_from([FOLDED, PESTE, RULES["numbers"][0].normalise]))
def test_each_scored_word_has_its_written_form(text, normalise):
    assert len(normalise.split_written_words(text)) == len(normalise.split_words(text))


def test_written_forms_keep_their_spelling_and_punctuation():
    assert FOLDED.split_written_words("« آن‌ها،ما رفتیم !") == ["« آن‌ها،", "ما", "رفتیم !"]


def test_the_interval_is_that_of_drawing_clips_one_by_one():
    rng = np.random.default_rng(1)
    lengths = rng.integers(1, 15, 200)
    errors = rng.binomial(lengths, 0.3) - rng.binomial(lengths, 0.2)
    draws = rng.integers(200, size=(5000, 200))
    expected = np.percentile(100 * errors[draws].sum(1) / lengths[draws].sum(1), [2.5, 97.5])
    assert compute_bootstrap_interval(errors, lengths) == pytest.approx(expected, abs=0.3)
    assert compute_bootstrap_interval(errors[::-1], lengths[::-1]) == compute_bootstrap_interval(
        errors, lengths
    )


@pytest.mark.parametrize(
    ("differences", "p"), [([0, 0], 1), ([9], 1), ([1] * 5, 2 / 32), ([3, 1, -1, 0], 6 / 8)]
)
def test_the_paired_test_gives_the_exact_p_value(differences, p):
    assert compute_permutation_p_value(np.array(differences)) == pytest.approx(p, abs=0.01)


def test_holms_method():
    assert apply_holm_correction([0.04, 0.01, 0.03, 0.9]) == pytest.approx([0.09, 0.04, 0.09, 0.9])
