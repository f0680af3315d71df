"""Browser storage: reloads, other tabs, an exceeded quota, and data stored by released versions."""

import json

from playwright.sync_api import expect

from tests.helpers import ROOT
from tests.server.page.driver import UNSAVED, Tab, make_audio
from tests.server.page.scripted import get_sentence_texts

RELEASED = ROOT / "tests/fixtures/released"

_WRITE_DATABASE = """async ([version, {localStorage: settings, ...stores}]) => {
    Object.assign(localStorage, settings);
    const request = indexedDB.open("fa-eg2", version);
    request.onupgradeneeded = () => {
        for (const [name, records] of Object.entries(stores)) {
            const store = request.result.createObjectStore(name);
            const file = ({base64, name}) => new File([Uint8Array.fromBase64(base64)], name);
            for (const [key, value] of records) store.put(value.base64 ? file(value) : value, key);
        }
    };
    await new Promise((resolve) => (request.onsuccess = resolve));
    window.released = request.result;
}"""


def write_released_storage(context, server, version):
    stored = json.loads((RELEASED / f"page-storage-{version}.json").read_text(encoding="utf-8"))
    old_tab = Tab(context, f"{server.url}/health")
    old_tab.evaluate(_WRITE_DATABASE, [version, stored])
    old_tab.page.close()


def test_two_tabs_stay_synchronized_during_and_after_a_job(tab, context, server, scripted):
    scripted.hang(after=12)
    tab.choose_files({"talk.wav": make_audio(30)})
    expect(tab.sentences).to_have_count(3)
    tab.wait_until_saved()
    other_tab = Tab(context, server.url)
    expect(other_tab("#status")).to_contain_text("در زبانهٔ دیگر")
    other_tab.correct(1, "از زبانهٔ دوم")
    tab.type_in_editor(0, "هنوز در حال نوشتن")
    scripted.unblocked.set()
    expect(other_tab.sentences).to_have_count(10)
    other_tab.correct(0, "دومی دیرتر نوشت")
    expect(tab("#editor textarea")).to_have_value("دومی دیرتر نوشت")
    tab.press("Escape")  # the other tab's later edit is not reverted
    for each_tab in (tab, other_tab):
        each_tab.reload()
        expect(each_tab("#status")).to_have_text("اصلاح‌شده")
        assert each_tab.download("text").splitlines() == [
            "دومی دیرتر نوشت",
            "از زبانهٔ دوم",
            *get_sentence_texts(10)[2:],
        ]


def test_deleting_in_a_second_tab_cancels_the_job(tab, context, server, scripted):
    scripted.hang(after=12)
    tab.choose_files({"talk.wav": make_audio(30)})
    other_tab = Tab(context, server.url)
    other_tab("#entries .delete").click()
    expect(tab("#welcome")).to_be_visible()
    expect(tab("#activity")).to_be_hidden()
    scripted.unblocked.set()
    server.wait_for_load(uploads=0)
    tab.wait_until_saved()
    assert tab.call_module("state/storage", "m.readEntries()") == []


def test_reload_reopens_the_edited_transcript(tab):
    tab.transcribe()
    tab("#retranscribe").click()
    expect(tab("#entries bdi")).to_have_text(["talk.wav (2)", "talk.wav"])
    tab("#entries .summary").last.click()
    expect(tab("#name")).to_have_text("talk.wav")
    tab.type_in_editor(0, "نسخهٔ قدیمی")
    tab.reload()
    expect(tab.sentences.first).to_have_text("نسخهٔ قدیمی")
    expect(tab("#entries small").last).to_contain_text("اصلاح‌شده")


