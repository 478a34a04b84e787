"""Fitting on every row, with the audit between encoding and training."""

from catleaf.chain.fit import fit_model
from catleaf.chain.model import Model
from catleaf.core.settings import Settings
from catleaf.encode.step import encode
from catleaf.evaluate.audit import Finding, audit, raise_or_warn
from catleaf.prepare.rows import Examples
from catleaf.prepare.step import Preparation


def audited_fit(preparation: Preparation, examples: Examples, settings: Settings) -> tuple[Model, list[Finding]]:
    encoding = encode(examples, settings)
    findings = audit(preparation, examples, encoding, None, settings)
    raise_or_warn(findings, settings.audit)
    return fit_model(preparation, examples, encoding, settings), findings
