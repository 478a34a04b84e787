"""Every parameter with its type, range and default. docs/parameters.md says what each one means."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from catleaf.core.errors import suggest
from catleaf.core.settings.durations import checked_activity, checked_duration
from catleaf.core.settings.goals import checked_threshold
from catleaf.core.settings.values import (
    Amount,
    Count,
    Key,
    Keys,
    Real,
    Seed,
    Share,
    Text,
    Texts,
    Whole,
    as_list,
    checked_device,
    checked_learner,
    checked_memory,
    checked_outcome,
    checked_refit,
    checked_smoothing,
    date_as_text,
    known_encoding,
    known_zone,
    one_character,
)

Scheme = Literal["guarded", "loo", "kfold", "ordered", "greedy"]
Plugin = Literal[
    "woe",
    "james_stein",
    "m_estimate",
    "target",
    "catboost",
    "leave_one_out",
    "quantile",
    "count_target",
    "glmm",
]
TaskName = Literal["binary", "multiclass", "regression"]
SplitBy = Literal["auto", "random", "stratified", "group", "time"]
# What auto comes to. Under mixed, some entities are held out whole and the others row by row.
HeldOut = Literal["random", "stratified", "group", "time", "mixed"]
DateOrder = Literal["dmy", "mdy", "ymd"]
Decimal = Literal[".", ","]
Duration = Annotated[str, BeforeValidator(checked_duration)]


MODEL_SECTIONS = ("split", "prepare", "encode", "gb", "loo", "auto", "train")
USUAL_MODELS = {"leaf": "logistic", "loo": "forest", "none": "xgboost", "auto": "auto"}


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, given: Any) -> Any:
        known = [field.alias or name for name, field in cls.model_fields.items()]
        for key in given if isinstance(given, dict) else ():
            if key not in known:
                raise UnknownKeyError(str(key), suggest(str(key), known))
        # `-S` sets only keys that exist, so optional sections are listed as null.
        return {} if given is None else given


class UnknownKeyError(ValueError):
    pass


class Source(Section):
    """Where a file comes from: places to try in order, and the checksum that it must have."""

    places: Key = Field(alias="from")
    sha256: Annotated[str, Field(pattern=r"^[0-9a-fA-F]{64}$")] | None = None


File = Annotated[Source, BeforeValidator(lambda value: value if isinstance(value, dict) else {"from": value})]


class ReadOptions(Section):
    """What a file does not say about itself. All of it is detected where that is safe."""

    names: Texts = []
    header_row: Count | None = None
    delimiter: Annotated[str, AfterValidator(one_character)] | None = None
    encoding: Annotated[str, AfterValidator(known_encoding)] | None = None
    decimal: Decimal | None = None
    date_order: DateOrder | None = None
    missing: Texts = []
    sheet: Text | None = None
    data_row: Count | None = None
    short_rows: bool = False
    backslash_quotes: bool = False
    last_year: Annotated[Whole, Field(ge=1100, le=2999)] | None = None
    time_zone: Annotated[str, AfterValidator(known_zone)] | None = None


class Derived(Section):
    """A new column: part of one column's text, several columns joined, or a date from numbers."""

    column: Text | None = None
    separator: Annotated[Text, Field(min_length=1)] | None = None
    part: Whole = 0
    pattern: str | None = None
    join: Texts = []
    kind: Literal["category", "number", "date"] = "category"
    # For a date from one column: also read weeks, quarters, and months in other languages.
    periods: bool | None = None

    @property
    def sources(self) -> list[str]:
        return self.join if self.column is None else [self.column]

    @model_validator(mode="after")
    def _one_way(self) -> Self:
        cuts = self.column is not None and not self.join and (self.separator is None) != (self.pattern is None)
        joins = self.column is None and self.pattern is None and len(self.join) > 1
        if self.kind == "date":
            if self.separator or self.pattern or not (self.column is not None) != (1 < len(self.join) < 5):
                raise ValueError("with kind date should have column alone, or join with two to four columns")
        elif not (cuts or joins):
            raise ValueError("should have column and separator, column and pattern, or join with two columns")
        if self.periods and (self.kind != "date" or self.column is None):
            raise ValueError("with periods should have kind date and column")
        try:
            re.compile(self.pattern or "")
        except re.error as error:
            raise ValueError(f"has a pattern that is no regular expression ({error})") from None
        return self


