"""Writing subtitles, and re-timing a subtitle file."""

import json
import re
from dataclasses import replace

import pysubs2
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fa_eg2 import InputError, Transcript
from fa_eg2.formats import render, render_text
from fa_eg2.formats.scripts import parse_script, read_script
from tests.pipeline.alignment_helpers import align_text

FIRST, SECOND, THIRD = "امروز هوا خیلی خوب بود", "ما به پارک رفتیم", "بچه ها توپ بازی کردند"
SRT = f"""7
00:00:20,000 --> 00:00:22,000 X1:1 X2:9 Y1:1 Y2:9
{{\\an8}}<font color="#00ff00">سارا: {FIRST}</font>
<i>کاوه:{SECOND}</i>

8
00:00:23,000 --> 00:00:24,000
[موسیقی]

9
00:00:30,000 --> 00:00:32,000
سارا: {THIRD}
"""
VTT = f"""WEBVTT - a title

REGION
id:top

intro
00:00:20.000 --> 00:00:22.000 region:top align:right
<v.loud سارا><c.green>{FIRST}</c> <00:00:21.000>&amp; {SECOND}

NOTE a comment
of two lines

00:00:23.000 --> 00:00:24.000
[موسیقی]

00:00:30.000 --> 00:00:32.000
<v کاوه>{THIRD}

NOTE the end
"""
ASS = rf"""[Script Info]
; a comment
PlayResX: 640

[Events]
Format: Layer, Start, End, Style, Name, MarginL, MarginR, MarginV, Effect, Text
Dialogue: 0,0:00:20.00,0:00:22.00,Top,سارا,0010,0,0,,{{\pos(1,2)\i1}}{FIRST}\N{SECOND}
Dialogue: 1,0:00:20.00,0:00:22.00,Glow,سارا,0,0,0,,{{\blur2}}{FIRST}\N{SECOND}
Comment: 0,0:00:22.00,0:00:23.00,Top,,0,0,0,,a comment
Dialogue: 0,0:00:23.00,0:00:24.00,Sign,,0,0,0,,[موسیقی]
Dialogue: 0,0:00:30.00,0:00:32.00,Top,کاوه,0,0,0,,{THIRD}

[Aegisub Extradata]
Data: 1
"""
FILES = {"srt": SRT, "vtt": VTT, "ass": ASS}
SPEECH = [FIRST, SECOND + "_" * 60, THIRD]


def remove_times(text):
    return re.sub(r"\d+:\d\d:\d\d[.,]\d+", "TIME", text)


def load_events(text):
    return pysubs2.SSAFile.from_string(text, format_="ass" if "[Events]" in text else None).get_text_events()


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize("kind", FILES)
def test_retiming_changes_only_the_times(kind, newline):
    content = FILES[kind].replace("\n", newline)
    transcript = align_text(SPEECH, read_script(content.encode("utf-16")))
    for variant in (transcript, Transcript.from_dict(json.loads(render(transcript, "json")))):
        assert remove_times(render(variant, kind).decode()) == "\ufeff" * (kind != "vtt") + remove_times(
            content
        )
        assert "\r" not in render_text(variant, kind)


@pytest.mark.parametrize("output_kind", FILES)
@pytest.mark.parametrize("kind", FILES)
def test_an_unspoken_cue_moves_between_its_neighbours(kind, output_kind):
    transcript = align_text(SPEECH, FILES[kind])
    cues = parse_script(render_text(transcript, output_kind)).passages
    previous, music, following = cues[-3:]
    assert [cue.text for cue in cues].count("[موسیقی]") == 1
    assert previous.end <= music.start < music.end <= following.start
    assert (music.text, music.end - music.start) == ("[موسیقی]", pytest.approx(1, abs=0.011))
    assert following.start == pytest.approx(transcript.segments[-1].start, abs=0.01)


def test_layers_and_timestamp_tags_follow_their_cue():
    first, glow, *_ = load_events(render_text(align_text(SPEECH, ASS), "ass"))
    assert (first.start, first.end) == (glow.start, glow.end) != (20000, 22000)
    start, end, tag = re.findall(r"00:00:([\d.]+)", align_text(SPEECH, VTT).to_vtt())[:3]
    assert float(tag) == pytest.approx((float(start) + float(end)) / 2, abs=0.001)