def test_exceeded_quota_is_reported_and_writes_are_retried(tab):
    tab.limit_storage(1)
    tab.transcribe(expected_status=UNSAVED)
    expect(tab.get_notice("storage")).to_be_visible()
    tab.correct(0, "ذخیره نشده")
    tab.transcribe(name="second.wav", expected_status=UNSAVED)
    tab("#entries .summary").last.click()
    expect(tab.sentences.first).to_have_text("ذخیره نشده")
    assert tab.download("text").startswith("ذخیره نشده")
    tab.limit_storage(None)
    expect(tab.get_notice("storage")).to_be_hidden()
    tab.reload()
    expect(tab("#entries li")).to_have_count(2)
    assert tab.download("text").splitlines() == ["ذخیره نشده", *get_sentence_texts(5)[1:]]


def test_persistent_storage_is_requested_from_the_first_transcript_on(context, server):
    context.add_init_script(
        "window.requestCount = 0;"
        "if (navigator.storage) navigator.storage.persist = async () => ++requestCount"
    )
    tab = Tab(context, server.url)
    assert tab.evaluate("requestCount") == 0
    tab.transcribe()
    assert tab.evaluate("requestCount") == 1
    tab.reload()
    tab.wait_until("requestCount === 1")


def test_storage_version_1_is_migrated(context, server):
    stored = json.loads((RELEASED / "page-storage-1.json").read_text(encoding="utf-8"))
    (transcript, _), first_line = stored["lines"][0]
    stored["lines"].append([[transcript, 7], {"words": first_line["words"]}])  # a duplicate from two tabs
    old_tab = Tab(context, f"{server.url}/health")
    old_tab.evaluate(_WRITE_DATABASE, [1, stored])
    tab = Tab(context, server.url)
    expect(tab.get_notice("storage")).to_contain_text("Close this page's other tabs")
    old_tab.evaluate("released.close()")
    expect(tab("#entries bdi")).to_have_text(["second.wav", "first.ogg"])
    expect(tab.get_notice("storage")).to_be_hidden()
    expect(tab("#hotwords")).to_have_value("مهرآباد")
    expect(tab("#digits")).to_be_checked()
    expect(tab("#attach")).to_be_visible()
    tab("#entries .summary").last.click()
    expect(tab("#status")).to_have_text("Corrected")
    tab.wait_until("Math.round(video.duration) === 9")
    tab.correct(2, "پس از ارتقا")
    tab.reload()
    expect(tab.sentences).to_have_count(3)
    assert tab.download("text").splitlines() == ["سلام، به برنامه‌ی تازه‌ی ما خوش آمدید.", "پس از ارتقا"]
    assert "00:00:06,500 -->" in tab.download("srt")


def test_storage_version_2_is_opened_and_can_be_split(context, server):
    write_released_storage(context, server, 2)
    tab = Tab(context, server.url)
    expect(tab.sentences).to_have_text(["درود بر شما", *get_sentence_texts(3)[1:]])
    expect(tab(".speaker")).to_have_text(["سارا", "گوینده ۲"])
    tab.wait_until("Math.round(video.duration) === 9")
    tab.get_word(1, 1).dblclick()
    tab.press("Shift+Enter")
    tab.reload()
    expect(tab.sentences).to_have_count(4)
    expect(tab(".low-confidence")).to_have_count(0)  # the stored confirmation stays with its word


def test_storage_version_3_is_opened(context, server):
    write_released_storage(context, server, 3)
    tab = Tab(context, server.url)
    expect(tab.sentences).to_have_text(["درود بر شما", "امروز درباره‌ی", "کتاب حرف می‌زنیم."])
    tab.wait_until("Math.round(video.duration) === 6")
    tab("#library-query").fill("سلام")  # only the stored search index has this word
    tab.press("Enter")
    expect(tab("#hits mark")).to_contain_text(["درود"])


def test_a_released_backup_is_restored(tab):
    tab("#file").set_input_files(RELEASED / "page-backup-1.zip")
    expect(tab.sentences).to_have_text(["درود بر شما", get_sentence_texts(2)[1]])
    expect(tab(".speaker")).to_have_text(["سارا"])
    tab.wait_until("Math.round(video.duration) === 6")
