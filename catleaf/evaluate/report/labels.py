"""Names that fit a narrow place and still tell things apart."""

from collections import Counter, defaultdict
from itertools import takewhile

_WIDTH = 22


def short_names(names: list[str]) -> dict[str, str]:
    """Shorten long names to their ends or, where those are alike, to the part in which they differ."""
    alike = defaultdict(list)
    for name in names:
        alike[_ends(name)].append(name)
    labels = {}
    for label, group in alike.items():
        # Each keeps the whole word in which they part.
        start, end = (len(_whole_words(_shared_start([name[::way] for name in group]))) for way in (1, -1))
        for name in group:
            middle = _ends(name[start : max(len(name) - end, start)].strip())
            labels[name] = label if len(group) == 1 else "…" * bool(start) + middle + "…" * bool(end)
    uses = Counter(labels.values())
    return {name: label if uses[label] == 1 else name for name, label in labels.items()}


def _ends(name: str) -> str:
    return name if len(name) <= _WIDTH else f"{name[:10]}…{name[-11:]}"


def _shared_start(names: list[str]) -> str:
    return "".join(letters[0] for letters in takewhile(lambda same: len(set(same)) == 1, zip(*names, strict=False)))


def _whole_words(text: str) -> str:
    """The text without the word that it may end within. A script without spaces loses a few letters."""
    breaks = [at + 1 for at, letter in enumerate(text) if not letter.isalnum()]
    return text[: max(*breaks, len(text) - 8, 0)]
