"""Dictionaries merged across partitions, as if they were read in one go."""

import numpy as np
import pandas as pd
import pyarrow as pa

from catleaf.prepare.preparer import tally
from catleaf.prepare.vocabulary import KeyIndex

Tallies = dict[str, tuple[pa.Array, np.ndarray]]
# For each key, its columns cut down to one row for each distinct combination.
Distinct = list[list[pa.Array]]


def merged_histograms(parts: list[Tallies]) -> Tallies:
    return {
        name: tally(
            pa.concat_arrays([part[name][0] for part in parts]), np.concatenate([part[name][1] for part in parts])
        )
        for name in parts[0]
    }


def merged_sums(parts: list[pd.DataFrame]) -> pd.DataFrame:
    """Add up the rows that have the same index, in order of first appearance."""
    return pd.concat(parts).groupby(level=list(range(parts[0].index.nlevels)), sort=False).sum()


def distinct(keys: list[list[pa.Array]]) -> Distinct:
    """Each key's distinct rows. One with a missing part stays, since its other parts enter the dictionaries."""
    firsts = [np.unique(KeyIndex.fit(key, missing_is_level=True, sort=False)[1], return_index=True)[1] for key in keys]
    return [[column.take(rows) for column in key] for key, rows in zip(keys, firsts, strict=True)]


def merged_distinct(parts: list[Distinct]) -> Distinct:
    return distinct(
        [[pa.concat_arrays(columns) for columns in zip(*key, strict=True)] for key in zip(*parts, strict=True)]
    )


def indexes_of(keys: Distinct, sort: bool) -> list[KeyIndex]:
    return [KeyIndex.fit(key, False, sort)[0] for key in keys]
