from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fa_eg2 import Span, Transcript
from fa_eg2.formats import render
from fa_eg2.formats.gaps import GapSegment, insert_gap_segments
from fa_eg2.formats.scripts import read_script
from tests.formats.builders import create_segment, render_lines

DOCUMENT_FORMATS = ["txt", "md", "docx"]
TRANSCRIPT = Transcript(
    (create_segment("او گفت و رفت.", 10, word_seconds=4), create_segment("تمام شد.", 80)),
    100.0,
    foreign_speech=(Span(0.5, 9), Span(17, 17.9), Span(26.2, 65.5)),
    unmatched_speech=(Span(70, 75),),
    error="a.wav: cut off at 100.0 s",
)


@pytest.mark.parametrize("kind", DOCUMENT_FORMATS)
def test_each_gap_is_marked_where_it_occurs(kind):
    times = ["", "", ""] if kind == "txt" else ["[00:10] ", "[00:18] ", "[01:20] "]
    lines = [line.replace("\u200f", "") for line in render_lines(TRANSCRIPT, kind)]
    assert lines[kind != "txt" :] == [
        "[گفتار به زبان دیگر، از 00:00 تا 00:09]",
        times[0] + "او گفت",
        "[گفتار به زبان دیگر، در 00:17]",
        times[1] + "و رفت.",
        "[گفتار به زبان دیگر، از 00:26 تا 01:05]",
        "[گفتار خارج از متن، از 01:10 تا 01:15]",
        times[2] + "تمام شد.",
        "[رونوشت ناتمام، از 01:20 به بعد]",
    ]


def test_damage_is_marked_at_its_time_and_survives_saving():
    transcript = Transcript(TRANSCRIPT.segments, 100, error="damaged", damaged_audio=(Span(40, 43),))
    assert render_lines(transcript, "txt") == ["او گفت و رفت.", "[صدای خراب، از 00:40 تا 00:43]", "تمام شد."]
    assert Transcript.from_dict(transcript.to_dict()) == transcript


@pytest.mark.parametrize("kind", DOCUMENT_FORMATS)
def test_a_silent_recording_says_so(kind):
    silent = Transcript((), 5.0)
    assert render_lines(silent, kind)[-1] == "[گفتاری شنیده نشد]"
    assert read_script(render(silent, kind)).text == ""
    assert silent.to_dict()["no_speech"] is True
    assert "no_speech" not in replace(silent, foreign_speech=(Span(0, 5),)).to_dict()


@pytest.mark.parametrize("kind", DOCUMENT_FORMATS)
def test_readers_ignore_marks_and_titles(kind, tmp_path):
    TRANSCRIPT.save(path := tmp_path / f"a.{kind}")
    assert read_script(path).text == TRANSCRIPT.text


@pytest.mark.parametrize(
    "mark",
    [
        "\\[گفتار به زبان دیگر، از 00:05 تا 01:05\\]",
        "[\u200fگفتار به  زبان ديگر، از ۰۰:۰۵ تا ۰۱:۰۵، انگلیسی]",
    ],
)
def test_readers_ignore_edited_marks(mark):
    assert read_script(f"سلام {mark} خوبی؟".encode()).text == "سلام خوبی؟"


@given(st.lists(st.floats(0, 100), max_size=6))
def test_marks_are_in_time_order_and_keep_every_word(starts):
    transcript = Transcript(TRANSCRIPT.segments, 100, foreign_speech=tuple(Span(s, s + 1) for s in starts))
    segments = list(insert_gap_segments(transcript))
    speech = [segment for segment in segments if not isinstance(segment, GapSegment)]
    assert [word for segment in speech for word in segment.words] == transcript.words
    assert len(segments) - len(speech) == len(starts)
    times = [word.start for segment in segments for word in segment.words]
    assert times == sorted(times)
