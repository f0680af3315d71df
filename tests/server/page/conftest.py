"""One browser for all the page's tests. Each test gets a fresh profile in it, and a scripted server."""

import shutil

import numpy as np
import pytest

from tests.helpers import encode_audio
from tests.server.page.scripted import ScriptedRecognizer
from tests.server.serving import run_server


@pytest.fixture(scope="package")
def browser(tmp_path_factory, sample_waveform):
    from playwright.sync_api import expect, sync_playwright

    from tests.server.page.driver import TIMEOUT_MS, launch_chromium

    if not shutil.which("chromium"):
        pytest.skip("needs Chromium")
    expect.set_options(timeout=TIMEOUT_MS)
    microphone_file = tmp_path_factory.mktemp("microphone") / "spoken.wav"
    microphone_file.write_bytes(encode_audio(np.pad(sample_waveform, 16000), rate=48000))
    with sync_playwright() as playwright:
        yield launch_chromium(playwright, f"--use-file-for-fake-audio-capture={microphone_file}")


@pytest.fixture
def scripted():
    return ScriptedRecognizer()


@pytest.fixture
def server(scripted):
    with run_server(scripted) as server:
        yield server
        scripted.unblocked.set()


@pytest.fixture
def context(browser, server):
    """Fail the test if a script throws or the page sends a request to another host."""
    from tests.server.page.driver import TIMEOUT_MS

    errors, urls = [], []
    with browser.new_context(viewport={"width": 1000, "height": 640}) as context:
        context.set_default_timeout(TIMEOUT_MS)
        context.on("weberror", lambda error: errors.append(error.error.stack or error.error.message))
        context.on("request", lambda request: urls.append(request.url))
        context.on("dialog", lambda dialog: dialog.accept())
        yield context
    assert not errors
    assert all(url.removeprefix("blob:").startswith("http://127.0.0.1:") for url in urls)


@pytest.fixture
def tab(context, server):
    from tests.server.page.driver import Tab

    return Tab(context, server.url)
