import io
import re
from dataclasses import replace

import docx
import pytest
from bidi import get_display

from fa_eg2 import Segment, Transcript, Word
from fa_eg2.formats import render
from fa_eg2.formats.paragraphs import group_paragraphs
from fa_eg2.formats.scripts import read_script
from tests.formats.builders import create_segment, render_lines, render_word_document

DIALOGUE = Transcript(
    (
        create_segment("سلام، خوبی؟", 0, 1),
        create_segment("چه خبر از کار؟", 1.2, 1),
        create_segment("خبری نیست.", 83, "سارا احمدی"),
    ),
    3700.0,
    path="C:\\Users\\sara/گفتگو_1.m4a",
)
TITLE = "رونوشت گفتگو_1.m4a (مدت 1:01:40)"


def remove_marks(text):
    return re.sub("[\u200e\u200f\u202b\u202c]", "", text)


def test_documents_have_a_title_and_a_paragraph_for_each_turn():
    first, second = "سلام، خوبی؟ چه خبر از کار؟", "خبری نیست."
    assert remove_marks(render(DIALOGUE, "md").decode()).split("\n\n") == [
        "# " + TITLE.replace("_", "\\_"),
        f"[00:00] **گوینده ۱:** {first}",
        f"[01:23] **سارا احمدی:** {second}\n",
    ]
    expected = [TITLE, f"[00:00] گوینده ۱: {first}", f"[01:23] سارا احمدی: {second}"]
    assert [*map(remove_marks, render_lines(DIALOGUE, "docx"))] == expected
    document = render_word_document(DIALOGUE)
    assert (document.paragraphs[0].style.name, document.core_properties.title) == ("Title", TITLE)


@pytest.mark.parametrize("path", ["", "-", "the audio"])
def test_a_recording_without_a_name_has_only_its_duration_in_the_title(path):
    assert render_lines(replace(DIALOGUE, path=path), "md")[0] == "# رونوشت (مدت 1:01:40)"


def test_paragraphs_end_at_long_pauses_and_have_a_maximum_length():
    segments = [create_segment("سلام", 1), create_segment("سلام", 3661)]
    assert [paragraph.time for paragraph in group_paragraphs(segments)] == ["[00:01]", "[1:01:01]"]
    segments = [create_segment("یک دو سه چهار پنج.", 2.0 * index) for index in range(100)]
    assert [len(paragraph.words) for paragraph in group_paragraphs(segments)] == [150, 150, 150, 50]


def test_markup_is_escaped():
    segment = create_segment("[a](b) <i>&amp; *c*\n\n#\x00d", speaker="_x_")
    transcript = Transcript((segment,), 9, path="<b>\x00*" + "a" * 300)
    title, paragraph = render_lines(transcript, "md")
    assert remove_marks(title).startswith("# رونوشت \\<b\\> \\*a")
    assert paragraph[0] == "\u200f"
    assert remove_marks(paragraph) == "[00:00] **\\_x\\_:** \\[a\\](b) \\<i\\>\\&amp; \\*c\\* # d"
    assert remove_marks(render_lines(transcript, "docx")[1]) == "[00:00] _x_: [a](b) <i>&amp; *c* # d"
    assert not re.search("<i>|<b> ", remove_marks(transcript._repr_html_()))


def test_a_word_file_is_right_to_left_except_for_latin_terms_and_numbers():
    segment = create_segment("با Visual C++ در ۱۴۰۲/۵/۱۲ و ۲۳ بار .NET با -5 یا 0912 345 6789.")
    _, paragraph = render_word_document(Transcript((segment,), 9)).paragraphs
    assert paragraph._p.xpath("w:pPr/w:bidi")
    assert paragraph.style.element.xpath("w:rPr/w:rFonts/@w:cs") == ["Tahoma"]
    left_to_right_runs = [remove_marks(run.text) for run in paragraph.runs if not run.font.rtl]
    assert left_to_right_runs == ["[00:00]", "Visual C++", "۱۴۰۲/۵/۱۲", ".NET", "-5", "0912 345 6789"]


