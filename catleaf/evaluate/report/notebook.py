"""Results as the library gives them: a few lines when they are printed, and HTML in a notebook."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from catleaf.core.atomic import write_text
from catleaf.evaluate.report.drift import as_card, in_brief
from catleaf.evaluate.report.page import render
from catleaf.evaluate.summary import Summary
from catleaf.model.drift.findings import Drift
from catleaf.tasks import Figures


class Quality(Mapping[str, Any]):
    """A model's figures, under the keys of ``catleaf fit --json``."""

    def __init__(self, figures: Figures, summary: Summary) -> None:
        self._figures, self._summary = figures, summary

    def __getitem__(self, name: str) -> Any:
        return self._figures[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._figures)

    def __len__(self) -> int:
        return len(self._figures)

    def __repr__(self) -> str:
        return self._summary.text()

    def _repr_html_(self) -> str:
        return render("model_card.html", sections=self._summary.sections(), shares=[])


class Report(Quality):
    """The page of ``catleaf fit --report``, and its figures."""

    def __init__(self, figures: Figures, summary: Summary, page: str) -> None:
        super().__init__(figures, summary)
        self._page = page

    def html(self) -> str:
        """The whole page, which needs no other file and no network."""
        return self._page

    def write_html(self, path: str | os.PathLike[str]) -> None:
        """Save the page as a file."""
        write_text(path, self._page)

    def _repr_html_(self) -> str:
        return render("frame.html", page=self._page)


@dataclass(frozen=True, repr=False)
class ShownDrift(Drift):
    """How new rows differ from the training rows."""

    def __repr__(self) -> str:
        return in_brief(self)

    def _repr_html_(self) -> str:
        return as_card(self)
