from dataclasses import replace
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fa_eg2 import InputError, Segment, Transcript, Word
from fa_eg2.formats import SubtitleOptions
from fa_eg2.formats.cues import generate_cues
from tests.formats.builders import create_segment

SENTENCE = "وقتی به خانه رسیدم، دیدم که همه رفته بودند به باغ، و هیچ کس نمانده بود که در را باز کند."


def get_lines(segments, **options):
    return [line for cue in generate_cues(segments, SubtitleOptions(**options)) for line in cue.lines]


@st.composite
def transcripts(draw):
    text = st.sampled_from(["و", "را", "از", "کتاب", "کرد.", "۲۰", "«", "دو واژه", "ب" * 45])
    word = st.tuples(text, st.floats(0, 1), st.floats(0, 3))
    time, segments = 0.0, []
    for entries in draw(st.lists(st.lists(word, min_size=1, max_size=20), max_size=4)):
        words = [
            Word(text, time + pause, time := time + pause + duration, 1) for text, pause, duration in entries
        ]
        segments.append(Segment(tuple(words), speaker=draw(st.integers(1, 2))))
    return segments


@given(
    transcripts(),
    st.builds(SubtitleOptions, st.integers(1, 60), st.integers(1, 5), st.floats(0.5, 10), st.floats(0, 2)),
)
def test_cues_satisfy_any_options_and_keep_the_text(segments, options):
    result = list(generate_cues(segments, options))
    lines = [line for cue in result for line in cue.lines]
    assert "".join(lines).replace(" ", "") == "".join(segment.text for segment in segments).replace(" ", "")
    assert all(len(line) <= options.max_line_width or " " not in line for line in lines)
    assert all(1 <= len(cue.lines) <= options.max_line_count for cue in result)
    assert all(0 < cue.end - cue.start <= options.max_cue_seconds for cue in result)
    assert all(second.start - first.end >= options.min_cue_gap - 1e-6 for first, second in pairwise(result))


@pytest.mark.parametrize("max_line_count", [1, 2])
@pytest.mark.parametrize(
    "marked_sentence",
    [
        "نمایندگان جمهوری_اسلامی دیروز درباره‌ی_منع گسترش سلاح_هسته‌ای با_خبرنگاران گفتگو_کردند.",
        "هوا سرد بود و_به_همین_خاطر بچه‌ها نتوانستند توپ_را به_حیاط ببرند.",
        "این ساختمان قدیمی_را در_سال هزار_و_سیصد_و_بیست ساختند و پس_از_جنگ بازسازی_کردند.",
        "قیمت این دستگاه در_بازار به_۲_میلیون_و_۵۰۰_هزار_تومان رسیده_است.",
        "فردا صبح آقای_کریمی گزارش_سالانه_را برای_همکاران ارسال_خواهد_کرد.",
        "مسافران از_آب_و_هوای_شمال و_غذاهای_محلی آن بسیار_لذت_بردند.",
    ],
)
def test_no_break_is_inside_a_unit_that_fits(marked_sentence, max_line_count):
    """`_` marks the boundaries where a break is wrong."""
    segment = create_segment(marked_sentence.replace("_", " "))
    for max_line_width in range(32, 46):
        offset = -1
        for line in get_lines([segment], max_line_width=max_line_width, max_line_count=max_line_count)[:-1]:
            offset += len(line) + 1
            assert marked_sentence[offset] == " ", (max_line_width, line)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("همه با هم فیلم «زنده باد!»", "را دیدند."),
        ("دیروز صبح زود رفتیم به", "بازار"),
        ("پدربزرگم آن سال هفتاد و", "شش سال داشت"),
    ],
)
def test_a_phrase_that_spans_two_segments_stays_in_one_line(first, second):
    segment = create_segment(first)
    lines = get_lines([segment, create_segment(second, segment.end + 0.5)])
    assert any(f"{first.split()[-1]} {second.split()[0]}" in line for line in lines)


def test_the_default_gap_is_two_frames_in_continuous_speech():
    result = list(generate_cues([create_segment(" ".join([SENTENCE] * 3))]))
    assert len(result) > 3
    assert all(2 / 23.976 <= second.start - first.end < 0.1 for first, second in pairwise(result))


def test_a_cue_lasts_its_reading_time_if_a_pause_follows():
    text = "این جمله را خیلی تند گفتم و رفتم."
    first, second = generate_cues([create_segment(text, word_seconds=0.15), create_segment("بله.", 9)])
    assert first.end == pytest.approx(len(text) / 17, abs=0.001)
    assert (second.start, second.end) == (9, 10)


def test_a_cue_is_visible_when_another_speaker_interrupts():
    first, second = generate_cues(
        [create_segment("من فردا صبح می‌آیم.", 0, 1), create_segment("باشد.", 0.05, 2)]
    )
    assert [cue.end - cue.start for cue in (first, second)] == pytest.approx([1, 1])


def test_a_speaker_label_counts_towards_the_width_and_stays_with_its_text():
    segment = create_segment("سلام به همه‌ی دوستان خوب من", speaker=1)
    first, *others = generate_cues([segment], SubtitleOptions(20, 1), name_speakers=True)
    assert first.lines[0].startswith("گوینده ۱: سلام")
    assert all(len(cue.lines[0]) <= 20 for cue in (first, *others))


def test_a_segment_with_its_own_lines_ignores_the_size_limits():
    lines = ("یک دو سه چهار", "پنج شش")
    segment = replace(create_segment(" ".join(lines)), lines=lines)
    (cue,) = generate_cues([segment], SubtitleOptions(5, 1, 1))
    assert (cue.lines, cue.end) == (lines, 2.5)


def test_the_python_api_applies_the_options(tmp_path):
    transcript = Transcript((create_segment(SENTENCE),), 10.0)
    options = {"max_line_width": 20, "max_line_count": 1}
    cue_count = len(get_lines(transcript.segments, **options))
    transcript.save(tmp_path / "a.ass", **options)
    assert transcript.to_srt().count("-->") < cue_count
    assert transcript.to_srt(**options).count("-->") == transcript.to_vtt(**options).count("-->") == cue_count
    assert (tmp_path / "a.ass").read_text("utf-8").count("Dialogue:") == cue_count


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("max_line_width", 0),
        ("max_line_width", 20.5),
        ("max_line_count", True),
        ("max_cue_seconds", float("nan")),
        ("min_cue_gap", -1),
        ("min_cue_gap", "1"),
    ],
)
def test_an_invalid_option_is_rejected_by_name(name, value):
    with pytest.raises(InputError, match=f"{name} must be"):
        Transcript((), 0.0).to_srt(**{name: value})
