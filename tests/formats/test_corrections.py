"""`Segment.words` is the only source of a segment's text."""

import json
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fa_eg2 import Segment, Transcript, Word
from fa_eg2.formats.subtitles.events import strip_markup
from tests.helpers import FIXTURES

LINES = ("\u202b<i>باران تند</i>\u202c", "بند آمد.")


def make_words(text):
    return tuple(Word(word, index, index + 1, 1) for index, word in enumerate(text.split()))


@pytest.mark.parametrize(
    ("text", "expected_lines"),
    [
        ("باران تند بند آمد.", LINES),
        ("برف تند بند آمد.", ("\u202b<i>برف تند</i>\u202c", "بند آمد.")),
        ("باران بند آمد.", ("\u202b<i>باران</i>\u202c", "بند آمد.")),
        ("آن باران تند بند آمد. چرا؟", ("\u202b<i>آن باران تند</i>\u202c", "بند آمد. چرا؟")),
        ("باران تند", ("\u202b<i>باران تند</i>\u202c",)),
        ("باران تند <b> آمد.", ("\u202b<i>باران تند</i>\u202c", "‹b› آمد.")),
    ],
)
def test_lines_follow_the_words_and_keep_their_markup(text, expected_lines):
    segment = Segment(make_words("باران تند بند آمد."), lines=LINES)
    assert replace(segment, words=make_words(text)).lines == expected_lines


def test_a_word_corrected_in_json_reaches_every_subtitle_format():
    fields = Transcript((Segment(make_words("باران تند بند آمد."), lines=LINES),), 5).to_dict()
    fields["segments"][0]["words"][2]["text"] = "پایین"
    transcript = Transcript.from_dict(fields)
    for text in (transcript.to_srt(), transcript.to_vtt()):
        assert f"{LINES[0]}\nپایین آمد.\n" in text


def test_a_released_transcript_with_lines_opens_and_takes_corrections():
    fields = json.loads((FIXTURES / "released/transcript-1-aligned.json").read_bytes())
    (segment,) = fields["segments"]
    assert "\n".join(segment["lines"]) in Transcript.from_dict(fields).to_srt()
    segment["words"][0]["text"] = "درود."
    assert f"<i>درود.</i>\n{segment['lines'][1]}" in Transcript.from_dict(fields).to_srt()


WORDS = st.lists(st.sampled_from(["آب", "نان", "آبان", "-", "R&D", "a<b", "۱۲"]), min_size=1, max_size=6)


@given(st.lists(WORDS, min_size=1, max_size=3), WORDS)
def test_lines_always_have_exactly_the_words(line_words, new_words):
    lines = tuple(f"<i>{' '.join(words)}</i>" for words in line_words)
    segment = Segment(make_words(" ".join(new_words)), lines=lines)
    assert strip_markup(" ".join(segment.lines)) == segment.text
    assert "".join(segment.lines).count("i>") == 2 * len(lines)
    assert all(map(strip_markup, segment.lines))
