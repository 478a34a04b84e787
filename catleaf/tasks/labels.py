"""The target column's labels and, where it has two, which of them is the positive one."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace
from difflib import SequenceMatcher
from typing import Self

import numpy as np
import pyarrow as pa

from catleaf.core.errors import CatleafError, listing, plural, quote, warn
from catleaf.core.saved.records import saved
from catleaf.tables.table import Table
from catleaf.tables.types.keys import MISSING_MARKERS, as_keys

UNLABELLED = -1
_YES = {"1", "true", "yes", "y", "t", "positive", "pos", "+", "+ve"}
_YES |= {"ja", "oui", "si", "sí", "sim", "wahr", "vrai", "evet"}
_NO = {"0", "false", "no", "n", "f", "negative", "neg", "-", "none"}
_NO |= {"nein", "non", "não", "falsch", "faux", "hayır"}
_COMMON_SHARE = 0.25
_PLUSES = re.compile(r"[+＋±]+|1\+|\+/?-")
NUMBER = re.compile(r"[+-]?\d+(\.\d+)?")
_NEGATIONS = r"(?:not|non|no|never|without|nicht|kein|keine|pas|sans|sin|sem|não|niet|geen)"


def fold(label: str) -> str:
    """Normalise a label's spelling: `Yes` is `yes`, `1,0` is `1`, and `>50K.` is `>50K`."""
    folded = unicodedata.normalize("NFC", label).strip().casefold()
    return re.sub(r"(?<=\d)[.,]0+$", "", folded.removesuffix(".") or folded)


@dataclass
class LabelCounts:
    """A target column's labels, folded and the commonest first, with each one's usual spelling and its rows."""

    target: str
    where: str
    spellings: dict[str, str]
    counts: dict[str, int]
    # Finds a row that has this spelling.
    place: Callable[[str], str]
    written: Counter[str]

    @classmethod
    def of(
        cls, written: Counter[str], source: str, target: str, place: Callable[[str], str], task: str | None
    ) -> "LabelCounts":
        spellings: dict[str, str] = {}
        counts = Counter[str]()
        for label, count in written.most_common():
            spellings.setdefault(fold(label), label)
            counts[fold(label)] += count
        labels = counts.keys() - set(MISSING_MARKERS)
        labels |= _markers_that_are_labels(labels, counts, spellings, task)
        kept = {label: count for label, count in counts.most_common() if label in labels}
        where = f"{source}: the target {quote(target)}"
        return cls(target, where, {label: spellings[label] for label in kept}, kept, place, written)

    def not_two(self, remedy: str) -> CatleafError:
        names = list(self.spellings.values())
        return CatleafError(
            f"{self.where} has {len(names):,} values ({listing(names, 12)}), but needs two. "
            f"The rarest, {quote(names[-1])}, is at {self.place(names[-1])}. "
            f"Correct the others, list them under missing (--missing), or {remedy}."
        )


def _markers_that_are_labels(
    labels: set[str], counts: Counter[str], spellings: dict[str, str], task: str | None
) -> set[str]:
    # On a scale such as + and ++, or 1+ and 2+, a dash is a grade.
    graded = any(map(_PLUSES.fullmatch, labels))
    dashes = counts.keys() & {"-", "--", "–", "—"} if graded and task != "regression" else set()
    if len(labels) == 1:
        # Beside a single other label, "-" and "none" are the negative one.
        return counts.keys() & _NO | dashes
    if task == "regression" or all(NUMBER.fullmatch(label) or answers_yes_or_no(label) for label in labels):
        return dashes
    several = len(labels) > 2 or task == "multiclass"
    # Beside mild and severe, "none" is a class if it is too common for a gap.
    none = several or (task is None and counts["none"] >= _COMMON_SHARE * counts.total())
    # Beside EU and APAC, NA is North America.
    codes = all(spellings[label].isupper() for label in labels) and any(len(label) == 2 for label in labels)
    na = several and codes and spellings.get("na") == "NA"
    return dashes | {marker for marker, is_label in (("none", none), ("na", na)) if is_label and marker in counts}


