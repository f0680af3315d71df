"""Driving Debian's Firefox over WebDriver BiDi. Playwright works only with its own build of Firefox."""

import json
import shutil
import subprocess
from contextlib import contextmanager

from websockets.sync.client import connect

from tests.server.serving import wait_until

FIREFOX_PATH = shutil.which("firefox-esr") or shutil.which("firefox")
ENTER, ESCAPE = "\ue006", "\ue00c"
_PREFERENCES = {
    "browser.download.folderList": 2,  # use browser.download.dir
    "browser.download.alwaysOpenPanel": False,
    "browser.newtab.preload": False,
    "dom.ipc.processPrelaunch.enabled": False,
    "media.cubeb.force_mock_context": True,  # a sound card, for machines with none
    "media.navigator.permission.disabled": True,
    "media.navigator.streams.fake": True,
    "network.dns.disabled": True,  # so that it reaches nothing but loopback
}


@contextmanager
def open_firefox(download_directory):
    """Yield a tab in a new profile, which saves files to `download_directory`."""
    (profile := download_directory / "profile").mkdir()
    preferences = _PREFERENCES | {"browser.download.dir": str(download_directory)}
    lines = (f'user_pref("{name}", {json.dumps(value)});\n' for name, value in preferences.items())
    (profile / "user.js").write_text("".join(lines))
    command = [FIREFOX_PATH, "--headless", "--no-remote", "--remote-debugging-port=0", "--profile", profile]
    address_file = profile / "WebDriverBiDiServer.json"
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            wait_until(lambda: address_file.exists() and address_file.stat().st_size)
            port = json.loads(address_file.read_text())["ws_port"]
            with connect(f"ws://127.0.0.1:{port}/session", ping_interval=None, max_size=None) as socket:
                yield FirefoxTab(socket)
        finally:
            process.terminate()


class FirefoxTab:
    """`errors` collects what the page's scripts throw."""

    def __init__(self, socket):
        self._socket, self.errors = socket, []
        self.send("session.new", capabilities={})
        self.send("session.subscribe", events=["log.entryAdded"])
        self.context = self.send("browsingContext.create", type="tab")["context"]

    def send(self, method, **params):
        self._socket.send(json.dumps({"id": 1, "method": method, "params": params}))
        while (response := json.loads(self._socket.recv(120)))["type"] == "event":
            if response["params"]["type"] == "javascript":
                self.errors.append(response["params"]["text"])
        assert response["type"] == "success", response
        return response["result"]

    def open(self, url):
        self.send("browsingContext.navigate", context=self.context, url=url, wait="complete")

    def evaluate(self, expression):
        """Return the value of `expression`, or a reference if it is an element."""
        target = {"context": self.context}
        response = self.send("script.evaluate", expression=expression, target=target, awaitPromise=True)
        assert response["type"] == "success", response
        result = response["result"]
        return {"sharedId": result["sharedId"]} if "sharedId" in result else result.get("value")

    def wait_until(self, condition):
        wait_until(lambda: self.evaluate(f"Boolean({condition})"), poll_interval=0.1)

    def wait_for_text(self, selector, text):
        self.wait_until(f"document.querySelector('{selector}')?.textContent.includes('{text}')")

    def find_element(self, selector):
        self.wait_until(f"document.querySelector('{selector}')")
        return self.evaluate(f"document.querySelector('{selector}')")

    def choose_files(self, path):
        self.send(
            "input.setFiles", context=self.context, element=self.find_element("#file"), files=[str(path)]
        )

    def click(self, selector, click_count=1):
        origin = {"type": "element", "element": self.find_element(selector)}
        press = [{"type": "pointerDown", "button": 0}, {"type": "pointerUp", "button": 0}]
        self._perform_actions(
            "pointer", [{"type": "pointerMove", "x": 0, "y": 0, "origin": origin}, *press * click_count]
        )

    def type(self, keys):
        self._perform_actions(
            "key", [{"type": kind, "value": key} for key in keys for kind in ("keyDown", "keyUp")]
        )

    def _perform_actions(self, device, actions):
        source = {"type": device, "id": device, "actions": actions}
        self.send("input.performActions", context=self.context, actions=[source])
        self.send("input.releaseActions", context=self.context)