class Dataset(Section):
    train: File | None = None
    test: File | None = None
    score: File | None = None
    target: Text | None = None
    task: TaskName | None = None
    positive: Text | None = None
    id: Text | None = None
    weight: Text | None = None
    time: Text | None = None
    entity: Texts = []
    label_delay: Duration | None = None
    horizon: Duration | None = None
    drop: Texts = []
    categorical: Texts = []
    text: Texts = []
    increasing: Texts = []
    decreasing: Texts = []
    derived: Annotated[dict[Text, Derived], BeforeValidator(lambda value: value or {})] = {}
    groups: Keys = []
    read: ReadOptions = Field(default_factory=ReadOptions)

    @property
    def directions(self) -> dict[str, int]:
        return dict.fromkeys(self.increasing, 1) | dict.fromkeys(self.decreasing, -1)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.positive is not None and self.task not in (None, "binary"):
            raise ValueError(f"has a positive label, which means nothing for the task {self.task}; remove one of them")
        return self


class RelatedTable(Section):
    """One table of a database: where it is, what identifies and dates its rows, and which tables they belong to."""

    place: Text | None = Field(None, alias="from")
    # Its name in a database, if it goes by another here.
    table: Text | None = None
    key: Texts = []
    time: Text | None = None
    known: Text | None = None
    # From a column, or several with commas between them, to the table whose key they hold.
    links: Annotated[dict[Text, Text], BeforeValidator(lambda value: value or {})] = {}


class Labelling(Section):
    """How labels are made from events. The data set names the entity and the horizon."""

    events: Text | None = None
    outcome: Annotated[Text, AfterValidator(checked_outcome)] | None = None
    where: Text | None = None
    active: Annotated[str, BeforeValidator(checked_activity)] | None = None
    every: Duration | None = None
    at: Annotated[list[Annotated[Text, BeforeValidator(date_as_text)]], BeforeValidator(as_list)] = []


class Split(Section):
    by: SplitBy = "random"
    test_size: Annotated[Real, Field(gt=0, lt=1)] = 0.2
    seed: Seed = 0


class Prepare(Section):
    factorize: Literal["sorted", "categorical", "all"] = "sorted"
    max_key_rows: Count | None = None
    max_rows: Annotated[Whole, Field(ge=100)] | None = None


class Encode(Section):
    method: Literal["leaf", "loo", "auto", "none"] = "leaf"
    keep_negatives: Share = 1.0
    level: Literal["auto", "none"] = "auto"


class Boosting(Section):
    engine: Literal["xgboost", "sklearn"] = "xgboost"
    n_estimators: Count = 100
    max_leaves: Annotated[Whole, Field(ge=2, le=32768)] | None = 12
    max_depth: Annotated[Whole, Field(ge=1, le=30)] | None = None
    learning_rate: Share = 0.1
    subsample: Share = 1.0
    colsample: Share = 0.5
    min_child_weight: Amount = 1.0
    reg_lambda: Amount = 1.0
    max_bin: Annotated[Whole, Field(ge=2, le=65536)] = 1024
    # "logistic" is the older name of "auto".
    objective: Literal["auto", "logistic", "squared", "poisson", "tweedie", "gamma"] = "auto"
    tree_method: Literal["hist", "exact"] = "hist"
    device: Annotated[str, AfterValidator(checked_device)] = "cpu"
    seed: Seed = 0

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.max_leaves is None and self.max_depth is None:
            raise ValueError("needs max_leaves or max_depth; set one of them")
        if self.tree_method == "exact" and (self.max_leaves is not None or self.device != "cpu"):
            raise ValueError("with tree_method exact needs max_leaves null, a max_depth and device cpu")
        if self.engine == "sklearn" and (self.device != "cpu" or self.objective not in ("auto", "logistic")):
            raise ValueError("with engine sklearn needs device cpu and objective auto")
        return self


class TargetStatistics(Section):
    scheme: Scheme = "guarded"
    smoothing: Annotated[Literal["auto"] | float, BeforeValidator(checked_smoothing)] = "auto"
    folds: Annotated[Whole, Field(ge=2, le=100)] = 10
    counts: bool = True
    keys: Keys = []
    noise: Amount = 0.0
    encoder: Plugin | None = None
    seed: Seed = 0


