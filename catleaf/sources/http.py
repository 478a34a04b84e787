"""One download, with time-outs, retries and a progress bar."""

import time
from typing import BinaryIO

import requests

from catleaf.runtime.console import progress
from catleaf.runtime.errors import CatleafError

ATTEMPTS = 4
TIMEOUT_SECONDS = 30.0
FIRST_WAIT_SECONDS = 1.0
_PASSING_STATUSES = {408, 425, 429, 500, 502, 503, 504}
_PASSING_ERRORS = (requests.ConnectionError, requests.Timeout, requests.exceptions.ChunkedEncodingError)


def download(url: str, file: BinaryIO) -> None:
    # requests' own messages repeat the URL, which may hold a token, so we word our own.
    for attempt in range(ATTEMPTS):
        if attempt:
            time.sleep(FIRST_WAIT_SECONDS * 2 ** (attempt - 1))
        file.seek(0)
        file.truncate()
        try:
            with requests.get(url, stream=True, timeout=TIMEOUT_SECONDS) as response:
                if response.status_code == 200:
                    _copy(response, file)
                    return
                problem = f"the server answered {response.status_code} {response.reason}"
                if response.status_code not in _PASSING_STATUSES:
                    raise CatleafError(f"{problem}. Check the URL.")
        except requests.exceptions.SSLError as error:
            raise CatleafError("the secure connection failed. Check the server's certificate.") from error
        except _PASSING_ERRORS:
            problem = "the connection failed, stalled or broke off"
        except requests.RequestException as error:
            raise CatleafError(f"the download failed ({type(error).__name__}). Check the URL.") from error
    raise CatleafError(f"{problem} ({ATTEMPTS} attempts). Try later, or put the file in input_dir.")


def _copy(response: requests.Response, file: BinaryIO) -> None:
    length = response.headers.get("Content-Length", "")
    with progress(None, "download", total=int(length) if length.isdigit() else None, unit="B", unit_scale=True) as bar:
        for chunk in response.iter_content(1 << 16):
            file.write(chunk)
            bar.update(len(chunk))
