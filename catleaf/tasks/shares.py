"""A score's shares: mixing those of several classes, and putting them on another scale with the same sum."""

import numpy as np


def mixed(by_class: np.ndarray, mix: np.ndarray | None) -> np.ndarray:
    """Shrink the second axis, that of the classes, to each row's weighted sum, if `mix` has the weights."""
    return by_class if mix is None else np.einsum("rc...,rc->r...", by_class, mix)[:, None]


def stretch(moved: np.ndarray, wanted: np.ndarray, slope: np.ndarray | float = 1.0) -> np.ndarray:
    """The factors that take these sums of shares to the wanted ones. Where the shares cancel, it is `slope`."""
    return np.asarray(np.divide(wanted, moved, np.full(moved.shape, slope, float), where=abs(moved) > 1e-9))


def stretched(
    shares: np.ndarray, whole: np.ndarray, baseline: np.ndarray, slope: np.ndarray | float = 1.0
) -> np.ndarray:
    """Give each row's shares this baseline, which comes last, and stretch the others alike to sum to `whole`."""
    factors = stretch(shares[:, :-1].sum(axis=1), whole - baseline, slope)
    return np.column_stack([shares[:, :-1] * factors[:, None], baseline])
