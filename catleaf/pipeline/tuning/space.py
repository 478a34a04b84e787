"""What a search may change. Each method has ranges of its own, since few parameters mean the same under two."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any

from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution

from catleaf.core.errors import CatleafError, quote, suggest, warn
from catleaf.core.settings.effects import dotted, idle_under
from catleaf.core.settings.params import check
from catleaf.core.settings.sections import Range, Settings

METHOD = "encode.method"
Choices = list[Any] | Range
Changes = dict[str, Any]

_BOOSTING: dict[str, Choices] = {
    "gb.n_estimators": Range(low=50, high=600, log=True),
    "gb.max_leaves": Range(low=3, high=64, log=True),
    "gb.learning_rate": Range(low=0.02, high=0.2, log=True),
    "gb.subsample": Range(low=0.5, high=1),
    "gb.colsample": Range(low=0.15, high=1),
    "gb.min_child_weight": Range(low=0.3, high=30, log=True),
    "gb.reg_lambda": Range(low=0.3, high=30, log=True),
}
_LEARNERS: dict[str, Choices] = {
    # With C drawn, a trial needs no folds inside its folds to choose it, and is several times quicker.
    "train.C": Range(low=0.001, high=0.1, log=True),
    "train.n_estimators": Range(low=100, high=400, log=True),
    "train.max_depth": Range(low=3, high=16),
}
_FIXED = {
    "split.": "every trial must be judged on the same rows",
    "prepare.": "the trials share the prepared rows",
    "train.threshold": "it does not change the loss",
}


@dataclass
class Method:
    name: str
    ranges: dict[str, Choices]
    # The method's first trial leaves these as params.yaml has them.
    usual: set[str]

    @property
    def distributions(self) -> dict[str, BaseDistribution]:
        """Each range as Optuna's distribution. A list is searched by position, so that it may hold anything."""
        return {name: _distribution(name, choices) for name, choices in self.ranges.items()}

    def changes(self, drawn: Mapping[str, Any], start: Settings) -> Changes:
        """The drawn values that differ from the start and have an effect."""
        values = {METHOD: self.name} | {name: _value(self.ranges[name], draw) for name, draw in drawn.items()}
        before = _in_force(start)
        return {
            name: value
            for name, value in values.items()
            if value != before[name] and not idle_under(name, before | values)
        }


def methods_of(start: Settings) -> list[Method]:
    """The methods to search, with the one in use first."""
    given, in_use = dict(start.tune.ranges), start.encode.method
    for name, choices in given.items():
        _check_range(name, choices, start)
    if not given and not start.tune.defaults:
        raise CatleafError("tune.defaults is false and tune.ranges is empty, so there is nothing to search. Set one.")
    names = given.pop(METHOD, ["auto", "none", "leaf", "loo"] if start.tune.defaults else [in_use])
    assert isinstance(names, list)
    methods = []
    for method in sorted(dict.fromkeys(names), key=lambda name: name != in_use):
        # Another method goes with its own usual learner.
        ranges: dict[str, Choices] = {} if method == in_use else {"train.model": [None]}
        ranges |= (_usual_ranges(method, start) if start.tune.defaults else {}) | given
        ranges = {name: ranges[name] for name in ranges if _may_matter(name, method, ranges, start)}
        methods.append(
            Method(method, ranges, set(ranges) - set(given) - ({"train.model"} if method != in_use else set()))
        )
    for name in given:
        if not any(name in method.ranges for method in methods):
            warn(f"tune.ranges has {name}, which has no effect under any method that is searched.")
    return methods


def changed(start: Settings, changes: Changes) -> Settings:
    values = start.model_dump(by_alias=True, exclude={"tune"})
    for name, value in changes.items():
        section, key = name.split(".")
        values[section][key] = value
    return check(Settings, values, "tune.ranges")


def _usual_ranges(method: str, start: Settings) -> dict[str, Choices]:
    if method == "auto":
        # It tunes its own learners. A higher effort is slow, and is tried only for those who use this method.
        return {"auto.effort": list(range(1, min(start.auto.effort + (start.encode.method == "auto"), 5) + 1))}
    ranges = _BOOSTING | _LEARNERS
    if method == "leaf":
        # Leaves pay when the booster is small, and the regression's time grows with their number.
        ranges["gb.n_estimators"] = Range(low=40, high=300, log=True)
        ranges["gb.max_leaves"] = Range(low=3, high=32, log=True)
    if start.gb.max_leaves is None:
        del ranges["gb.max_leaves"]
        ranges["gb.max_depth"] = Range(low=2, high=10)
    if method == "loo":
        learners = ["xgboost", *[start.train.model] * (start.encode.method == "loo")]
        ranges |= {"train.model": list(dict.fromkeys(learners)), "loo.smoothing": Range(low=1, high=100, log=True)}
    return ranges


def _in_force(settings: Settings) -> dict[str, Any]:
    return dotted(settings) | {"data.label_delay": settings.data.label_delay}


def _may_matter(name: str, method: str, ranges: Mapping[str, Choices], start: Settings) -> bool:
    values = _in_force(start) | {METHOD: method}
    models, engines = (_ends(ranges.get(key, [values[key]])) for key in ("train.model", "gb.engine"))
    options = [{"train.model": model, "gb.engine": engine} for model in models for engine in engines]
    return any(not idle_under(name, values | option) for option in options)


def _check_range(name: str, choices: Choices, start: Settings) -> None:
    known = dotted(start)
    if name not in known:
        raise CatleafError(f"tune.ranges: {quote(name)} is not a parameter of the model. {suggest(name, known)}")
    if reason := next((why for prefix, why in _FIXED.items() if name.startswith(prefix)), None):
        raise CatleafError(f"tune.ranges: {name} cannot be searched, as {reason}. Remove it.")
    if isinstance(choices, Range) and not _types(name) & {"integer", "number"}:
        raise CatleafError(f"tune.ranges: {name} is no number, so it has no low and high. List its values.")
    for value in _ends(choices):
        try:
            changed(start, {name: value})
        except CatleafError as error:
            # A value that only clashes with another parameter may suit the trials that change both.
            if str(error).startswith((f"tune.ranges: {name} ", f"tune.ranges: {name}.")):
                raise


def _ends(choices: Choices) -> list[Any]:
    return choices if isinstance(choices, list) else [choices.low, choices.high]


def _distribution(name: str, choices: Choices) -> BaseDistribution:
    if isinstance(choices, list):
        return CategoricalDistribution(range(len(choices)))
    if "integer" in _types(name):
        return IntDistribution(int(choices.low), int(choices.high), log=choices.log)
    return FloatDistribution(choices.low, choices.high, log=choices.log)


@cache
def _types(name: str) -> set[str]:
    section, key = name.split(".")
    schema = type(getattr(Settings(), section)).model_json_schema()["properties"][key]
    return {option.get("type") for option in schema.get("anyOf", [schema])}


def _value(choices: Choices, drawn: Any) -> Any:
    if isinstance(choices, list):
        return choices[drawn]
    # Three digits keep params.yaml readable.
    return drawn if isinstance(drawn, int) else min(max(float(f"{drawn:.3g}"), choices.low), choices.high)
