import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from fa_eg2.pipeline.postprocessing.chain import END_OF_STREAM, FrameBlock, StreamContext
from fa_eg2.pipeline.postprocessing.language_filter import LanguageFilter
from fa_eg2.results import Segment, Span, Word

PERSIAN, FOREIGN = -3.0, 4.0


def apply_filter(log_odds, words_per_segment=5, confidence=0.2):
    """Filter half-second words with these foreign log odds. Return the kept words' indices."""
    processor, kept = LanguageFilter(live=False), []
    times = [0.4 + (index + frame / 12.5) / 2 for index in range(len(log_odds)) for frame in range(12)]
    processor.push([], StreamContext(0, 0, [FrameBlock(times, foreign_log_odds=np.repeat(log_odds, 12))]))
    words = [Word(str(index), index / 2, (index + 1) / 2, confidence) for index in range(len(log_odds))]
    for start in range(0, len(words), words_per_segment):
        segment = Segment(tuple(words[start : start + words_per_segment]))
        kept += processor.push([segment], StreamContext(segment.end, segment.end))
    return [
        int(word.text) for segment in kept + processor.push([], END_OF_STREAM) for word in segment.words
    ], processor.spans


def test_a_long_foreign_span_is_removed_and_reported():
    kept, spans = apply_filter([PERSIAN] * 8 + [FOREIGN] * 30 + [PERSIAN] * 8)
    assert (kept, spans) == ([*range(8), *range(38, 46)], [Span(4.0, 19.0)])


def test_a_few_foreign_words_in_a_sentence_stay():
    assert apply_filter([PERSIAN] * 4 + [FOREIGN] * 3 + [PERSIAN] * 4 + [FOREIGN] * 2) == ([*range(13)], [])


def test_a_short_phrase_is_kept_at_any_log_odds():
    assert apply_filter([20.0] * 5, confidence=0.0) == ([*range(5)], [])


def test_high_confidence_words_are_kept():
    assert apply_filter([FOREIGN] * 40, confidence=0.95) == ([*range(40)], [])


@given(st.lists(st.sampled_from([PERSIAN, 0.0, FOREIGN, FOREIGN]), max_size=80), st.integers(1, 9))
def test_every_word_is_kept_or_lies_in_a_reported_span(log_odds, size):
    kept, spans = apply_filter(log_odds, size)
    removed = [
        index for index in range(len(log_odds)) if any(span.start <= index / 2 < span.end for span in spans)
    ]
    assert sorted(kept + removed) == [*range(len(log_odds))]
    assert (kept, spans) == apply_filter(log_odds, 1)