@pytest.mark.parametrize("kind", FILES)
def test_corrected_words_and_speakers_are_replaced_in_place(kind):
    fields = align_text(SPEECH, FILES[kind]).to_dict()
    for segment in fields["segments"]:
        segment["speaker"] = segment["speaker"].replace("کاوه", "نیما")
        for word in segment["words"]:
            word["text"] = {"ما": "همه", "کردند": "می‌کردند", "امروز": "دیروز"}.get(word["text"], word["text"])
    expected = FILES[kind].replace("کاوه", "نیما").replace("ما به", "همه به").replace("کردند", "می‌کردند")
    text = render_text(Transcript.from_dict(fields), kind)
    assert remove_times(text) == remove_times(expected.replace("امروز", "دیروز"))


@pytest.mark.parametrize("kind", FILES)
@given(data=st.data())
def test_edited_segments_are_written_exactly_once(kind, data):
    transcript = align_text(SPEECH, FILES[kind])
    segments = []
    for segment in transcript.segments:
        start, middle = sorted(
            data.draw(st.lists(st.integers(0, len(segment.words)), min_size=2, max_size=2))
        )
        cue_index = data.draw(st.sampled_from([segment.cue_index, None, 99]))
        parts = [(segment.words[start:middle], segment.cue_index), (segment.words[middle:], cue_index)]
        segments += [replace(segment, words=words, cue_index=index) for words, index in parts if words]
    edited = replace(transcript, segments=tuple(segments))
    words = re.sub(r"\[موسیقی\]|سارا:|کاوه:", " ", parse_script(render_text(edited, kind)).text).split()
    assert words == edited.text.split()


@pytest.mark.parametrize("kind", FILES)
def test_a_repeated_cue_is_written_again_with_its_markup(kind):
    text = render_text(align_text([*SPEECH, THIRD], FILES[kind]), kind)
    assert text.count(re.search(f".{{5}}{THIRD}", FILES[kind])[0]) == 2
    if kind == "srt":
        assert re.findall(r"^\d+$", text, re.MULTILINE) == ["1", "2", "3", "4"]


def test_layout_options_break_a_subtitle_file_again():
    events = load_events(align_text(SPEECH, SRT).to_srt(max_line_count=1, max_line_width=15))
    assert all(len(event.plaintext.strip("\u202b\u202c")) <= 15 for event in events)
    assert "[موسیقی]" in [event.plaintext for event in events]


def test_converting_keeps_styles_and_speakers():
    assert f"<v کاوه><i>{SECOND}</i>\n" in align_text(SPEECH, SRT).to_vtt()
    assert f"سارا: {FIRST}\n{SECOND}</i>\n" in align_text(SPEECH, ASS).to_srt().replace("<i>", "", 1)


def test_ass_is_right_to_left_and_keeps_markup_as_text():
    transcript = align_text([FIRST], f"{FIRST} {{\\an8}}")
    segment = replace(transcript.segments[0], speaker="راد, سارا")
    subtitles = pysubs2.SSAFile.from_string(render_text(replace(transcript, segments=(segment,)), "ass"))
    (event,) = subtitles
    assert (event.name, event.style in subtitles.styles) == ("راد، سارا", True)
    assert re.fullmatch(f"\u202b{FIRST} [^{{}}\\\\]*an8[^{{}}]*\u202c", event.text)
    assert event.start == pytest.approx(1000 * segment.start, abs=10)


@pytest.mark.parametrize("change", [{"format": "pdf"}, {"cues": [{}]}, {"cues": 5}, {"suffix": None}])
def test_an_invalid_subtitle_file_field_is_an_input_error(change):
    fields = align_text(SPEECH, SRT).to_dict()
    with pytest.raises(InputError, match="not a transcript"):
        Transcript.from_dict(fields | {"subtitle_file": fields["subtitle_file"] | change})
