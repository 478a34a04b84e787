"""One download, with time-outs, retries and a progress bar."""

import gzip
import zlib
from typing import Any, BinaryIO

import requests
from urllib3 import BaseHTTPResponse, Retry
from urllib3.exceptions import DecodeError, HTTPError, InvalidHeader, MaxRetryError

from catleaf.core.console import progress, tell
from catleaf.core.errors import CatleafError, quote, warn

ATTEMPTS = 4
TIMEOUT_SECONDS = 30.0
FIRST_WAIT_SECONDS = 1.0
LONGEST_WAIT_SECONDS = 120
_PASSING_STATUSES = {408, 425, 429, 500, 502, 503, 504}
_PASSING_ERRORS = (requests.ConnectionError, requests.Timeout, HTTPError, EOFError)


def download(url: str, file: BinaryIO, has_checksum: bool = False) -> None:
    # Mounted on a session, Retry would stop at the headers and never see a body that breaks off.
    retry = Retry(total=ATTEMPTS - 1, backoff_factor=FIRST_WAIT_SECONDS)
    while failure := _attempt(url, file, has_checksum):
        problem, answer = failure
        try:
            retry = retry.increment()
        except MaxRetryError:
            raise CatleafError(f"{problem} ({ATTEMPTS} attempts). Try later, or put the file in input_dir.") from None
        _wait(retry, answer, problem)


def _attempt(url: str, file: BinaryIO, has_checksum: bool) -> tuple[str, BaseHTTPResponse | None] | None:
    """What went wrong and the server's answer, if another try may help."""
    file.seek(0)
    file.truncate()
    # The libraries' own messages repeat the URL, which may hold a token, so we word our own.
    try:
        with requests.get(url, stream=True, timeout=TIMEOUT_SECONDS, headers={"Accept-Encoding": "gzip"}) as response:
            if response.status_code == 200:
                _copy(response, file)
                if not has_checksum and not _shows_its_end(response):
                    warn("The server did not say how long the file is, so it may be cut short. Set its sha256.")
                return None
            problem = f"the server answered {response.status_code} {response.reason}"
            if response.status_code not in _PASSING_STATUSES:
                raise CatleafError(f"{problem}. Check the URL.")
            return problem, response.raw
    except requests.exceptions.SSLError as error:
        raise CatleafError("the secure connection failed. Check the server's certificate.") from error
    except (DecodeError, gzip.BadGzipFile, zlib.error):
        return "the content is not packed as the server says", None
    except _PASSING_ERRORS:
        return "the connection failed, stalled or broke off", None
    except requests.RequestException as error:
        raise CatleafError(f"the download failed ({type(error).__name__}). Check the URL.") from error


def _shows_its_end(response: requests.Response) -> bool:
    headers = response.headers
    return "Content-Length" in headers or response.raw.chunked or "gzip" in headers.get("Content-Encoding", "")


def _wait(retry: Retry, answer: BaseHTTPResponse | None, problem: str) -> None:
    try:
        asked = retry.get_retry_after(answer) if answer is not None else None
    except InvalidHeader:
        asked = None
    if asked and asked > LONGEST_WAIT_SECONDS:
        raise CatleafError(f"{problem}, and asks for a wait of {asked:,.0f} s. Try then, or put the file in input_dir.")
    tell("%s; trying again%s", problem, f" in {asked:.0f} s, as it asks" if asked else "")
    retry.sleep(answer if asked else None)


def _copy(response: requests.Response, file: BinaryIO) -> None:
    encoding = response.headers.get("Content-Encoding", "").lower()
    body: Any = response.raw
    if encoding in ("gzip", "x-gzip"):
        # Unlike urllib3, gzip notices a stream that ends early.
        body = gzip.GzipFile(fileobj=body)
    elif encoding in body.CONTENT_DECODERS:
        body.decode_content = True
    # Some servers put the character set here, which packs nothing.
    elif encoding not in ("", "identity", "none", "binary", "utf-8", "utf8"):
        raise CatleafError(f"the server packed the file as {quote(encoding)} unasked. Put the file in input_dir.")
    length = response.headers.get("Content-Length", "")
    with progress(None, "download", total=int(length) if length.isdigit() else None, unit="B", unit_scale=True) as bar:
        while chunk := body.read(1 << 16):
            file.write(chunk)
            bar.update(response.raw.tell() - bar.n)
