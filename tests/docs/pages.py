"""The manual's pages, and running their code blocks as a reader would."""

import re
import shutil
import socket
import subprocess
import time
from contextlib import ExitStack, chdir, suppress
from dataclasses import dataclass
from pathlib import Path

import pytest

from tests.helpers import ROOT
from tests.projects import Project

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/**/*.md"))]
FENCE = re.compile(r"^```(?P<language>\w*)(?: file=(?P<file>\S+))?\n(?P<code>.*?)^```$", re.DOTALL | re.MULTILINE)


@dataclass
class Block:
    language: str
    file: str | None
    code: str


def name_of(page):
    return page.relative_to(ROOT).as_posix()


def blocks_of(name):
    return [Block(**found.groupdict()) for found in FENCE.finditer((ROOT / name).read_text())]


class Reader(Project, ExitStack):
    """Follows one page. Its shell keeps its folder from block to block, and its Python its variables."""

    def __init__(self, name, folder):
        Project.__init__(self, folder, no_proxy="localhost")
        ExitStack.__init__(self)
        self.blocks = blocks_of(name)
        self.unread = list(self.blocks)
        self.variables = {}
        self.address = None

    def follow(self, words, swap=None, fails=False):
        """Run the one block that has these words, and return what a shell printed. `swap` replaces texts in it."""
        (block,) = (block for block in self.blocks if words in block.code)
        return self._follow(block, swap or {}, fails)

    def follow_the_rest(self):
        return "".join(self._follow(block, {}, False) for block in list(self.unread))

    def _follow(self, block, swap, fails):
        self.unread = [other for other in self.unread if other is not block]
        code = block.code
        for old, new in swap.items():
            assert old in code
            code = code.replace(old, new)
        if block.file:
            (self.folder / block.file).write_text(code)
        elif block.language == "python":
            with chdir(self.folder):
                exec(code, self.variables)
        elif code.startswith("catleaf serve"):
            self._serve(code)
        else:
            assert block.language == "sh", "A block that is no command must say which file it is."
            return self._in_the_shell(code, fails)
        return ""

    def _in_the_shell(self, code, fails):
        if "curl " in code:
            if not shutil.which("curl"):
                pytest.skip("curl is not installed")
            assert self.address
            code = code.replace("localhost:8000", self.address).replace("curl ", "curl --silent --fail-with-body ")
        # `bash -e` would pass over a failure on the left of &&.
        output = self.run("bash", "-ec", f"{code.replace(' && ', '; ')}echo; pwd", fails=fails)
        if not fails:
            output, folder, _ = output.rsplit("\n", 2)
            self.folder = Path(folder)
        return output

    def _serve(self, command):
        """Start the server as in another terminal, but on a free port, and wait until it listens."""
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        arguments = [*command.split(), "--port", str(port)]
        server = self.enter_context(subprocess.Popen(arguments, cwd=self.folder, env=self.environment))
        self.callback(server.terminate)
        self.address, deadline = f"localhost:{port}", time.monotonic() + self.timeout
        while server.poll() is None and time.monotonic() < deadline:
            with suppress(ConnectionRefusedError), socket.create_connection(("127.0.0.1", port)):
                return
            time.sleep(0.2)
        pytest.fail("The server did not start.")
