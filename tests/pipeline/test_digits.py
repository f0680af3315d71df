import pytest
from hypothesis import given
from hypothesis import strategies as st

from fa_eg2 import Segment, Word
from fa_eg2.pipeline.postprocessing.chain import END_OF_STREAM, StreamContext
from fa_eg2.pipeline.postprocessing.digits import DigitConverter


def create_phrases(*texts, pause=0.8):
    segments, now = [], 0.0
    for text in texts:
        words = [
            Word(word, now + index / 2, now + (index + 1) / 2, 0.9) for index, word in enumerate(text.split())
        ]
        segments.append(Segment(tuple(words)))
        now = words[-1].end + pause
    return segments


def get_texts(segments):
    return [segment.text for segment in segments]


def test_a_pause_does_not_split_a_number():
    spoken = create_phrases("او هفتاد و", "شش سال داشت", "بعد رفت")
    written = DigitConverter().push(spoken, END_OF_STREAM)
    assert get_texts(written) == ["او ۷۶ سال داشت", "بعد رفت"]
    assert (written[0].words[1].start, written[0].words[1].end) == (0.5, spoken[1].words[0].end)


def test_the_groups_of_a_phone_number_become_one_word():
    spoken = create_phrases("صفر نهصد و دوازده", "صد و ده", "بیست و یک", "سی و دو", pause=1.5)
    assert get_texts(DigitConverter().push(spoken, END_OF_STREAM)) == ["۰۹۱۲۱۱۰۲۱۳۲"]


def test_a_number_interrupted_by_a_long_pause_stays_words():
    assert get_texts(DigitConverter().push(create_phrases("هفتاد و", "شش سال", pause=5), END_OF_STREAM)) == [
        "هفتاد و",
        "شش سال",
    ]
    assert get_texts(DigitConverter().push(create_phrases("شد هفتاد", "شش سال", pause=5), END_OF_STREAM)) == [
        "شد ۷۰",
        "۶ سال",
    ]


@pytest.mark.parametrize("continuation", ["هزار و پانصد تومان", "و سه نفر"])
def test_the_continuation_of_a_number_after_a_long_pause_stays_words(continuation):
    assert (
        get_texts(DigitConverter().push(create_phrases("صد و بیست", continuation, pause=5), END_OF_STREAM))[1]
        == continuation
    )


@pytest.mark.parametrize(
    ("spoken", "expected"),
    [
        ("صفر نهصد و دوازده سه تا هفت بیست و یک سی و دو", "۰۹۱۲۷۷۷۲۱۳۲"),
        ("بین پانصد هزار و یک میلیون تومان", "بین ۵۰۰ هزار و ۱ میلیون تومان"),
        ("سال هزار و چهارصد پنج میلیون نفر", "سال هزار و چهارصد پنج میلیون نفر"),
        ("دو میلیون و پونصد سه میلیون", "دو میلیون و پونصد سه میلیون"),
    ],
)
def test_a_segment_boundary_at_any_word_gives_the_same_text(spoken, expected):
    words = spoken.split()
    splits = [(" ".join(words[:index]), " ".join(words[index:])) for index in range(1, len(words))]
    for texts in [*splits, words]:
        assert " ".join(get_texts(DigitConverter().push(create_phrases(*texts), END_OF_STREAM))) == expected


def test_only_a_trailing_number_is_buffered_until_the_timeout():
    processor = DigitConverter()
    assert get_texts(processor.push(create_phrases("سلام"), StreamContext(1, 1))) == ["سلام"]
    assert processor.push(create_phrases("شد بیست"), StreamContext(1.5, 1.5)) == []
    assert [word.text for word in processor.get_buffered_words()] == ["شد", "بیست"]
    assert get_texts(processor.push([], StreamContext(3.1, 3.1))) == ["شد ۲۰"]


def test_a_live_stream_waits_for_the_next_phrase_only_if_the_number_continues():
    for following, expected in {"و بعد رفتیم": ["شد ۲۰"], "و سه هزار": []}.items():
        first, second = create_phrases("شد بیست", following)
        context = StreamContext(3.1, second.start, upcoming_words=second.words)
        assert get_texts(DigitConverter().push([first], context)) == expected


def test_endless_counting_is_buffered_in_bounded_segments_and_stays_words():
    written = DigitConverter().push(create_phrases(*["بیست و یک بیست و دو"] * 100), END_OF_STREAM)
    assert max(len(segment.words) for segment in written) < 110
    assert " ".join(get_texts(written)) == " ".join(["بیست و یک بیست و دو"] * 100)


@given(
    st.lists(st.lists(st.sampled_from("بیست سه و هزار رفت".split()), min_size=1, max_size=4).map(" ".join))
)
def test_the_result_does_not_depend_on_how_the_phrases_arrive(spoken):
    processor, live = DigitConverter(), []
    for phrase in create_phrases(*spoken):
        live += processor.push([], StreamContext(phrase.end, phrase.start))
        live += processor.push([phrase], StreamContext(phrase.end + 0.5, phrase.end + 0.5))
    assert live + processor.push([], END_OF_STREAM) == DigitConverter().push(
        create_phrases(*spoken), END_OF_STREAM
    )
