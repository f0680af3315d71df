"""The search over all transcripts."""

from playwright.sync_api import expect

from tests.server.page.driver import Tab, make_audio
from tests.server.page.test_storage import write_released_storage


def search(tab, query):
    tab("#library-query").fill(query)
    tab.press("Enter")
    tab.wait_until("!(await import('./static/state/store.js')).state.librarySearch.isRunning")


def test_sound_and_corrected_text_are_searched_and_a_hit_plays(tab, server):
    urls = []
    tab.page.on("request", lambda request: urls.append(request.url))
    tab.transcribe(name="first.wav")
    tab.correct(2, "من هر روز یک کتاب <b>می‌نویسم</b>")
    tab.transcribe(make_audio(3), "second.wav")
    search(tab, "می‌خوانم")  # only the sound has it, and the hit shows the corrected text
    expect(tab("#hits mark")).to_contain_text(["می‌نویسم"])
    search(tab, "خوش آمدید")  # found by both sound and text
    expect(tab("#hits mark")).to_have_text(["خوش آمدید."] * 2)
    assert f"{server.url}/search" in urls and f"{server.url}/search/index" not in urls
    server.stop()
    search(tab, "مینویسم")
    expect(tab("#search-status")).to_contain_text("فقط نوشته")
    expect(tab("#hits mark")).to_contain_text(["b>می‌نویسم"])
    tab("#hits button").click()
    expect(tab("#name")).to_have_text("first.wav")
    tab.wait_until("video.played.length && video.played.start(0) > 7")
    tab("#close-library-search").click()
    expect(tab("#entries")).to_be_visible()


def test_missing_and_invalid_indexes_are_built_once(context, server, scripted):
    write_released_storage(context, server, 2)
    tab, urls = Tab(context, server.url), []
    tab.page.on("request", lambda request: urls.append(request.url))
    scripted.hang()
    tab("#library-query").fill("سلام")  # the correction has replaced this word
    tab.press("Enter")
    expect(tab("#search-status")).to_contain_text("۱ از ۱")
    scripted.unblocked.set()
    expect(tab("#hits li")).to_have_count(1)
    tab.reload()
    search(tab, "سلام")
    assert urls.count(f"{server.url}/search/index") == 1
    tab.call_module("state/library", "m.saveSearchIndex(m.listEntries()[0].id, 'AAAA')")
    search(tab, "سلام")
    expect(tab("#hits li")).to_have_count(1)
    assert urls.count(f"{server.url}/search/index") == 2