@pytest.mark.parametrize("kind", ["srt", "vtt", "ass", "md", "docx"])
@pytest.mark.parametrize("term", ["C++", ".NET", "-5", "+98", "0912 345 6789"])
def test_left_to_right_terms_keep_their_order_and_are_read_back_without_marks(kind, term):
    transcript = Transcript((create_segment(f"این {term} است."),), 9)
    assert term in remove_marks(get_display(render_lines(transcript, kind)[-1], base_dir="R"))
    assert read_script(render(transcript, kind)).text == transcript.text


def test_doubtful_words_are_highlighted_unless_turned_off(tmp_path):
    confidences = {"با": 0.9, "C++": 0.3, "دو واژه": 0.74, "کار\u200f": 0.75, "کردم.": 0.1}
    words = tuple(
        Word(text, index, index + 1, value) for index, (text, value) in enumerate(confidences.items())
    )
    transcript = Transcript((Segment(words),), 9)

    def get_highlighted_texts(**options):
        transcript.save(tmp_path / "a.docx", **options)
        runs = docx.Document(tmp_path / "a.docx").paragraphs[1].runs
        return [remove_marks(run.text) for run in runs if run.font.highlight_color]

    assert get_highlighted_texts() == ["C++", "دو واژه", "کردم."]
    assert get_highlighted_texts(highlight=False) == []


@pytest.mark.parametrize("kind", ["txt", "md", "docx", "srt", "vtt", "ass"])
def test_a_monologue_has_no_label_unless_its_speaker_is_named(kind):
    def render_monologue(speaker):
        segments = (create_segment("سلام.", 0, speaker), create_segment("خوبی؟", 5, speaker))
        return "\n".join(render_lines(Transcript(segments, 9), kind))

    assert render_monologue(1) == render_monologue(None)
    assert "سارا" in render_monologue("سارا")


@pytest.mark.parametrize("kind", ["json", "tsv", "rttm"])
def test_data_formats_keep_the_speaker_of_a_monologue(kind):
    assert b"speaker" in render(Transcript((create_segment("سلام.", 0, 1),), 9), kind)


@pytest.mark.parametrize("title", [TITLE, "گفتگو با خانم احمدی", "گفتگو (مدت ۱:۰۱:۴۰)، نسخهٔ نهایی.", ""])
def test_the_title_is_not_read_as_speech_after_editing(title):
    document = render_word_document(DIALOGUE)
    document.paragraphs[0].text = title
    document.paragraphs[1].insert_paragraph_before("تاریخ: دوازدهم مهر")
    document.save(file := io.BytesIO())
    markdown = re.sub(".*", f"# {title}", render(DIALOGUE, "md").decode(), count=1)
    for content in (file.getvalue(), markdown.encode()):
        assert read_script(content).text == DIALOGUE.text


def test_speech_before_the_first_timestamp_is_kept():
    assert read_script("سلام.\n[00:05] خوبی؟\n[00:09] بله.".encode()).text == "سلام. خوبی؟ بله."
    assert read_script("فصل اول\nیکی بود یکی نبود.".encode()).text == "فصل اول یکی بود یکی نبود."


def test_a_transcript_prints_its_text_and_has_a_short_repr():
    long_transcript = replace(DIALOGUE, segments=DIALOGUE.segments * 500)
    assert str(long_transcript) == f"{long_transcript}" == long_transcript.text
    assert len(repr(long_transcript)) < 120
    assert "segments=1500" in repr(long_transcript)
    assert repr(Transcript((), 2.0)) == "<Transcript 2.0 s, no speech>"


def test_notebooks_show_paragraphs_right_to_left():
    markup = DIALOGUE._repr_html_()
    assert markup.startswith('<div dir="rtl" lang="fa"')
    assert "<p>[01:23] <b>سارا احمدی:</b> خبری نیست.</p>" in markup
