"""The copies of transcripts in the server's transcript directory."""

import shutil

import pytest
from playwright.sync_api import expect

from fa_eg2.server.copies import CopyStore
from fa_eg2.training.data.long_recordings.pairs import find_pairs
from tests.server.page.driver import DONE, Tab, make_audio
from tests.server.page.test_storage import RELEASED, write_released_storage
from tests.server.serving import run_server, wait_until


@pytest.fixture
def directory(tmp_path):
    return tmp_path / ".local/transcripts"


@pytest.fixture
def server(scripted, directory):
    with run_server(scripted, copy_store=CopyStore(directory)) as server:
        yield server


def list_names(directory):
    return sorted(path.name for path in directory.glob("*/[!.]*"))


def wait_until_copied(tab, directory, text):
    wait_until(
        lambda: any(text in path.read_text(encoding="utf-8") for path in directory.glob("*/[!.]*.srt"))
    )
    tab.wait_until("!(await import('./static/services/copies.js')).hasPendingCopies()")


def test_corrections_are_copied_and_restored_in_an_empty_browser(tab, browser, server, directory, tmp_path):
    urls = []
    tab.page.on("request", lambda request: urls.append(request.url))
    tab.transcribe(make_audio(6), "گفت‌وگو.wav")
    expect(tab("#transcript-directory")).to_have_text(str(directory))
    wait_until_copied(tab, directory, "سلام")
    assert list_names(directory) == ["گفت‌وگو.fa-eg2", "گفت‌وگو.srt"]
    for text in ("درود", "درود بر شما"):
        tab.correct(0, text)
        wait_until_copied(tab, directory, text)
    assert sum(url.endswith("/audio") for url in urls) == 1
    [(recording, subtitles)] = find_pairs(directory, tmp_path).texts.items()
    assert (recording.read_bytes(), subtitles.name) == (make_audio(6), "گفت‌وگو.srt")

    with browser.new_context() as empty_context:
        other_tab = Tab(empty_context, server.url)
        other_tab.drop_paths(directory)
        expect(other_tab.sentences.first).to_have_text("درود بر شما")
        expect(other_tab("#video")).to_have_js_property("duration", 6)
        other_tab.correct(0, "پس از بازگردانی")
        wait_until_copied(other_tab, directory, "بازگردانی")
        assert len(list_names(directory)) == 3
        other_tab.page.on("dialog", lambda dialog: dialog.accept())
        other_tab("#entries .delete").click()
        wait_until(lambda: not any(directory.iterdir()))


def test_a_recording_is_copied_and_a_failed_copy_is_reported(tab, directory):
    tab("#record").click()
    expect(tab.get_word(0, 1)).to_be_visible()
    tab("#stop").click()
    expect(tab("#status")).to_have_text(DONE)
    wait_until_copied(tab, directory, "سلام")
    [audio_path] = directory.glob("*/*.wav")
    assert audio_path.stat().st_size == tab.call_module(
        "state/store", "m.state.audio[m.state.openId].file.size"
    )
    shutil.rmtree(directory)
    directory.touch()
    tab.correct(0, "درود")
    expect(tab.get_notice("copies")).to_be_visible()


def test_older_transcripts_and_offline_changes_are_copied(context, server, scripted, directory):
    write_released_storage(context, server, 1)
    tab = Tab(context, server.url)
    wait_until(lambda: len(list_names(directory)) == 5)
    wait_until_copied(tab, directory, "تازه‌ی ما")
    server.stop()
    tab("#entries .delete").first.click()
    tab("#entries .summary").click()
    tab.correct(0, "بدون سرور")
    tab.wait_until_saved()
    tab.page.close()
    with run_server(scripted, port=server.port, copy_store=CopyStore(directory)):
        wait_until_copied(Tab(context, server.url), directory, "بدون سرور")
    assert list_names(directory) == ["first.fa-eg2", "first.ogg", "first.srt"]


def test_a_released_directory_is_restored_and_an_empty_browser_deletes_nothing(context, server, directory):
    shutil.copytree(RELEASED / "transcript-directory-1", directory)
    tab = Tab(context, server.url)
    tab.transcribe(make_audio(3), "CON.srt")
    wait_until(lambda: "CON-.srt" in list_names(directory))
    assert list_names(directory) == ["CON-.fa-eg2", "CON-.srt", "talk.fa-eg2", "talk.ogg", "talk.srt"]
    tab("#directory").set_input_files(directory)
    expect(tab("#entries bdi")).to_have_text(["CON.srt", "talk.ogg"])
    tab("#entries .summary").last.click()
    expect(tab.sentences.first).to_have_text("درود بر شما")
    tab.correct(0, "دوباره")
    wait_until_copied(tab, directory, "دوباره")
    assert len(list_names(directory)) == 5
