"""A Playwright driver for the page."""

import shutil

import numpy as np
from playwright.sync_api import expect

from fa_eg2.audio.rates import SAMPLE_RATE
from tests.helpers import encode_audio

TIMEOUT_MS = 40_000
DONE, UNFINISHED, UNSAVED = "آماده است", "ناتمام", "ذخیره نشده"
_FLAGS = (
    "--disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update"
    " --disable-sync --use-fake-ui-for-media-stream --use-fake-device-for-media-stream"
    # The browser's own toolbars are pages too. Loading them for each profile takes longer than most tests.
    " --disable-features=WebUIOmniboxPopup,WebUIOmniboxAimPopup,WebUIOmniboxFullPopup,InitialWebUI,"
    "WebUIReloadButton,PreloadTopChromeWebUI,SpareRendererForSitePerProcess"
).split()


def launch_chromium(playwright, *flags):
    return playwright.chromium.launch(executable_path=shutil.which("chromium"), args=[*_FLAGS, *flags])


def make_audio(seconds=15, *arguments, pitch=0.1, **options):
    """Encode a tone. The scripted recognizer emits one sentence per three seconds of it."""
    return encode_audio(0.1 * np.sin(pitch * np.arange(seconds * SAMPLE_RATE)), *arguments, **options)


class Tab:
    """A browser tab with the page open. Call it with a selector for a locator."""

    def __init__(self, context, url):
        self.page = context.new_page()
        self.page.goto(url)
        self.press, self.evaluate = self.page.keyboard.press, self.page.evaluate
        self.sentences = self(".words")

    def __call__(self, selector, **options):
        return self.page.locator(selector, **options)

    def choose_files(self, files, input_selector="#file"):
        """`files` maps names to their bytes."""
        self(input_selector).set_input_files(
            [{"name": name, "mimeType": "", "buffer": data} for name, data in files.items()]
        )

    def drop_paths(self, *paths):
        """Dispatch a native drop, so that a directory arrives as a directory entry."""
        session = self.page.context.new_cdp_session(self.page)
        data = {"items": [], "files": [str(path) for path in paths], "dragOperationsMask": 1}
        for event_type in ("dragEnter", "dragOver", "drop"):
            session.send("Input.dispatchDragEvent", {"type": event_type, "x": 300, "y": 300, "data": data})

    def transcribe(self, data=None, name="talk.wav", expected_status=DONE):
        self.choose_files({name: make_audio() if data is None else data})
        expect(self("#name")).to_have_text(name)
        expect(self("#status")).to_have_text(expected_status)

    def get_word(self, index, position):
        return self.sentences.nth(index).locator("span").nth(position)

    def type_in_editor(self, index, text):
        """Open a sentence and replace its text, leaving the field open."""
        self.get_word(index, 0).dblclick()
        self("#editor textarea").fill(text)

    def correct(self, index, text):
        self.type_in_editor(index, text)
        self.press("Enter")

    def click_to_download(self, selector):
        """Click `selector`, and return the download that starts."""
        with self.page.expect_download() as download_info:
            self(selector).click()
        return download_info.value

    def download(self, format_name):
        self("#download").click()
        content = self.click_to_download(f"[data-format={format_name}]").path().read_bytes()
        self.evaluate("downloads.close()")
        return content if format_name == "docx" else content.decode()

    def get_notice(self, slot):
        return self(f"[data-notice={slot}]")

    def call_module(self, module, expression, argument=None):
        """Evaluate an expression in which `m` is one of the page's modules, and `x` the argument."""
        return self.evaluate(
            f"async x => {{ const m = await import('./static/{module}.js'); return {expression} }}", argument
        )

    def wait_until(self, condition):
        """`wait_for_function` needs `eval`, which the page's security policy forbids."""
        sleep = "await new Promise(resolve => setTimeout(resolve, 20))"
        loop = f"while (!({condition}) && Date.now() < end) {sleep}"
        assert self.evaluate(
            f"async () => {{ const end = Date.now() + {TIMEOUT_MS}; {loop}; return !!({condition}) }}"
        )

    def limit_storage(self, quota_bytes):
        """Set the storage quota, or remove the override if `quota_bytes` is None."""
        origin = {"origin": self.evaluate("location.origin")}
        if quota_bytes is None:
            self._session.send("Storage.overrideQuotaForOrigin", origin)
        else:
            self._session = self.page.context.new_cdp_session(self.page)
            self._session.send("Storage.overrideQuotaForOrigin", origin | {"quotaSize": quota_bytes})
            self.page.reload()

    def wait_until_saved(self):
        self.wait_until("!(await import('./static/state/library.js')).hasUnsavedWork()")

    def reload(self):
        self.wait_until_saved()
        self.page.reload()
