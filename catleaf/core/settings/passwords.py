"""Keeping a database's password out of messages and files."""

import re
from collections.abc import Iterator, Mapping
from typing import Any
from urllib.parse import unquote

from catleaf.core.errors import CatleafError

_HOST = r"(?:\[[^\]@]*\]|[^:/?@,]*)(?::\d*)?"
# People paste passwords with @, / and ? in them, so a password runs until what follows is a well-formed address.
_URL = re.compile(
    rf"(?P<scheme>[\w+:]+://)(?:(?P<user>[^:/?]*)(?::(?P<password>(?:(?![?&]password=).)*?))?@)??"
    rf"(?P<address>{_HOST}(?:,{_HOST})*(?:/[^?@]*)?)(?:\?(?P<query>(?:[\w%]+=.*)?))?",
    re.DOTALL,
)
_SECRET = re.compile("password|secret", re.IGNORECASE)
# What precedes a password in a malformed URL, in one that was taken for a path, and in libpq's `host=... password=...`.
_UNSAFE = re.compile(r"\w\w://?(?=.*(:.*@|password|secret))|password *=", re.IGNORECASE | re.DOTALL)
HIDDEN = "…"


def is_http(place: str) -> bool:
    return place.lower().startswith(("http://", "https://"))


def is_postgres(place: str) -> bool:
    """Whether this is a PostgreSQL URL, which may name a driver as SQLAlchemy's do."""
    return bool(re.match(r"postgres(ql)?(\+\w+)?://", place, re.IGNORECASE))


def split_secrets(place: str) -> tuple[str, dict[str, str]]:
    """The place without its secrets, and those by the names of their parameters.

    Where a secret cannot be told from what surrounds it, the place is cut short and ends in `HIDDEN`.
    """
    if not (url := _URL.fullmatch(place)):
        unsafe = _UNSAFE.search(place)
        return place[: unsafe.end()] + HIDDEN if unsafe else place, {}
    secrets = {"password": unquote(url["password"])} if url["password"] else {}
    kept = []
    for pair in re.split(r"&(?=[\w%]+=)", url["query"]) if url["query"] else ():
        name, _, value = map(unquote, pair.partition("="))
        if _SECRET.search(name):
            secrets[name.lower()] = value
        else:
            kept.append(pair)
    user = f"{url['user'].replace('@', '%40')}@" if url["user"] else ""
    return f"{url['scheme']}{user}{url['address']}{'?' * bool(kept)}{'&'.join(kept)}", secrets


def without_password(place: str) -> str:
    """The place as it may be shown or saved. A path stays as it is."""
    return split_secrets(place)[0]


def refuse_passwords(sections: Mapping[str, Any], file: str) -> None:
    """Refuse a database's password in the parameters' file. This precedes other checks, which quote a bad value."""
    for name in ("related", "tables"):
        for where, text in _texts(sections.get(name), name):
            shown, secrets = split_secrets(text)
            if not is_http(text) and (secrets or (shown != text and shown.endswith(HIDDEN))):
                raise CatleafError(
                    f"{file}: {where} holds a password, which would reach git and dvc.lock. Write "
                    "postgresql://USER@HOST:PORT/DATABASE, and give the password in PGPASSWORD or ~/.pgpass."
                )


def _texts(value: Any, where: str) -> Iterator[tuple[str, str]]:
    if isinstance(value, dict):
        for key, item in value.items():
            yield where, str(key)
            yield from _texts(item, f"{where}.{key}")
    elif isinstance(value, list):
        for item in value:
            yield from _texts(item, where)
    else:
        yield where, str(value)
