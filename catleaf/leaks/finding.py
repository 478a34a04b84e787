"""What a check reports."""

from dataclasses import dataclass

from catleaf.core.errors import listing
from catleaf.core.saved.records import saved


@saved("finding")
@dataclass
class Finding:
    check: str
    columns: list[str]
    message: str


def leaking(evidence: str, sources: list[str]) -> Finding:
    """Report columns that may have been recorded after the outcome, with the remedy."""
    sources = list(dict.fromkeys(sources))
    which = listing(sources)
    if len(sources) > 1:
        which = f"the {'later' if len(sources) == 2 else 'latest'} of {which}"
    remedy = f"If it is recorded after the outcome, list {which} under drop (--drop); if not, under audit.allow."
    return Finding("column", sources, f"{evidence} {remedy}")
