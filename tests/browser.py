"""A headless Chromium, driven through its debugging pipe. It can reach files and 127.0.0.1 only."""

import json
import os
import shutil
import subprocess
import time
from contextlib import contextmanager
from itertools import count

import pytest

_FLAGS = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-sync "
_FLAGS += "--disable-component-update --remote-debugging-pipe"
_PATIENCE = 60


class Browser:
    def __init__(self, process):
        self._process, self._ids, self._unread, self._session = process, count(1), b"", {}
        target = self.call("Target.createTarget", url="about:blank")["targetId"]
        self._session = self.call("Target.attachToTarget", targetId=target, flatten=True)

    def call(self, method, **params):
        number = next(self._ids)
        self._process.stdin.write(
            json.dumps({"id": number, "method": method, "params": params, **self._session}).encode() + b"\0"
        )
        while True:
            while b"\0" not in self._unread:
                more = self._process.stdout.read(1 << 20)
                assert more, "Chromium has ended"
                self._unread += more
            text, _, self._unread = self._unread.partition(b"\0")
            if (message := json.loads(text)).get("id") == number:
                assert "error" not in message, message
                return message["result"]

    def open(self, url, width=1280, scheme="light"):
        self.call("Emulation.setDeviceMetricsOverride", width=width, height=800, deviceScaleFactor=1, mobile=False)
        self.call("Emulation.setEmulatedMedia", features=[{"name": "prefers-color-scheme", "value": scheme}])
        self.run("window.isOld = true")
        self.call("Page.navigate", url=url)
        self.until("!window.isOld && document.readyState == 'complete'")

    def run(self, script):
        found = self.call(
            "Runtime.evaluate", expression=script, returnByValue=True, awaitPromise=True, userGesture=True
        )
        assert "exceptionDetails" not in found, found
        return found["result"].get("value")

    def until(self, script):
        deadline = time.monotonic() + _PATIENCE
        while not (found := self.run(script)):
            assert time.monotonic() < deadline, f"{script} never held on: {self.text('body')}"
            time.sleep(0.05)
        return found

    def text(self, selector):
        """The words that a reader sees there."""
        return self.run(f"(at => at.checkVisibility() ? at.innerText : '')(document.querySelector({selector!r}))")

    def wait_for(self, selector, words):
        self.until(
            f"(at => at?.checkVisibility() && at.innerText.includes({words!r}))(document.querySelector({selector!r}))"
        )

    def click(self, selector):
        self.run(f"document.querySelector({selector!r}).click()")

    def type(self, selector, text):
        self.run(f"(at => [at.focus(), at.select()])(document.querySelector({selector!r}))")
        self.call("Input.insertText", text=text)

    def fits(self):
        return self.run("document.documentElement.scrollWidth <= document.documentElement.clientWidth")

    def least_contrast(self):
        """The lowest difference in brightness, of 255, between any text and what lies behind it."""
        return self.run("""{
            const brightness = (rgb) => rgb.match(/[\\d.]+/g).slice(0, 3).reduce((sum, part) => sum + part / 3, 0);
            const style = getComputedStyle, ink = (at) => at.tagName == "text" ? style(at).fill : style(at).color;
            const behind = (at) => at.tagName == "text" ? style(at.closest("svg").querySelector("rect")).fill
                : style(at).backgroundColor.startsWith("rgba") ? behind(at.parentElement) : style(at).backgroundColor;
            Math.min(...[...document.querySelectorAll("body *")]
                .filter((at) => at.checkVisibility() && at.firstChild?.nodeValue?.trim())
                .map((at) => Math.abs(brightness(ink(at)) - brightness(behind(at)))));
        }""")

    def is_dark(self):
        return self.run("getComputedStyle(document.body).backgroundColor.match(/\\d+/)[0] < 64")


@contextmanager
def chromium(folder):
    if not shutil.which("chromium") or os.name != "posix":
        pytest.skip("chromium is not on PATH")
    flags = [*_FLAGS.split(), *["--no-sandbox"] * (os.geteuid() == 0), f"--user-data-dir={folder / 'profile'}"]
    flags.append("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
    # Chromium reads its commands from descriptor 3, and answers on 4.
    command = ["sh", "-c", 'exec chromium "$@" 3<&0 4>&1 >/dev/null 2>&1 </dev/null', "sh", *flags]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as process:
        try:
            yield Browser(process)
        finally:
            process.terminate()
