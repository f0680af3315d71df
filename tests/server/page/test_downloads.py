"""Download settings, marks in the downloaded text, and re-timed subtitle files."""

import io
import re
import zipfile

from playwright.sync_api import expect

from fa_eg2.results import Span
from tests.helpers import encode_audio
from tests.server.page.driver import DONE, Tab, make_audio
from tests.server.serving import run_server

SUBTITLE_OPTIONS = {"max_line_width": 14, "max_line_count": 1, "max_cue_seconds": 1.5, "min_cue_gap": 0.2}


def test_subtitle_settings_are_validated_stored_and_applied(tab, server):
    tab.transcribe()
    tab("#download").click()
    tab("#subtitle-settings summary").click()
    tab("[name=max_line_count]").fill("9")
    tab("[data-format=srt]").click()
    expect(tab.get_notice("download")).to_contain_text("از ۱ تا ۵")
    for name, text in zip(SUBTITLE_OPTIONS, ["۱۴", "1", "۱٫۵", "0.2"], strict=True):
        tab(f"[name={name}]").fill(text)
    tab.reload()
    for format_name in ("srt", "vtt", "ass"):
        expected = server.post(make_audio(), format=format_name, **SUBTITLE_OPTIONS).content.decode()
        assert tab.download(format_name) == expected != server.post(make_audio(), format=format_name).text


def test_word_highlights_can_be_turned_off(tab):
    def has_highlights():
        return b"<w:highlight" in zipfile.ZipFile(io.BytesIO(tab.download("docx"))).read("word/document.xml")

    tab.transcribe()
    assert has_highlights()
    tab("#download").click()
    tab("#highlight").uncheck()
    tab.reload()
    assert not has_highlights()


def test_text_downloads_mark_gaps_and_omit_the_label_of_a_monologue(tab, context, scripted):
    context.grant_permissions(["clipboard-read", "clipboard-write"])
    scripted.foreign_speech = (Span(2.6, 3.4),)
    tab("#settings summary").click()
    tab("#speakers").select_option("auto")
    tab.transcribe(make_audio(6))
    texts = {format_name: tab.download(format_name) for format_name in ("text", "timed", "md")}
    tab("#download").click()
    tab("#copy").click()
    expect(tab.get_notice("download")).to_be_visible()
    assert tab.evaluate("navigator.clipboard.readText()") == texts["text"]
    for text in texts.values():
        assert "[گفتار به زبان دیگر، از 00:02 تا 00:03]" in text and "گوینده" not in text
    titles = {re.sub("[#\u200e\u200f]", "", texts[name].splitlines()[0]).strip() for name in ("timed", "md")}
    assert titles == {"رونوشت talk.wav (مدت 00:06)"}


def test_an_aligned_subtitle_file_is_downloaded_with_only_its_times_changed(
    context, recognizer, sample_waveform, sample_text
):
    first_word, second_word, rest = sample_text.split(" ", 2)
    source = (
        "WEBVTT\r\n\r\nNOTE kept\r\n\r\nintro\r\n00:00:20.000 --> 00:00:21.000\r\n[music]\r\n\r\n"
        f"00:00:30.000 --> 00:00:34.000 line:10%\r\n<i>{first_word} {second_word}\r\n{rest}</i>\r\n"
    )
    with run_server(recognizer) as server:
        tab = Tab(context, server.url)
        tab.evaluate("localStorage.max_line_width = 5")  # layout settings do not apply to the file's format
        tab.reload()
        tab("#have-script").click()
        tab.choose_files({"talk.wav": encode_audio(sample_waveform)}, "#script-media")
        tab.choose_files({"talk.vtt": source.encode()}, "#script-file")
        tab("#align").click()
        expect(tab("#status")).to_have_text(DONE)
        tab.reload()
        retimed = tab.download("vtt")
        assert "00:00:30.000" not in retimed
        assert re.sub(r"[\d:.]{9,}", "", retimed) == re.sub(r"[\d:.]{9,}", "", source)
        tab.correct(0, f"تازه {second_word} {rest}")
        assert tab.download("vtt") == retimed.replace(first_word, "تازه", 1)
        tab.get_word(0, 1).dblclick()
        tab.press("Shift+Enter")
        cue_texts = re.findall(r"line:10%\r\n(.*)\r\n", tab.download("vtt"))
        assert cue_texts == [f"<i>تازه {second_word}</i>", f"<i>{rest}</i>"]
