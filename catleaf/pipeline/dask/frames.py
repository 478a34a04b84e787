"""Dask dataframes over tasks' results, and sums by key on them."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from catleaf.pipeline.dask.session import Cluster, Future


def frame_of(parts: Sequence[Future], dtypes: dict[str, Any]) -> Any:
    """Each part is a pandas frame with these columns."""
    import dask.dataframe as dd

    return dd.from_delayed(list(parts), meta=as_frame({name: np.zeros(0, kind) for name, kind in dtypes.items()}))


def as_frame(columns: dict[str, np.ndarray]) -> Any:
    import pandas as pd

    return pd.DataFrame(columns, copy=False)


def sums_by(cluster: Cluster, frame: Any, keys: list[str], amounts: list[str]) -> Future:
    """One pandas frame, which stays on a worker."""
    return cluster.client.compute(frame.groupby(keys, sort=False)[amounts].sum(split_out=1))
