"""The flags that `fit` and `init` share. Each one's `dest` is its key in params.yaml, with `data` for the data set."""

import argparse
from typing import Any

COLUMNS: dict[str, Any] = {"action": "extend", "nargs": "+", "metavar": "COL"}
ON_DRIFT: dict[str, Any] = {
    "choices": ["auto", "warn", "fail", "ignore"],
    "help": "if the rows are unlike the training rows; auto (default) stops for a broken column, and fail for any",
}
RELATED: dict[str, Any] = {
    "action": "extend",
    "nargs": "+",
    "default": [],
    "metavar": "PLACE",
    "help": "related tables: a folder, files, an SQLite or DuckDB file, or a PostgreSQL URL",
}
CONFIG: dict[str, Any] = {"metavar": "FILE", "help": "settings laid out as in params.yaml; flags override them"}
TASKS = ["binary", "multiclass", "regression"]


def add_setting_flags(parser: argparse.ArgumentParser, default_method: str) -> None:
    def flag(name: str, key: str, text: str, **options: Any) -> None:
        group.add_argument(name, dest=key, help=text, **options)

    group = parser.add_argument_group("columns")
    flag("--target", "data.target", "the column to predict", metavar="COL")
    flag("--task", "data.task", "what is predicted (default: inferred)", choices=TASKS)
    flag(
        "--positive",
        "data.positive",
        "the label to predict against the rest (default, of two: yes, true, 1 or the rarer)",
        metavar="LABEL",
    )
    flag("--id", "data.id", "names the rows in the output, and is not learnt from", metavar="COL")
    flag("--weight", "data.weight", "how much each row counts, in fitting and in the figures", metavar="COL")
    flag("--time", "data.time", "when each row happened (default: found)", metavar="COL")
    flag("--entity", "data.entity", "who or what recurs, such as the customer (default: found)", **COLUMNS)
    flag(
        "--label-delay",
        "data.label_delay",
        "how long until an outcome is known; turns on history features",
        metavar="7d",
    )
    flag(
        "--horizon",
        "data.horizon",
        "how far ahead the model will predict (default: a tenth of the log, and seldom over 90 days); "
        "with --related, the time that a label covers",
        metavar="30d",
    )
    flag("--drop", "data.drop", "columns not to learn from", **COLUMNS)
    flag("--categorical", "data.categorical", "columns of digits that are categories", **COLUMNS)
    flag("--text", "data.text", "columns to read by their words or tags; found by default", **COLUMNS)
    flag("--increasing", "data.increasing", "numbers that the prediction may only rise with", **COLUMNS)
    flag("--decreasing", "data.decreasing", "numbers that the prediction may only fall with", **COLUMNS)

    add_label_flags(parser)

    group = parser.add_argument_group("the model")
    group.add_argument("--config", **CONFIG)
    flag(
        "--split",
        "split.by",
        "how rows are held out (default: auto, which follows the time and the entities)",
        choices=["auto", "random", "stratified", "group", "time"],
    )
    flag(
        "--method",
        "encode.method",
        f"the encoding (default: {default_method})",
        choices=["auto", "leaf", "loo", "none"],
    )
    flag(
        "--level",
        "encode.level",
        "on a log, follow the target's level, trend and seasons where that validates (default: auto)",
        choices=["auto", "none"],
    )
    flag("--effort", "auto.effort", "time for accuracy, under auto (default: 2)", type=int, metavar="1..5")
    flag("--minutes", "auto.minutes", "choose the effort and the rows that fit in this time", type=float, metavar="M")
    flag("--max-rows", "prepare.max_rows", "use only this many rows; of a log, the latest", type=int, metavar="N")
    flag(
        "--keep-negatives",
        "encode.keep_negatives",
        "of two outcomes, train on this share of the negative rows (default: 1)",
        type=float,
        metavar="SHARE",
    )
    flag(
        "--threshold",
        "train.threshold",
        "of two outcomes, flag rows above this probability (default: 0.5), or choose it for a goal: accuracy, f1, "
        "recall:0.8, precision:0.6, top:0.05, or cost:1:20 where a false alarm costs 1 and a miss 20",
        metavar="GOAL",
    )
    flag(
        "--on-leak",
        "audit.on_leak",
        "what a leak does (default: drop, which leaves out a column that was recorded after the outcome)",
        choices=["drop", "warn", "fail", "ignore"],
    )
    flag("--allow", "audit.allow", "columns to keep that the leak audit would leave out", **COLUMNS)


def add_label_flags(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("related tables, and labels from their events")
    group.add_argument("--related", **RELATED)
    for name, metavar, text in (
        ("events", "TABLE", "make the labels from this table's events; needs --entity, --outcome and --horizon"),
        ("outcome", "KIND", "any, none, count, sum:COL or mean:COL, of an entity's events within the horizon"),
        ("where", "CONDITION", "which events count, in SQL, such as \"status <> 'void'\""),
        (
            "active",
            "90d",
            "an entity gets a row if it had an event this recently, or TABLE:90d (default: three horizons)",
        ),
        ("every", "30d", "the time between cut-offs; 1mo is the first of each month (default: the horizon)"),
    ):
        group.add_argument(f"--{name}", dest=f"labels.{name}", metavar=metavar, help=text)
    group.add_argument("--at", dest="labels.at", action="extend", nargs="+", metavar="DATE", help="the cut-offs")


def add_pipeline_flags(parser: argparse.ArgumentParser) -> None:
    """Add the flags that only `init` has."""
    group = parser.add_argument_group("predictions")
    refit = "whether the final model is fitted on all labelled rows, held-out ones too (default: it is)"
    group.add_argument("--refit", dest="predict.refit", action=argparse.BooleanOptionalAction, help=refit)
    holds = "what submission.csv holds (default: answer)"
    group.add_argument("--submission", dest="predict.submission", choices=["answer", "probability"], help=holds)
    group.add_argument("--on-drift", dest="predict.on_drift", **ON_DRIFT)
