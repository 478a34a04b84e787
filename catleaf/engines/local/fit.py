"""Fitting on every row, with the audit between encoding and training."""

from catleaf.audit.checks import Finding, audit, raise_or_warn
from catleaf.features.encoding import encode
from catleaf.model.fit import fit_model
from catleaf.model.fitted import Model
from catleaf.prepare.preparation import Preparation
from catleaf.prepare.rows import Examples
from catleaf.settings.sections import Settings


def audited_fit(preparation: Preparation, examples: Examples, settings: Settings) -> tuple[Model, list[Finding]]:
    encoding = encode(examples, settings)
    findings = audit(preparation, examples, encoding, None, settings)
    raise_or_warn(findings, settings.audit)
    return fit_model(preparation, examples, encoding, settings), findings
