"""From a table to a model in one process, for `catleaf fit` and the estimators."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from catleaf.core.settings.sections import Settings
from catleaf.evaluate.audit.checks import audit, raise_or_warn
from catleaf.features.encoding import encode
from catleaf.leaks.finding import Finding
from catleaf.model.fit import fit_model
from catleaf.model.fitted import Model
from catleaf.model.prepare import prepare
from catleaf.prepare.preparer import Preparer
from catleaf.prepare.rows import Examples
from catleaf.tables.table import Table


@dataclass
class Fit:
    model: Model
    # It prepared the examples, and knows more values than the model keeps.
    coder: Preparer
    examples: Examples
    # The features that the model was trained on.
    matrix: np.ndarray
    findings: list[Finding]


def fit_table(table: Table, settings: Settings, **for_prepare: Any) -> Fit:
    """Fit a model on every labelled row. The audit comes before training, so that a leak fails early."""
    preparation, examples, _ = prepare(table, settings, **for_prepare)
    encoding = encode(examples, settings)
    findings = audit(preparation, examples, encoding, None, settings)
    raise_or_warn(findings, settings.audit)
    model = fit_model(preparation, examples, encoding, settings)
    model.leaks = [finding.message for finding in findings]
    return Fit(model, preparation.preparer, examples, encoding.training.matrix, findings)
