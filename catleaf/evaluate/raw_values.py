"""The user's own values, recovered from prepared rows, which are all that the later stages have."""

import numpy as np
import pyarrow as pa

from catleaf.model.preparation import Preparation
from catleaf.prepare.preparer import Preparer
from catleaf.prepare.rows import Rows
from catleaf.tables.types.schema import Columns

DAY = 86400


def raw_columns(preparer: Preparer, rows: Rows) -> Columns:
    """Each column, derived ones too, that is a feature by itself. Unseen values are missing; dates lose minutes."""
    columns: Columns = {}
    made = list(zip(preparer.makers, rows.columns, strict=True))
    hours = {maker.column: values for maker, values in made if maker.date_part == "hour"}
    for maker, values in made:
        if maker.vocabulary is not None:
            known = (values >= 0) & (values < len(maker.vocabulary))
            columns[maker.column] = maker.vocabulary.levels.take(pa.array(values, mask=~known))
        elif maker.date_part == "days since 1970":
            seconds = np.nan_to_num(DAY * values + 3600 * hours.get(maker.column, 0)).astype(np.int64)
            columns[maker.column] = pa.array(seconds, pa.timestamp("s"), mask=np.isnan(values))
        elif maker.feature.name == maker.column:
            columns[maker.column] = pa.array(values, from_pandas=True)
    return columns


def related_columns(preparation: Preparation, rows: Rows) -> Columns:
    """Each feature from the events of related tables."""
    if preparation.related is None or rows.history is None:
        return {}
    names = {feature.name for feature in preparation.related.features}
    return {
        feature.name: pa.array(values.astype(np.float64), from_pandas=True)
        for feature, values in zip(rows.history_features, rows.history.T, strict=True)
        if feature.name in names
    }


def as_numbers(values: pa.Array) -> np.ndarray | None:
    """Dates as seconds since 1970, and NaN where a value is missing. None for a category."""
    if pa.types.is_timestamp(values.type):
        values = values.cast(pa.int64())
    elif not pa.types.is_floating(values.type):
        return None
    return np.asarray(values.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False))


def commonest(values: pa.Array, most: int, fewest_rows: int) -> tuple[pa.Array, np.ndarray]:
    """The commonest values, and each row's place among them, or -1."""
    encoded = values.dictionary_encode()
    codes = encoded.indices.fill_null(-1).to_numpy()
    sizes = np.bincount(codes + 1)[1:]
    chosen = np.argsort(-sizes, kind="stable")[: min(most, int((sizes >= fewest_rows).sum()))]
    places = np.full(len(encoded.dictionary) + 1, -1)
    places[chosen] = np.arange(len(chosen))
    return encoded.dictionary.take(chosen), places[codes]


def roundest(low: float, high: float, or_high: bool = False) -> float:
    """The number with the fewest digits that lies between two others, or that is the higher if `or_high`."""
    near = [(low + high) / 2, high][:: -1 if or_high else 1]
    roundings = (0.0, *(float(f"{value:.{digits}g}") for digits in range(1, 18) for value in near))
    return next((bound for bound in roundings if low < bound < high or (or_high and bound == high)), float(high))


def date_text(seconds: float, span: float) -> str:
    """Write a date, with the hour if the dates that it stands among span only a few days."""
    text = str(np.datetime64(int(seconds), "s")).replace("T", " ")
    return text[:16] if 0 < span < 10 * DAY else text[:10]