@saved("labels")
@dataclass
class Labels:
    target: str
    negative: str
    positive: str
    reason: str
    # Where one of several classes stands against the rest: the rest.
    others: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, found: LabelCounts, positive: str | None) -> "Labels":
        spellings = found.spellings
        chosen, reason = _usual_positive(found.counts) if positive is None else (fold(positive), "as set")
        if chosen not in spellings:
            raise CatleafError(
                f"{found.where} has no value {quote(positive)}. Set positive to one of {listing(spellings.values())}."
            )
        others = [name for label, name in spellings.items() if label != chosen]
        if len(others) == 1:
            return cls(found.target, others[0], spellings[chosen], reason)
        reason = f"as set, against {len(others):,} other classes"
        return cls(found.target, f"not {spellings[chosen]}", spellings[chosen], reason, others)

    @property
    def names(self) -> list[str]:
        return [self.negative, self.positive]

    def read(self, table: Table) -> np.ndarray:
        """1, 0 or UNLABELLED for each row."""
        known = {fold(name): 0 for name in (self.negative, *self.others)} | {fold(self.positive): 1}
        for word, digit in (("false", "0"), ("true", "1")):
            if digit in known:
                known.setdefault(word, known[digit])
            elif word in known:
                known[digit] = known[word]
        return outcomes_of(table, self.target, known, self._unknown, np.int8)

    def _unknown(self, label: str, place: str) -> int:
        if not self.others:
            raise CatleafError(
                f"{place}: {quote(label)} is neither {quote(self.negative)} nor {quote(self.positive)}. "
                "Correct it, or empty the cell."
            )
        warn(f"{place}: {quote(label)} is a class that training did not have. It counts as {quote(self.negative)}.")
        return 0

    def name(self, positive: np.ndarray) -> np.ndarray:
        return np.array(self.names, object).take(positive.astype(np.int8))

    def renamed(self, target: str) -> Self:
        return replace(self, target=target)

    def describe(self, mean: float, rows: int) -> str:
        share = f"in {mean:.1%} of {plural(rows, 'row')}"
        return f"target {quote(self.target)}: {quote(self.positive)} is positive ({self.reason}), {share}"


def is_labelled(y: np.ndarray) -> np.ndarray:
    return np.asarray(~np.isnan(y) if y.dtype.kind == "f" else y != UNLABELLED)


def answers_yes_or_no(label: str) -> bool:
    return label in _YES or label in _NO


def yes_and_no(labels: Collection[str]) -> list[str]:
    """The first that means yes and the first that means no, if there are both."""
    pair = [next((label for label in labels if label in words), None) for words in (_YES, _NO)]
    return list(filter(None, pair)) if all(pair) else []


def is_misspelt(label: str, usual: str) -> bool:
    """Whether a label is a slip for another, as "chrun" and "churn!" are, and "type C", "class3" and "AA+" are not."""
    if len(letters := re.sub(r"[\W_]", "", label)) > 3 and letters == re.sub(r"[\W_]", "", usual):
        return not any(re.search(r"\d|[+#-]$", text) for text in (label, usual))
    words = [
        " ".join(sorted(set(text.split()) - set(other.split()))) for text, other in ((label, usual), (usual, label))
    ]
    return (
        all(word.isalpha() and len(word) > 2 for word in words)
        and SequenceMatcher(None, words[0], words[1]).ratio() >= 0.75
    )


def outcomes_of(
    table: Table, target: str, known: dict[str, int], unknown: Callable[[str, str], int], dtype: type
) -> np.ndarray:
    """Read each row's outcome. `known` has that of each folded label, and `unknown` gets any other, with its place."""
    name = table.find(target, "the target")
    encoded, known = _factorized(table, name), dict.fromkeys(MISSING_MARKERS, UNLABELLED) | known
    outcomes = [
        known[fold(label)]
        if fold(label) in known
        else unknown(label, table.place(encoded.indices.index(level).as_py(), name))
        for level, label in enumerate(as_keys(encoded.dictionary).to_pylist())
    ]
    return np.asarray(pa.array(np.array(outcomes, dtype)).take(encoded.indices).fill_null(UNLABELLED).to_numpy())


def _factorized(table: Table, target: str) -> pa.DictionaryArray:
    cells = table.column(target)
    if pa.types.is_nested(cells.type):
        raise CatleafError(
            f"{table.origin.name}: the target {quote(target)} holds {cells.type}. Choose another column."
        )
    return cells.dictionary_encode()


def place_of_label(table: Table, target: str, label: str) -> str:
    return table.origin.locate(int(table.records[as_keys(table.column(target)).index(label).as_py()]))


def label_counts(table: Table, target: str) -> Counter[str]:
    encoded, written = _factorized(table, target), Counter[str]()
    counts = np.bincount(encoded.indices.drop_null().to_numpy()).tolist()
    for label, count in zip(as_keys(encoded.dictionary).to_pylist(), counts, strict=True):
        written[label] += count
    return written


def _usual_positive(counts: dict[str, int]) -> tuple[str, str]:
    first, second = sorted(counts)
    if NUMBER.fullmatch(first) and NUMBER.fullmatch(second):
        return max(counts, key=float), "the larger number"
    for label, other in ((first, second), (second, first)):
        if label in _YES or (other in _NO and other != "f"):
            return label, "it means yes" if label in _YES else "the other means no"
    for label, other in ((first, second), (second, first)):
        if _denies(other, label) and not _denies(label, other):
            return label, "the other denies it"
    return min((second, first), key=counts.__getitem__), "the rarer label"


def _denies(label: str, other: str) -> bool:
    """Whether a label negates another, as "non-fraud" and "didn't buy" do. A no-show is an event of its own."""
    words, others = (" ".join(re.findall(r"[^\W_]+", text)) for text in (label, other))
    joined = re.fullmatch(_NEGATIONS + re.escape(others.replace(" ", "")), words.replace(" ", ""))
    apart = re.search(rf"\b{_NEGATIONS} \w|\wn t \w", words)
    return bool(joined or apart) and not re.fullmatch("no ?show", words)
