"""What a request may ask for beside the predictions."""

from dataclasses import dataclass
from typing import Any

from catleaf.core.errors import quote, suggest
from catleaf.inference.explain import class_asked_for
from catleaf.model.fitted import Model
from catleaf.serve.refusal import Refusal

_KINDS = {"reasons": (int, "a whole number, such as 3"), "interval": (float, "a share, such as 0.9")}


@dataclass(frozen=True)
class Query:
    reasons: int = 0
    interval: float | None = None
    label: str | None = None

    @classmethod
    def of(cls, pairs: list[tuple[str, str]], model: Model) -> "Query":
        """Read a query's parameters. A misspelt one is refused, since ignoring it would look like success."""
        given: dict[str, Any] = {}
        for name, text in pairs:
            if name not in (known := [*_KINDS, "class"]):
                raise Refusal(422, f"There is no query parameter {quote(name)}. {suggest(name, known)}")
            if name in given:
                raise Refusal(422, f"The query gives {name} twice. Give it once.")
            kind, example = _KINDS.get(name, (str, ""))
            try:
                given[name] = kind(text)
            except ValueError:
                raise Refusal(422, f"{name} is {quote(text)}, but it should be {example}.") from None
        label = given.pop("class", None)
        class_asked_for(model, label, "class")
        if label is not None and not given.get("reasons"):
            raise Refusal(422, "class says which class to explain. Add reasons=3, or leave it out.")
        return cls(label=label, **given)
