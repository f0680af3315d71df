from itertools import pairwise

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from fa_eg2 import Segment, Word
from fa_eg2.model.heads.punctuation import PunctuationHead
from fa_eg2.pipeline.postprocessing.chain import END_OF_STREAM, StreamContext
from fa_eg2.pipeline.postprocessing.punctuation import (
    LIVE_TIMEOUT_SECONDS,
    MAX_SEGMENT_SECONDS,
    MAX_SEGMENT_WORDS,
    LivePunctuator,
    Punctuator,
)
from tests.pipeline.test_digits import create_phrases, get_texts

PROBABILITIES = {
    "رفت": [0, 0, 1, 0],
    "کجاست": [0, 0, 0, 1],
    "سلام": [0, 1, 0, 0],
    "آمد": [0.3, 0, 0.7, 0],
    "اما": [0.9, 0.1, 0, 0],
}


class FakePunctuationHead:
    """Returns fixed probabilities for each word, and counts its input words."""

    def __init__(self):
        self.passes = []

    def __call__(self, words, pauses):
        assert len(words) == len(pauses)
        self.passes.append(list(words))
        return np.array([PROBABILITIES.get(word, [1, 0, 0, 0]) for word in words], np.float32)


def test_marks_and_not_pauses_make_the_segments():
    head = FakePunctuationHead()
    results = Punctuator(head).push(
        create_phrases("سلام او به", "خانه رفت علی کجاست", "بعد", "خوابید", pause=2), END_OF_STREAM
    )
    assert get_texts(results) == ["سلام، او به خانه رفت.", "علی کجاست؟", "بعد خوابید."]
    assert len(head.passes) == 1


def test_a_long_silence_ends_the_sentence_without_waiting_for_more_speech():
    processor = Punctuator(FakePunctuationHead())
    assert processor.push(create_phrases("او به"), StreamContext(3, 3)) == []
    assert get_texts(processor.push([], StreamContext(7, 7))) == ["او به."]


def test_a_hotwords_own_mark_is_not_doubled():
    assert get_texts(Punctuator(FakePunctuationHead()).push(create_phrases("در Yahoo!"), END_OF_STREAM)) == [
        "در Yahoo!"
    ]


def test_an_overlong_sentence_is_split_at_the_most_probable_mark():
    results = Punctuator(FakePunctuationHead()).push(
        create_phrases("و " * 29 + "اما" + " و" * 20), END_OF_STREAM
    )
    assert [len(segment.words) for segment in results] == [30, 20]


def test_each_word_is_read_about_once():
    head = FakePunctuationHead()
    results = Punctuator(head).push(create_phrases(*["او دیروز صبح از شهر به خانه رفت"] * 100), END_OF_STREAM)
    assert len(results) == 100
    assert sum(map(len, head.passes)) < 1.2 * 800


@st.composite
def generate_segments(draw):
    lengths = st.sampled_from([0.1, 0.3, 1.5])
    parts = st.tuples(
        st.sampled_from([*PROBABILITIES, *["و"] * 20]), lengths, st.sampled_from([0] * 30 + [1, 2, 6])
    )
    segments, now = [[]], 0.0
    for text, length, pause in draw(st.lists(parts, min_size=1, max_size=50)) * draw(st.integers(1, 5)):
        segments[-1].append(Word(text, now, now + length, 0.9))
        segments += [[]] if pause else []
        now += length + pause
    return [Segment(tuple(words)) for words in segments if words]


def strip_marks(segments):
    return [(word.text.rstrip(".،؟"), word.start, word.end) for each in segments for word in each.words]


@given(generate_segments())
def test_words_are_preserved_and_segments_bounded_for_any_push_boundaries(spoken):
    processor, results = Punctuator(FakePunctuationHead()), []
    for segment, following in pairwise([*spoken, None]):
        results += processor.push(
            [segment], StreamContext(following.start, following.start) if following else END_OF_STREAM
        )
        assert len(processor.get_buffered_words()) < 80
    assert results == Punctuator(FakePunctuationHead()).push(spoken, END_OF_STREAM)
    assert strip_marks(results) == strip_marks(spoken)
    assert all(
        len(each.words) <= MAX_SEGMENT_WORDS and each.end - each.start <= MAX_SEGMENT_SECONDS + 1e-6
        for each in results
    )


def run_live_stream(spoken):
    """Return each final segment of a live stream, with its emission time."""
    now, pending, results = 0.0, list(spoken), []
    processor = LivePunctuator(FakePunctuationHead())
    while pending or processor.get_buffered_words():
        now += 0.2
        ended = [pending.pop(0)] if pending and pending[0].end + 0.5 <= now else []
        upcoming = [word for word in pending[0].words if word.end < now] if pending else []
        context = StreamContext(now, min(now, pending[0].start) if pending else now, (), now, upcoming)
        results += [(segment, now) for segment in processor.push(ended, context)]
    return results


@given(generate_segments())
def test_live_words_are_emitted_within_the_timeout(spoken):
    results = run_live_stream(spoken)
    phrase_ends = {word.start: each.end for each in spoken for word in each.words}
    assert strip_marks([segment for segment, _ in results]) == strip_marks(spoken)
    assert all(
        now < phrase_ends[segment.start] + 0.7 + LIVE_TIMEOUT_SECONDS + 0.21 for segment, now in results
    )


def test_a_live_hesitation_gets_no_mark_and_a_confident_ending_is_not_delayed():
    spoken = create_phrases("او به", "خانه رفت", "علی آمد", pause=3)
    (first, _), (second, plain), (third, uncertain) = run_live_stream(spoken)
    assert get_texts([first, second, third]) == ["او به", "خانه رفت.", "علی آمد."]
    assert plain - second.end < 0.8 < LIVE_TIMEOUT_SECONDS < uncertain - third.end


def test_the_shipped_head_punctuates_everyday_words(recognizer):
    head = PunctuationHead.open(recognizer.reader.directory, recognizer.decoder.text_encoder)
    spoken = create_phrases(
        "دیروز به بازار رفتم و کمی", "میوه خریدم تو امروز کجا بودی من تمام روز در خانه ماندم"
    )
    assert get_texts(Punctuator(head).push(spoken, END_OF_STREAM)) == [
        "دیروز به بازار رفتم و کمی میوه خریدم.",
        "تو امروز کجا بودی؟",
        "من تمام روز در خانه ماندم.",
    ]


def test_punctuation_changes_no_word(recognizer, long_waveform):
    marked, plain = (
        recognizer.transcribe(long_waveform, 16000, punctuation=on, end=15) for on in (True, False)
    )
    assert strip_marks(marked.segments) == [(word.text, word.start, word.end) for word in plain.words]
    assert all(segment.text.endswith((".", "؟")) for segment in marked.segments)
