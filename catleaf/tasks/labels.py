"""The target column: which two labels it has, and which of them is the positive one."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from catleaf.runtime.errors import CatleafError, listing, quote
from catleaf.saved.records import saved
from catleaf.tables.keys import MISSING_MARKERS, as_keys
from catleaf.tables.table import Table

UNLABELLED = -1
_YES = {
    "1",
    "true",
    "yes",
    "y",
    "t",
    "positive",
    "pos",
    "+",
    "+ve",
    "ja",
    "oui",
    "si",
    "sí",
    "sim",
    "wahr",
    "vrai",
    "evet",
}
_NO = {
    "0",
    "false",
    "no",
    "n",
    "f",
    "negative",
    "neg",
    "-",
    "none",
    "nein",
    "non",
    "não",
    "falsch",
    "faux",
    "hayır",
}
_NUMBER = re.compile(r"[+-]?\d+(\.\d+)?")
_NEGATIONS = r"(?:not|non|no|never|without|nicht|kein|keine|pas|sans|sin|sem|não|niet|geen)"


def _fold(label: str) -> str:
    """`Yes` is `yes`, `1,0` is `1`, and `>50K.` is `>50K`."""
    folded = unicodedata.normalize("NFC", label).strip().casefold()
    return re.sub(r"(?<=\d)[.,]0+$", "", folded.removesuffix(".") or folded)


@saved("labels")
@dataclass
class Labels:
    target: str
    negative: str
    positive: str
    reason: str

    @classmethod
    def of_counts(
        cls, written: Counter[str], source: str, target: str, positive: str | None, place: Callable[[str], str]
    ) -> "Labels":
        spellings, counts = _distinct(written)
        where = f"{source}: the target {quote(target)}"
        if len(spellings) > 2:
            rarest = spellings[min(counts, key=counts.__getitem__)]
            raise CatleafError(
                f"{where} has {len(spellings):,} values ({listing(spellings.values(), 5)}), but needs two. "
                f"The rarest, {quote(rarest)}, is at {place(rarest)}. "
                "Correct the others, list them under missing (--missing), or choose another column."
            )
        if len(spellings) < 2:
            held = f"only one class, {listing(spellings.values())}" if spellings else "no values"
            raise CatleafError(f"{where} has {held}. Add rows of both outcomes, or choose another column.")
        chosen, reason = _usual_positive(counts) if positive is None else (_fold(positive), "as set")
        if chosen not in spellings:
            raise CatleafError(
                f"{where} has no value {quote(positive)}. Set positive to one of {listing(spellings.values())}."
            )
        (other,) = spellings.keys() - {chosen}
        return cls(target, spellings[other], spellings[chosen], reason)

    def read(self, table: Table) -> np.ndarray:
        """1, 0 or UNLABELLED for each row."""
        name = table.find(self.target, "the target")
        encoded = _factorized(table, name)
        known = dict.fromkeys(MISSING_MARKERS, UNLABELLED) | {
            _fold(self.negative): 0,
            _fold(self.positive): 1,
        }
        for word, digit in (("false", "0"), ("true", "1")):
            if digit in known:
                known.setdefault(word, known[digit])
            elif word in known:
                known[digit] = known[word]
        outcomes = []
        for level, label in enumerate(as_keys(encoded.dictionary).to_pylist()):
            if _fold(label) not in known:
                raise CatleafError(
                    f"{table.place(encoded.indices.index(level).as_py(), name)}: {quote(label)} is neither "
                    f"{quote(self.negative)} nor {quote(self.positive)}. Correct it, or empty the cell."
                )
            outcomes.append(known[_fold(label)])
        return np.asarray(pa.array(outcomes, pa.int8()).take(encoded.indices).fill_null(UNLABELLED).to_numpy())

    def name(self, positive: np.ndarray) -> pa.Array:
        return pa.array([self.negative, self.positive]).take(positive.astype(np.int8))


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


def _distinct(written: Counter[str]) -> tuple[dict[str, str], dict[str, int]]:
    """For each label, its commonest spelling and its number of rows."""
    spellings: dict[str, str] = {}
    counts: dict[str, int] = {}
    for label, count in written.most_common():
        spellings.setdefault(_fold(label), label)
        counts[_fold(label)] = counts.get(_fold(label), 0) + count
    labels = counts.keys() - set(MISSING_MARKERS)
    if len(labels) == 1:
        # Beside a single other label, "-" and "none" are the negative one.
        labels |= counts.keys() & _NO
    return {key: spellings[key] for key in counts if key in labels}, {
        key: counts[key] for key in counts if key in labels
    }


def _usual_positive(counts: dict[str, int]) -> tuple[str, str]:
    first, second = sorted(counts)
    if _NUMBER.fullmatch(first) and _NUMBER.fullmatch(second):
        return max(counts, key=float), "the larger number"
    for one, other in ((first, second), (second, first)):
        if one in _YES or (other in _NO and other != "f"):
            return one, "it means yes" if one in _YES else "the other means no"
    for one, other in ((first, second), (second, first)):
        if _denies(other, one) and not _denies(one, other):
            return one, "the other denies it"
    return min((second, first), key=counts.__getitem__), "the rarer label"


def _denies(label: str, other: str) -> bool:
    """As "not churned", "non-fraud", "NoDefault" and "didn't buy" do. A no-show is an event of its own."""
    words, others = (" ".join(re.findall(r"[^\W_]+", text)) for text in (label, other))
    joined = re.fullmatch(_NEGATIONS + re.escape(others.replace(" ", "")), words.replace(" ", ""))
    apart = re.search(rf"\b{_NEGATIONS} \w|\wn t \w", words)
    return bool(joined or apart) and not re.fullmatch("no ?show", words)
