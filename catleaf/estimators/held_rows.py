"""The training rows that an estimator holds, so that it can be validated when a figure is first needed."""

from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Self

from catleaf.core.errors import CatleafError
from catleaf.core.settings.sections import Settings
from catleaf.model.fitted import Model
from catleaf.pipeline.local.fit import Fit, validated, with_choices_of
from catleaf.pipeline.local.quality import record_quality, validated_figures


@dataclass
class HeldRows:
    fit: Fit
    settings: Settings
    # Those of the fit, for the report.
    warnings: list[str]
    # Whether the folds have been tried, and what stopped them.
    tried: bool = False
    failure: str | None = None

    @classmethod
    def of(cls, fit: Fit, settings: Settings, warnings: list[str]) -> Self:
        """Hold the prepared rows, but not their features, which are larger and which only a report needs.

        Their times may be a view of the user's X, which they are free to change, so the rows are copied.
        """
        unchanging = {id(part): part for part in (fit.examples.task, fit.examples.rows.texts)}
        fit = replace(fit, examples=deepcopy(fit.examples, unchanging), matrix=None)
        return cls(fit, with_choices_of(fit.model, settings), warnings)

    def measure(self, model: Model) -> Fit:
        """Record in the estimator's `model` its validated quality, refitting in folds only the first time."""
        self.fit.model = model
        if not self.tried:
            try:
                self.fit = validated(self.fit, self.settings)
            except CatleafError as error:
                self.failure = str(error)
            self.tried = True
        if self.failure:
            raise CatleafError(f"The model could not be validated. {self.failure}")
        if self.fit.scored is not None and model.figures is None:
            record_quality(model, validated_figures(self.fit, self.settings))
        return self.fit