class Auto(Section):
    effort: Annotated[Whole, Field(ge=1, le=5)] = 2
    minutes: Annotated[Real, Field(gt=0)] | None = None
    seed: Seed = 0


class Train(Section):
    model: Annotated[str, AfterValidator(checked_learner)] | None = None
    C: Annotated[Real, Field(gt=0)] | None = None
    shrink_to: Literal["trees", "zero"] = "trees"
    n_estimators: Count = 100
    max_depth: Count | None = 5
    threshold: Annotated[float | str, BeforeValidator(checked_threshold)] = 0.5
    seed: Seed = 1


class CrossValidation(Section):
    folds: Annotated[Whole, Field(ge=2, le=100)] | None = None


class Audit(Section):
    on_leak: Literal["drop", "warn", "fail", "ignore"] = "drop"
    allow: Texts = []


OnDrift = Literal["auto", "warn", "fail", "ignore"]


class Predict(Section):
    # A params.yaml without this key was written when nothing was refitted.
    refit: Annotated[bool | Literal["auto"], BeforeValidator(checked_refit)] = False
    submission: Literal["answer", "probability"] = "answer"
    on_drift: OnDrift = "auto"


class Range(Section):
    low: Real
    high: Real
    log: bool = False

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.low >= self.high or (self.log and self.low <= 0):
            raise ValueError("should have low below high, and above 0 with log")
        return self


def _choices(value: Any) -> Any:
    """Read a range, or values. A union would report a faulty range as a faulty list."""
    if isinstance(value, dict):
        return Range.model_validate(value)
    if value == []:
        raise ValueError("should list one value or more")
    return value if isinstance(value, list | Range) else [value]


class Tune(Section):
    ranges: Annotated[
        dict[Text, Annotated[Range | list[Any], BeforeValidator(_choices)]], BeforeValidator(lambda value: value or {})
    ] = {}
    defaults: bool = True
    experiments: Annotated[Whole, Field(ge=1, le=20)] = 3
    seed: Seed = 0


class Engine(Section):
    kind: Literal["local", "dask"] = "local"
    address: str | None = None
    workers: Annotated[Whole, Field(ge=1, le=1024)] = 2
    memory: Annotated[str, BeforeValidator(checked_memory)] | None = None
    partition_rows: Count = 500_000


class Refresh(Section):
    """The arguments of an update, which is no stage and so has no place in params.yaml."""

    rate: Annotated[Real, Field(ge=0, le=10)] = 0.1


class Settings(Section):
    dataset: Text | None = None
    input_dir: str = "data/input"
    datasets: dict[Text, Dataset] = {}
    related: Texts = []
    tables: Annotated[dict[Text, RelatedTable], BeforeValidator(lambda value: value or {})] = {}
    labels: Labelling = Field(default_factory=Labelling)
    split: Split = Field(default_factory=Split)
    prepare: Prepare = Field(default_factory=Prepare)
    encode: Encode = Field(default_factory=Encode)
    gb: Boosting = Field(default_factory=Boosting)
    loo: TargetStatistics = Field(default_factory=TargetStatistics)
    auto: Auto = Field(default_factory=Auto)
    train: Train = Field(default_factory=Train)
    cv: CrossValidation = Field(default_factory=CrossValidation)
    audit: Audit = Field(default_factory=Audit)
    predict: Predict = Field(default_factory=Predict)
    tune: Tune = Field(default_factory=Tune)
    engine: Engine = Field(default_factory=Engine)

    @property
    def model(self) -> str:
        """The model in force."""
        return self.train.model or USUAL_MODELS[self.encode.method]

    @property
    def of_model(self) -> "Settings":
        """The sections that a saved model keeps."""
        return Settings.model_construct(**{name: getattr(self, name) for name in MODEL_SECTIONS})

    @property
    def data(self) -> Dataset:
        """The data set in force."""
        return Dataset() if self.dataset is None else self.datasets[self.dataset]

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.dataset is not None and self.dataset not in self.datasets:
            raise ValueError(
                f"dataset is {self.dataset!r}, which is not under datasets. {suggest(self.dataset, self.datasets)}"
            )
        return self
