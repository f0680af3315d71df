"""The microphone, which Chromium feeds from a file."""

import pytest
from playwright.sync_api import expect

from tests.server.page.driver import DONE, UNFINISHED, UNSAVED, Tab
from tests.server.page.scripted import get_sentence_texts
from tests.server.serving import run_server, strip_punctuation


def start_recording(tab, word_count=2):
    """Start recording, and wait until `word_count` words are visible."""
    tab("#record").click()
    expect(tab.get_word(0, word_count - 1)).to_be_visible()


def get_audio_duration(tab):
    tab.wait_until("video.duration")
    return tab.evaluate("video.duration")


def test_real_speech_is_recorded_and_can_be_transcribed_again(context, recognizer, sample_text):
    word = strip_punctuation(sample_text).split()[-2]
    with run_server(recognizer) as server:
        tab = Tab(context, server.url)
        tab("#record").click()
        expect(tab("#stop")).to_be_focused()
        expect(tab("#paragraphs")).to_contain_text(word)
        tab.press("Space")
        expect(tab("#status")).to_have_text(DONE)
        expect(tab("#text")).to_be_focused()
        tab("#retranscribe").click()
        expect(tab("#name")).to_contain_text("(2)")
        expect(tab("#paragraphs")).to_contain_text(word)


def test_server_shutdown_mid_sentence_keeps_words_and_audio(tab, server, scripted):
    start_recording(tab)
    server.stop()
    expect(tab.get_notice("server")).to_contain_text("سرور خاموش شد")
    expect(tab.get_notice("recording")).to_be_visible()
    expect(tab.sentences.first).to_contain_text("سلام، به")
    expect(tab("#activity-text")).to_contain_text("۰:۰۶")
    tab.press("Escape")
    expect(tab("#status")).to_have_text(UNFINISHED)
    expect(tab.get_notice("recording")).to_be_hidden()
    with run_server(scripted, port=server.port):
        tab("#resume").click()
        expect(tab.sentences.nth(1)).to_have_text(get_sentence_texts(2)[1])


@pytest.mark.parametrize("correction", [None, "رفتیم رستوران"])
def test_resuming_transcribes_the_open_sentence_again(tab, scripted, correction):
    scripted.lines = ["رفتیم رستو راه"]
    scripted.hang(after=2.1)  # within the last word, which ends at 2.5 s
    start_recording(tab)
    expect(tab("#activity-text")).to_contain_text("۰:۰۳")
    tab.reload()
    expect(tab.sentences).to_have_text(["رفتیم رستو"])
    scripted.lines = ["رفتیم رستوران تازه."]
    scripted.unblocked.set()
    if correction:
        tab.correct(0, correction)
    tab("#resume").click()
    expect(tab("#status")).to_have_text("اصلاح‌شده" if correction else DONE)
    assert tab.download("text").split()[:3] == ["رفتیم", "رستوران", "تازه."]


def test_record_reports_an_unreachable_server(tab, server):
    server.stop()
    tab("#record").click()
    expect(tab.get_notice("source")).to_contain_text("ضبط آغاز نشد. ارتباط با سرور قطع است")


def test_a_closed_socket_keeps_the_partial_sentence(context, server):
    context.add_init_script("""
        const { send } = WebSocket.prototype;
        WebSocket.prototype.send = function (data) { send.call((window.socket = this), data); };
    """)
    tab = Tab(context, server.url)
    start_recording(tab)
    tab.evaluate("socket.close()")
    expect(tab.get_notice("recording")).to_contain_text("بدون سرور")
    expect(tab(".sentence.partial")).to_have_count(0)
    tab("#stop").click()
    expect(tab("#status")).to_have_text(UNFINISHED)
    assert tab.download("text").startswith("سلام، به")


def test_double_click_on_stop_with_exceeded_quota_keeps_the_audio(tab):
    tab.limit_storage(1)
    start_recording(tab)
    expect(tab.get_notice("storage")).to_be_visible()
    tab("#stop").dblclick()
    expect(tab("#status")).to_have_text(UNSAVED)
    expect(tab("#activity")).to_be_hidden()
    seconds = get_audio_duration(tab)
    tab.limit_storage(None)
    tab.reload()
    expect(tab("#entries li")).to_have_count(1)
    assert get_audio_duration(tab) == seconds > 1


def test_reload_keeps_the_audio_and_the_partial_sentence(tab, scripted):
    scripted.hang(after=1.5)
    start_recording(tab)
    expect(tab("#activity-text")).to_contain_text("۰:۰۳")
    tab.reload()
    expect(tab.sentences).to_contain_text(["سلام، به"])
    expect(tab("#status")).to_have_text(UNFINISHED)
    assert get_audio_duration(tab) >= 3


def test_a_stalled_server_is_reported_and_stop_still_saves(tab, scripted):
    scripted.hang(after=1.5)
    start_recording(tab)
    tab("#settings summary").click()
    tab("#digits").check()
    expect(tab.get_notice("settings")).to_contain_text("بعدی")
    expect(tab.get_notice("recording")).to_contain_text("سرور پاسخ نمی‌دهد")
    tab("#stop").dblclick()
    expect(tab("#status")).to_have_text(UNFINISHED)
    expect(tab.get_notice("settings")).to_be_hidden()
    expect(tab.sentences).to_contain_text(["سلام، به"])
    expect(tab("#entries li")).to_have_count(1)
    assert get_audio_duration(tab) > 8


def test_disconnected_microphone_and_rejected_stream_are_reported(context, server, monkeypatch):
    context.add_init_script("""
        const devices = navigator.mediaDevices ?? {};
        const open = devices.getUserMedia?.bind(devices);
        devices.getUserMedia = async (constraints) => (window.microphone = await open(constraints));
    """)
    tab = Tab(context, server.url)
    start_recording(tab)
    tab.evaluate("microphone.getTracks()[0].dispatchEvent(new Event('ended'))")
    expect(tab.get_notice("microphone")).to_contain_text("میکروفون قطع شد")
    assert get_audio_duration(tab) > 1
    tab.get_notice("microphone").locator("button").click()
    expect(tab("#text")).to_be_focused()
    expect(tab("#activity")).to_be_hidden()
    server.set_limits(monkeypatch, live_streams=0)
    tab("#record").click()
    expect(tab.get_notice("source")).to_contain_text("شلوغ")
    expect(tab("#entries li")).to_have_count(1)
    assert tab.evaluate("microphone.getTracks()[0].readyState") == "ended"
