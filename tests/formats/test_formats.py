import io
import json
from dataclasses import replace
from itertools import pairwise

import docx
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fa_eg2 import InputError, Segment, Span, Transcript, Word
from fa_eg2.formats import FORMATS, render
from fa_eg2.formats.cues import generate_cues
from fa_eg2.formats.omissions import describe_omissions
from fa_eg2.formats.writers import write_path_and_text
from tests.formats.builders import create_segment
from tests.helpers import ROOT

SEGMENTS = (
    Segment((Word("۲۳", 1.0, 1.5, 0.9), Word("کتاب", 1.5, 2.4, 0.7, ("کباب",)))),
    Segment((Word("<b>R&D", 3661.0, 3662.25, 1.0),)),
)


DIALOGUE = (
    create_segment("سلام، خوبی؟", 0, 1),
    create_segment("چه خبر از کار؟", 1.2, 1),
    create_segment("خبری نیست.", 83, "سارا احمدی"),
)


def render_segments(kind, segments=SEGMENTS, path="a.wav"):
    """A Word file is given as its paragraphs' text."""
    content = render(Transcript(tuple(segments), 3700.0, path=path), kind)
    if kind == "docx":
        return "\n".join(paragraph.text for paragraph in docx.Document(io.BytesIO(content)).paragraphs)
    return content.decode("utf-8-sig")


@st.composite
def transcripts(draw):
    word = st.tuples(
        st.text("اب x،", min_size=1, max_size=50).filter(str.strip), st.floats(0, 1), st.floats(0.04, 9)
    )
    clock, segments = 0.0, []
    for parts in draw(st.lists(st.lists(word, min_size=1, max_size=25), max_size=4)):
        words = []
        for text, pause, length in parts:
            words.append(Word(text, clock + pause, clock := clock + pause + length, 1))
        segments.append(Segment(tuple(words), speaker=draw(st.integers(1, 2))))
    return segments


@given(transcripts(), st.booleans())
def test_cues_fit_keep_every_letter_and_never_overlap(segments, name_speakers):
    actual_cues = list(generate_cues(segments, name_speakers=name_speakers))
    assert all(1 <= len(cue.lines) <= 2 and max(map(len, cue.lines)) <= 40 for cue in actual_cues)
    assert all(0 < cue.end - cue.start <= 7 for cue in actual_cues)
    assert all(first.end <= second.start for first, second in pairwise(actual_cues))
    displayed_text = "".join(text for cue in actual_cues for text in cue.lines).replace(" ", "")
    assert displayed_text.replace("گوینده۱:", "").replace("گوینده۲:", "") == "".join(
        segment.text for segment in segments
    ).replace(" ", "")


def test_a_long_segment_breaks_at_its_pause():
    words = [
        Word("کلمه", index * 0.5 + (index > 6) * 0.4, index * 0.5 + 0.5 + (index > 6) * 0.4, 1)
        for index in range(18)
    ]
    assert [cue.start for cue in generate_cues([Segment(tuple(words))])] == [0, 3.9]


def test_cues_and_their_lines_break_at_marks():
    sentence = "وقتی به خانه رسیدم، دیدم که همه رفته بودند به باغ، و هیچ کس نمانده بود که در را باز کند."
    first, second = generate_cues([create_segment(sentence)])
    assert first.lines == ("وقتی به خانه رسیدم،", "دیدم که همه رفته بودند به باغ،")
    assert second.lines == ("و هیچ کس نمانده بود که در را باز کند.",)


def test_a_sentence_too_short_to_read_shares_a_cue_with_the_same_speakers_next():
    segments = [
        create_segment("بله.", 0, 1),
        create_segment("همین طور است.", 0.5, 1),
        create_segment("نه.", 3, 1),
        create_segment("چرا؟", 3.5, 2),
    ]
    assert [cue.lines for cue in generate_cues(segments)] == [("بله. همین طور است.",), ("نه.",), ("چرا؟",)]


def test_a_users_cue_is_kept_as_it_is():
    lines = ("<i>" + "بسیار " * 9 + "</i>", "- a<b", "سه")
    segments = [replace(create_segment("بسیار " * 9 + "- a<b سه", word_seconds=1), lines=lines)]
    assert render_segments("srt", segments) == f"1\n00:00:00,000 --> 00:00:12,100\n{lines[0]}\n- a‹b\nسه\n\n"


