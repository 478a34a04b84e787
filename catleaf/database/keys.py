"""Keys as 64-bit integers, which are equal in any two tables whichever way each has stored them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from catleaf.core.threads import slices
from catleaf.prepare.distinct import encoded
from catleaf.prepare.hashing import combined, text_hashes
from catleaf.prepare.vocabulary import numbers_of
from catleaf.tables.table import as_mask
from catleaf.tables.text import is_text
from catleaf.tables.types.keys import as_keys, without_markers

NO_KEY = np.iinfo(np.int64).min
_FITTING_INTEGER = "^(0|-?[1-9][0-9]{0,17})$"


def key_codes(values: pa.Array) -> np.ndarray:
    """A whole number is its own code, also as text. Any other value has a hash, and a blank has NO_KEY."""
    if pa.types.is_dictionary(values.type):
        of_levels = [_of_texts(values.dictionary[part]) for part in slices(len(values.dictionary))]
        return np.asarray(np.concatenate([*of_levels, [NO_KEY]])[values.indices.fill_null(-1).to_numpy()])
    if not is_text(values):
        numbers = numbers_of(values)
        blank = np.isnan(numbers)
        if ((numbers == np.floor(numbers)) & (np.abs(numbers) < 1e18) | blank).all():
            with np.errstate(invalid="ignore"):
                codes = numbers.astype(np.int64)
            codes[blank] = NO_KEY
            return codes
    return key_codes(encoded(as_keys(values)))


def _of_texts(texts: pa.Array) -> np.ndarray:
    whole = pc.match_substring_regex(texts, _FITTING_INTEGER)
    codes = pc.if_else(whole, texts, None).cast(pa.int64()).fill_null(0).to_numpy()
    if whole.true_count < len(texts):
        codes = np.where(as_mask(whole), codes, text_hashes(texts).view(np.int64))
    return np.where(as_mask(without_markers(texts, keep="na").is_valid()), codes, NO_KEY)


def joined_codes(parts: Sequence[np.ndarray]) -> np.ndarray:
    """The codes of a key of several columns, which is blank if any of them is."""
    if len(parts) == 1:
        return parts[0]
    return np.where(np.any([part == NO_KEY for part in parts], axis=0), NO_KEY, combined(parts))


def numbered(codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The different codes, and each one's place among them, which is -1 for a blank."""
    coded = pa.array(codes, mask=codes == NO_KEY).dictionary_encode()
    return coded.dictionary.to_numpy(), coded.indices.fill_null(-1).to_numpy()


@dataclass
class Index:
    """Where each of some codes stands."""

    codes: np.ndarray
    places: np.ndarray

    @classmethod
    def of(cls, codes: np.ndarray) -> "Index":
        order = np.argsort(codes, kind="stable")
        order = order[codes[order] != NO_KEY]
        return cls(codes[order], order)

    def __len__(self) -> int:
        return len(self.codes)

    @property
    def repeats(self) -> np.ndarray:
        """The positions in `places` whose code the next position has too."""
        return np.flatnonzero(self.codes[1:] == self.codes[:-1])

    def find(self, codes: np.ndarray) -> np.ndarray:
        """Each code's place, or -1."""
        if not len(self):
            return np.full(len(codes), -1)
        distinct, inverse = numbered(codes)
        at = np.minimum(np.searchsorted(self.codes, distinct), len(self) - 1)
        return np.asarray(np.append(np.where(self.codes[at] == distinct, self.places[at], -1), -1)[inverse])
