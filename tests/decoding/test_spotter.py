import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fa_eg2.decoding.biasing.sparse_frames import sparsify_posteriors
from fa_eg2.decoding.biasing.spotter import KeywordSpotter
from fa_eg2.text.letters import LETTERS
from tests.helpers import make_posteriors

WORDS = st.text(LETTERS, min_size=3, max_size=8)


def build_frames(*parts):
    return sparsify_posteriors(make_posteriors(*parts).letters)[1]


def compute_cost(keyword, *parts):
    return KeywordSpotter([keyword]).detect_keywords(build_frames(*parts), -30)[0].cost


@given(WORDS, WORDS, WORDS)
def test_an_exact_occurrence_costs_nothing_and_has_its_frames(before, keyword, after):
    detections = KeywordSpotter([keyword]).detect_keywords(build_frames(f"{before} {keyword} {after} "), -3)
    first = len(before) + 1
    assert (first, first + len(keyword) - 1, 0) in [
        (detection.first_frame, detection.last_frame, detection.cost) for detection in detections
    ]


@given(st.lists(WORDS, min_size=1, max_size=5), st.lists(WORDS, min_size=1, max_size=5), st.floats(-6, 2))
def test_batching_and_pruning_change_no_detection(keywords, spoken_words, min_log_odds):
    frames = build_frames(" ".join([*spoken_words, keywords[0][1:], ""]))
    expected = [
        detection._replace(keyword_index=index)
        for index, keyword in enumerate(keywords)
        for detection in KeywordSpotter([keyword]).detect_keywords(frames, -99)
        if detection.log_odds >= min_log_odds
    ]
    actual = KeywordSpotter(keywords).detect_keywords(frames, min_log_odds)
    assert sorted(each[1:] for each in actual) == sorted(each[1:] for each in expected)


def test_substitutions_cost_more_as_the_sounds_differ_more():
    costs = [compute_cost("ترامپ", f"{letter}رامپ ") for letter in "تطدکش"]
    assert costs == sorted(set(costs))


def test_a_less_probable_letter_is_cheaper_than_an_absent_one():
    assert 0 < compute_cost("ترامپ", {"ش": 0.99, "ت": 0.01}, "رامپ ") < compute_cost("ترامپ", "شرامپ ")


def test_a_match_inside_a_word_costs_more_than_one_with_a_suffix():
    assert (
        compute_cost("ایران", "ایران ") < compute_cost("ایران", "ایرانی ") < compute_cost("ایران", "مایرانی ")
    )


@pytest.mark.parametrize(("barrier_frame", "expected_count"), [(3, 1), (5, 0), (8, 1)])
def test_an_entry_cost_applies_only_inside_a_keyword(barrier_frame, expected_count):
    frames = build_frames("به تهران رفت ")
    entry_costs = np.where(np.arange(len(frames)) == barrier_frame, 1000.0, 0.0)
    assert len(KeywordSpotter(["تهران"]).detect_keywords(frames, 1.0, entry_costs)[:1]) == expected_count


def test_empty_inputs_give_no_detections():
    assert KeywordSpotter([]).detect_keywords(build_frames("سلام "), -9) == []
    assert KeywordSpotter(["سلام"]).detect_keywords(build_frames("_"), -9) == []
