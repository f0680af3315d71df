"""The switch for accurate mode, and the progress of its download."""

import queue

import pytest
from playwright.sync_api import expect

from fa_eg2 import ModelError
from fa_eg2._runtime.progress import download_observer
from tests.server.page.driver import DONE
from tests.server.page.scripted import ScriptedRecognizer
from tests.server.serving import wait_until


class DownloadingRecognizer(ScriptedRecognizer):
    """Each load reports a quarter of the download, and then waits for an error or None in `outcomes`."""

    supports_accurate = True

    def __init__(self):
        super().__init__()
        self.outcomes = queue.Queue()

    def load_accurate(self):
        download_observer.get()(300_000_000, 1_200_000_000)
        if error := self.outcomes.get():
            raise error


@pytest.fixture
def scripted(monkeypatch):
    monkeypatch.setattr("fa_eg2.encoders.whisper.loading.is_prepared", lambda _: False)
    return DownloadingRecognizer()


def test_the_switch_downloads_the_model_and_applies_to_files(tab, scripted):
    tab.transcribe()
    assert scripted.options.accurate is False
    tab("#settings summary").click()
    expect(tab("#accurate-size")).to_contain_text("۱٫۳ گیگابایت")
    tab("#accurate").check()
    expect(tab("#accurate-status")).to_contain_text("۲۵٪")
    tab("#language").click()
    expect(tab("#accurate-status")).to_contain_text("25% of 1.2 GB")
    tab("#language").click()

    scripted.outcomes.put(ModelError("cannot download"))
    tab("#accurate-retry").click()
    expect(tab("#accurate-progress")).to_have_attribute("value", "0.25")
    scripted.outcomes.put(None)
    expect(tab("#accurate-download")).to_be_hidden()

    tab("#retranscribe").click()
    wait_until(lambda: scripted.options.accurate)
    expect(tab("#status")).to_have_text(DONE)
    tab.wait_until("!(await import('./static/services/queue.js')).isQueueBusy()")
    tab.reload()
    scripted.options = None
    tab.transcribe(name="next.wav")
    assert scripted.options.accurate
    assert "accurate" not in tab.call_module("state/settings", "m.buildRequestFields({ live: true })")

    # A stored setting must not make every file fail on a server without the mode.
    scripted.supports_accurate = False
    expect(tab("#accurate").locator("..")).to_have_attribute("hidden", "")
    tab.transcribe(name="last.wav")
    assert scripted.options.accurate is False
