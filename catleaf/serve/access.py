"""Where the server listens, and who may ask it."""

import errno
import hmac
import ipaddress
import os
import re
import socket
from collections.abc import Mapping
from pathlib import Path

from catleaf.core.errors import CatleafError, quote
from catleaf.serve.refusal import Refusal

TOKEN_VARIABLE = "CATLEAF_TOKEN"
_SHORTEST_TOKEN = 16
_MAKE_ONE = "`python -c 'import secrets; print(secrets.token_urlsafe())'` makes one"
_HOST = re.compile(r"(?:\[(.*)\]|([^:]*))(?::\d+)?")


def read_token(file: str | None) -> str | None:
    """Read the token from a file or the environment. The machine's other users could see it on a command line."""
    if file is None and TOKEN_VARIABLE not in os.environ:
        return None
    try:
        text = os.environ[TOKEN_VARIABLE] if file is None else Path(file).read_text("utf-8-sig", "replace")
    except OSError as error:
        raise CatleafError(f"Cannot open {file}: {error.strerror}. Give a file that holds the token.") from error
    # An empty one is a secret that failed to arrive, and must not leave the server open.
    if not re.fullmatch(rf"[!-~]{{{_SHORTEST_TOKEN},}}", text.strip()):
        raise CatleafError(
            f"The token in {file or TOKEN_VARIABLE} should be {_SHORTEST_TOKEN} or more ASCII characters, "
            f"with no spaces. {_MAKE_ONE}."
        )
    return text.strip()


def is_loopback(host: str) -> bool:
    """Whether a host is loopback by its spelling. What any other name resolves to is up to whoever owns it."""
    try:
        return host.lower() == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def listen(host: str, port: int, token: str | None) -> socket.socket:
    if token is None and not is_loopback(host):
        raise CatleafError(
            f"Other machines could reach a server on {quote(host)}, so it needs a token. "
            f"Set {TOKEN_VARIABLE} or give --token-file; {_MAKE_ONE}."
        )
    if not 0 <= port <= 65535:
        raise CatleafError(f"--port is {port}, but it should be from 1 to 65535, or 0 for any free one.")
    address = "127.0.0.1" if host.lower() == "localhost" else host
    try:
        listener = socket.create_server((address, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except (OSError, TypeError) as error:  # a name that cannot be encoded is a TypeError
        if getattr(error, "errno", None) == errno.EADDRINUSE:
            raise CatleafError(f"Port {port} of {host} is in use. Choose another with --port.") from error
        raise CatleafError(f"Cannot listen on {quote(host)}: {error}. Change --host or --port.") from error
    # asyncio sets this only on sockets that it made. Without it, each answer's body waits 40 ms behind its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def refusal_of(headers: Mapping[str, str], token: str | None) -> Refusal | None:
    """Why a request is not admitted, or None. With no token, this machine's programs are, but no other site's page."""
    if token is not None:
        scheme, _, given = headers.get("authorization", "").partition(" ")
        if scheme.lower() == "bearer" and hmac.compare_digest(given.strip().encode(), token.encode()):
            return None
        return Refusal(401, "This server needs its token. Send the header `Authorization: Bearer TOKEN`.")
    host = headers.get("host", "localhost")
    # A site can point its own name at 127.0.0.1, and its pages could then read the answers.
    if not (parts := _HOST.fullmatch(host)) or not is_loopback(parts[1] or parts[2] or ""):
        return Refusal(403, f"With no token, this server answers as localhost only, not as {quote(host)}. Set a token.")
    if headers.get("origin", f"http://{host}") != f"http://{host}":
        return Refusal(403, "This server does not answer other sites' pages. Call it from a program, or from /docs.")
    return None
