"""Finding a column's distinct values, also where they are too many for the processor's cache.

Arrow's hash table of millions of texts waits for memory at every row. The compiled loop here first reads, for a batch
of rows, all that their look-ups will need. Those reads do not depend on one another, so their waits overlap.
"""

import numpy as np
import pyarrow as pa

from catleaf.core.threads import compiled
from catleaf.tables.table import as_mask
from catleaf.tables.text import TextBytes, is_text

# On fewer rows it saves less than loading numba costs, and Arrow hashes long texts faster.
_COMPILED_FROM_ROWS, _MOST_BYTES_A_ROW = 4_000_000, 48
# If this many rows seldom repeat, the column has over a hundred thousand values.
_GLANCE, _SELDOM_REPEATING = 50_000, 0.8
_BATCH = 256
_ODD, _HALF = np.uint64(0x9E3779B97F4A7C15), np.uint64(32)


def encoded(values: pa.Array) -> pa.DictionaryArray:
    """The values as codes and a dictionary, exactly as Arrow's `dictionary_encode` gives them."""
    large = is_text(values) and len(values) >= max(_COMPILED_FROM_ROWS, values.nbytes / _MOST_BYTES_A_ROW)
    if large and len(values[:_GLANCE].unique()) > _SELDOM_REPEATING * _GLANCE:
        return in_batches(values)
    return values.dictionary_encode()


def in_batches(texts: pa.Array) -> pa.DictionaryArray:
    text, missing = TextBytes(texts), as_mask(texts.is_null())
    codes, first = np.zeros(len(texts), np.int32), np.zeros(len(texts), bool)
    table = np.zeros(len(texts) + len(texts) // 4 + 1, np.int64)
    compiled(_look_up)(text.all, text.starts, missing, table, codes, first)
    indices = pa.array(codes, mask=missing if texts.null_count else None)
    return pa.DictionaryArray.from_arrays(indices, texts.filter(first), safe=False)


def _look_up(
    data: np.ndarray, starts: np.ndarray, missing: np.ndarray, table: np.ndarray, codes: np.ndarray, first: np.ndarray
) -> int:
    """Fills `codes` and `first`. A slot holds 31 bits of a text's hash, then 32 for one more than its first row."""
    tags, slots = np.empty(_BATCH, np.int64), np.empty(_BATCH, np.int64)
    low, size, distinct, read = 2**32 - 1, np.uint64(len(table)), 0, 0
    for start in range(0, len(codes), _BATCH):
        count = min(_BATCH, len(codes) - start)
        for at in range(count):
            bits = _ODD
            for place in range(np.uint64(starts[start + at]), np.uint64(starts[start + at + 1])):
                bits = (bits ^ (bits >> _HALF) ^ np.uint64(data[place])) * _ODD
            bits = (bits ^ (bits >> _HALF)) * _ODD
            tags[at], slots[at] = (np.int64(bits) & (low >> 1)) << 32, ((bits >> _HALF) * size) >> _HALF
        for at in range(count if len(data) else 0):
            known = max((table[slots[at]] & low) - 1, 0)
            read += codes[known] + data[min(starts[known], len(data) - 1)]
        for at in range(count):
            row, slot = start + at, slots[at]
            length, same = starts[row + 1] - starts[row], missing[row]
            while not same and table[slot]:
                known = (table[slot] & low) - 1
                same = table[slot] & ~low == tags[at] and starts[known + 1] - starts[known] == length
                for place in range(length if same else 0):
                    same &= data[starts[known] + place] == data[starts[row] + place]
                if same:
                    codes[row] = codes[known]
                slot = slot + 1 if slot + 1 < len(table) else 0
            if not same:
                table[slot], codes[row], first[row] = tags[at] | (row + 1), distinct, True
                distinct += 1
    # Or the compiler would drop the reads.
    return read
