"""A PostgreSQL server of our own: in a temporary folder, on a free port of loopback, with a password made for it."""

import os
import secrets
import shutil
import socket
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

OLDEST = 14
_HOST = "127.0.0.1"
_PROGRAMS = ("initdb", "pg_ctl", "postgres", "psql")
# The user and group "nobody".
_NOBODY = 65534


class PostgresError(Exception):
    """One of PostgreSQL's programs failed. The message is what it wrote."""


def programs() -> Path | None:
    """The folder of the server's programs, which Debian keeps off the PATH."""
    on_path = [Path(found).resolve().parent] if (found := shutil.which("initdb")) else []
    folders = on_path + sorted(Path("/usr/lib/postgresql").glob("[1-9][0-9]/bin"), reverse=True)
    return next((folder for folder in folders if all(shutil.which(name, path=folder) for name in _PROGRAMS)), None)


def _free_port() -> int:
    with socket.create_server((_HOST, 0)) as listener:
        return int(listener.getsockname()[1])


@dataclass
class Server:
    programs: Path
    folder: Path
    port: int = field(default_factory=_free_port)
    password: str = field(default_factory=secrets.token_hex, repr=False)

    def run(self, program: str, *arguments: str, given: str = "") -> str:
        # PostgreSQL refuses to run as root.
        user: dict[str, Any] = {"user": _NOBODY, "group": _NOBODY, "extra_groups": []} if os.geteuid() == 0 else {}
        # Variables such as PGSERVICE and PGHOSTADDR would lead to the user's own databases.
        variables = {name: value for name, value in os.environ.items() if not name.startswith("PG")}
        variables |= {"PGHOST": _HOST, "PGPORT": str(self.port), "PGUSER": "catleaf", "PGPASSWORD": self.password}
        variables |= {"PGDATABASE": "postgres", "PGCLIENTENCODING": "UTF8", "PGDATA": "data", "LC_ALL": "C"}
        command = [str(self.programs / program), *arguments]
        try:
            done = subprocess.run(
                command, input=given.encode(), capture_output=True, cwd=self.folder, env=variables, **user
            )
        except OSError as error:
            raise PostgresError(f"{command[0]}: {error.strerror}") from error
        if done.returncode:
            raise PostgresError(" ".join(done.stderr.decode(errors="replace").split())[:500])
        return done.stdout.decode()

    def query(self, sql: str) -> str:
        """Run a script in one session, and return its rows with no header."""
        return self.run("psql", "-XqAtw", "-v", "ON_ERROR_STOP=1", "-v", "VERBOSITY=terse", given=sql)


@contextmanager
def private_server(programs: Path) -> Iterator[Server]:
    with tempfile.TemporaryDirectory(prefix="catleaf-") as name:
        server = Server(programs, Path(name))
        (password := server.folder / "password").write_text(server.password)
        for path in (server.folder, password) if os.geteuid() == 0 else ():
            os.chown(path, _NOBODY, _NOBODY)
        server.run(
            "initdb",
            *["-U", "catleaf", "-A", "scram-sha-256", "--pwfile", "password", "-E", "UTF8", "--no-locale", "--no-sync"],
        )
        with (server.folder / "data/postgresql.conf").open("a") as settings:
            settings.write(f"listen_addresses = '{_HOST}'\nunix_socket_directories = ''\nfsync = off\n")
        try:
            server.run("pg_ctl", "start", "-l", "log")
            if (version := int(server.query("SHOW server_version_num")) // 10_000) < OLDEST:
                raise PostgresError(f"it is version {version}, and the export needs {OLDEST} or later")
            yield server
        finally:
            if (server.folder / "data/postmaster.pid").exists():
                server.run("pg_ctl", "stop", "-m", "immediate")
