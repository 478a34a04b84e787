"""From a request's body to records. What JSON parsers disagree on is refused."""

import json
import re
import sys
from collections import Counter
from typing import Any

import anyio
from starlette.requests import ClientDisconnect, Request

from catleaf.core.errors import RecordError, quote
from catleaf.serve.refusal import Refusal

Record = dict[str, Any]
# Each nested field's name repeats its prefix, so a long one would turn a small body into gigabytes.
_DEEPEST, _LONGEST_PREFIX = 16, 200
_SURROGATE = re.compile(r"[\ud800-\udfff]")
_LONGEST_INTEGER = 400
_SHAPE = 'Send one record or a list of them, such as [{"name": "value"}].'
BODY_SECONDS = 60


async def read_body(request: Request, limit: int) -> bytes:
    """Read a request's body up to the limit, whether or not the sender has stated a length."""
    if request.headers.get("content-encoding", "identity") != "identity":
        raise Refusal(415, "The body is compressed. Send it with no Content-Encoding.")
    if int(request.headers.get("content-length", 0)) > limit:
        raise _too_large(limit)
    body = bytearray()
    try:
        with anyio.fail_after(BODY_SECONDS):
            async for chunk in request.stream():
                body += chunk
                if len(body) > limit:
                    raise _too_large(limit)
    except TimeoutError:
        raise Refusal(408, f"The body did not arrive within {BODY_SECONDS} seconds. Send it again.") from None
    except ClientDisconnect:
        raise Refusal(400, "The connection closed before the body had ended.") from None
    return bytes(body)


def _too_large(limit: int) -> Refusal:
    return Refusal(413, f"The body is over the limit of {limit:,} bytes. Send fewer records, or raise --max-body.")


def records_in(body: bytes) -> list[Record]:
    try:
        sent = _DECODER.decode(body.decode("utf-8-sig"))
    except UnicodeDecodeError as error:
        raise Refusal(400, f"The body is not UTF-8, at byte {error.start:,}. Encode it as UTF-8.") from None
    except json.JSONDecodeError as error:
        raise Refusal(400, f"The body is not JSON. {error}. {_SHAPE}") from None
    except RecursionError:
        raise Refusal(400, f"The body is nested too deeply. {_SHAPE}") from None
    if isinstance(sent, _Pairs) and len(sent) == 1 and isinstance(sent[0][1], list):
        raise Refusal(422, f"The list is under the key {quote(sent[0][0])}. Send the list alone.")
    records: list[Record] = []
    for index, item in enumerate(sent if isinstance(sent, list) else [sent]):
        if not isinstance(item, _Pairs):
            raise RecordError(index, None, f"it is not an object. {_SHAPE}")
        pairs = _fields(item, index, "", 1)
        records.append(dict(pairs))
        if len(records[-1]) < len(pairs):
            name = Counter(name for name, _ in pairs).most_common(1)[0][0]
            raise _bad_field(index, name, "it is given twice. Give it once.")
    return records


class _Pairs(tuple[tuple[str, Any], ...]):
    """An object as it was written. A dict would keep only the last of a repeated key."""


def _integer(digits: str) -> int | float:
    """Parse a whole number, as infinite if it is huge. Python refuses thousands of digits, and is slow on hundreds."""
    return int(digits) if len(digits) < _LONGEST_INTEGER else float(digits)


_DECODER = json.JSONDecoder(object_pairs_hook=_Pairs, parse_int=_integer)


def _fields(pairs: _Pairs, index: int, prefix: str, depth: int) -> list[tuple[str, Any]]:
    """Flatten an object. As in a JSON file, {"user": {"age": 3}} has the field user.age."""
    fields: list[tuple[str, Any]] = []
    for key, value in pairs:
        name = prefix + key
        if not _is_text(name) or (type(value) is str and not _is_text(value)):
            raise _bad_field(index, name, "it holds half of a surrogate pair, which is no character. Correct it.")
        if type(value) in (int, float) and not abs(value) <= sys.float_info.max:
            raise _bad_field(index, name, "it is NaN, infinite or too large. Send null for a missing value.")
        if type(value) is not _Pairs:
            # The model refuses a list in a field that it reads, whatever the list holds.
            fields.append((name, [] if type(value) is list else value))
        elif depth < _DEEPEST and len(name) < _LONGEST_PREFIX:
            fields += _fields(value, index, f"{name}.", depth + 1)
        else:
            raise _bad_field(index, name, "it is nested too deeply, or under too long a name. Flatten it.")
    return fields


def _is_text(text: str) -> bool:
    return text.isascii() or not _SURROGATE.search(text)


def _bad_field(index: int, name: str, problem: str) -> RecordError:
    return RecordError(index, name.encode(errors="backslashreplace").decode(), problem)