def test_srt_is_right_to_left_and_holds_no_tags():
    assert render_segments("srt") == (
        "1\n00:00:01,000 --> 00:00:02,500\n\u202b۲۳ کتاب\u202c\n\n"
        "2\n01:01:01,000 --> 01:01:02,350\n\u202b‹b›R&D\u202c\n\n"
    )


def test_vtt_escapes_its_text():
    assert render_segments("vtt").startswith("WEBVTT\n\n00:00:01.000 --> 00:00:02.500\n")
    assert "&lt;b&gt;R&amp;D" in render_segments("vtt")
    assert "<v a&gt;b --&gt; c>" in render_segments("vtt", [create_segment("سلام", speaker="a>b\n\n--> c")])


def test_a_file_name_stays_one_cell_of_text():
    assert render_segments("tsv", path="=cmd\t.wav").splitlines()[1] == "'=cmd\\t.wav\t1.000\t2.400\t۲۳ کتاب"
    assert "".join(write_path_and_text([], "a\nb.wav")) == "a\\nb.wav\t\n"


@pytest.mark.parametrize("kind", FORMATS)
def test_every_format_shows_speakers(kind):
    assert "سارا احمدی" in render_segments(kind, DIALOGUE).replace("_", " ")
    assert not any(word in render_segments(kind) for word in ("speaker", "گوینده"))


def test_rttm_has_ten_fields_whatever_the_names():
    assert render_segments("rttm", DIALOGUE[1:], "talks/my talk.wav").splitlines() == [
        "SPEAKER my_talk 1 1.200 1.600 <NA> <NA> speaker_1 <NA> <NA>",
        "SPEAKER my_talk 1 83.000 0.800 <NA> <NA> سارا_احمدی <NA> <NA>",
    ]


COMPLETE_TRANSCRIPT = Transcript(
    (*SEGMENTS, replace(DIALOGUE[0], lines=("سلام،", "خوبی؟")), DIALOGUE[2]),
    3700.0,
    foreign_speech=(Span(5, 65.5),),
    unspoken_text=("فصل اول",),
    unmatched_speech=(Span(70, 80),),
    path="a.wav",
    error="a.wav: cut off",
)


def test_json_has_text_duration_segments_and_words():
    fields = json.loads(render_segments("json"))
    assert fields == json.loads(render_segments("jsonl"))
    assert (fields["text"], fields["duration"]) == ("۲۳ کتاب <b>R&D", 3700)
    word = {"text": "کتاب", "start": 1.5, "end": 2.4, "confidence": 0.7, "alternatives": ["کباب"]}
    assert fields["segments"][0]["words"][1] == word


def test_a_saved_transcript_round_trips(tmp_path):
    COMPLETE_TRANSCRIPT.save(tmp_path / "a.JSON")
    assert (
        Transcript.load(tmp_path / "a.JSON")
        == Transcript.from_dict(COMPLETE_TRANSCRIPT.to_dict())
        == COMPLETE_TRANSCRIPT
    )
    COMPLETE_TRANSCRIPT.save(tmp_path / "a.sub", "srt")
    assert (tmp_path / "a.sub").read_text("utf-8-sig") == COMPLETE_TRANSCRIPT.to_srt()
    with pytest.raises(InputError, match="names no format"):
        COMPLETE_TRANSCRIPT.save(tmp_path / "a.pdf")


def test_the_json_of_release_0_2_loads():
    path = ROOT / "tests/fixtures/released/transcript-1.json"
    transcript = Transcript.load(path)
    assert (transcript.path, transcript.text) == ("sample_fa.wav", json.loads(path.read_bytes())["text"])


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("{", "not the JSON"),
        ("[]", "not a transcript"),
        ('{"segments": []}', "'duration' is missing"),
        ('{"duration": 1, "segments": [{"words": [{"start": "x", "end": 1}]}]}', "not a number"),
        ('{"format_version": 99}', "newer fa-eg2"),
    ],
)
def test_an_invalid_transcript_file_is_named_in_the_error(tmp_path, content, cause):
    (tmp_path / "a.json").write_text(content)
    with pytest.raises(InputError, match=f"a.json: .*{cause}"):
        Transcript.load(tmp_path / "a.json")


def test_omissions_are_described_with_their_times():
    foreign, unmatched, unspoken = describe_omissions(COMPLETE_TRANSCRIPT)
    assert foreign.startswith("a.wav: 00:05 to 01:05 is in another language")
    assert unmatched.startswith("a.wav: 01:10 to 01:20")
    assert unspoken.endswith("فصل اول")
