"""The main path in Firefox."""

import pytest

from tests.server.page.driver import DONE, make_audio
from tests.server.page.firefox import ENTER, ESCAPE, FIREFOX_PATH, open_firefox
from tests.server.page.scripted import get_sentence_texts
from tests.server.serving import wait_until


@pytest.mark.skipif(not FIREFOX_PATH, reason="needs Firefox")
def test_transcribe_play_correct_download_and_record(server, tmp_path):
    (audio_path := tmp_path / "talk.wav").write_bytes(make_audio(9))
    with open_firefox(tmp_path) as tab:
        tab.open(server.url)
        tab.choose_files(audio_path)
        tab.wait_for_text("#status", DONE)
        tab.wait_until("video.readyState > 1")
        tab.click(".low-confidence")
        tab.wait_until("video.played.length && video.currentTime > 4")
        tab.click("#alternatives button")
        tab.click(".sentence:last-child .words span:nth-child(3)", click_count=2)
        tab.type("ها C++ و" + ENTER + "s")  # `s` splits before the word that was clicked
        tab.wait_until("document.querySelectorAll('.words').length === 4")
        wait_until(
            lambda: not tab.evaluate("import('/static/state/library.js').then(m => m.hasUnsavedWork())")
        )

        tab.open(server.url)
        tab.wait_until("video.duration === 9")
        tab.click("#download")
        tab.click("[data-format=srt]")
        subtitles = tmp_path / "talk.srt"
        wait_until(lambda: subtitles.exists() and subtitles.stat().st_size)
        for text in (get_sentence_texts(1)[0], "درباره‌ی کباب حرف", "من هر\u202c", "روزها C++\u200e و یک"):
            assert text in subtitles.read_text(encoding="utf-8")

        tab.click("#record")
        tab.wait_until("video.duration !== 9 && paragraphs.textContent.includes('سلام، به')")
        tab.type(ESCAPE)
        tab.wait_for_text("#status", DONE)
        tab.wait_until("video.duration > 1")
    assert not tab.errors
