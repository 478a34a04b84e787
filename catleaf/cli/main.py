"""The commands and their flags."""

import argparse
import importlib
import io
import sys
from collections.abc import Sequence
from typing import Any

from catleaf.cli.parser import Command, Parser
from catleaf.cli.setting_flags import (
    COLUMNS,
    CONFIG,
    ON_DRIFT,
    RELATED,
    TASKS,
    add_label_flags,
    add_pipeline_flags,
    add_setting_flags,
)
from catleaf.core.console import program
from catleaf.core.imports import import_lightly, start_quickly
from catleaf.core.version import VERSION

_FILE = (
    "CSV, TSV, Parquet, Feather, xlsx, JSON, Stata, SAS or SPSS, also gzipped or zipped; "
    "a folder of such; - for standard input"
)


def main(arguments: Sequence[str] | None = None) -> None:
    options = _parser().parse_args(arguments)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    if arguments is None:  # The process is our own.
        start_quickly()
        import_lightly()
    with program(options.verbose, only_warnings=options.quiet):
        importlib.import_module(f"catleaf.cli.{options.command}").run(options)


def _parser() -> argparse.ArgumentParser:
    parser = Parser(
        prog="catleaf",
        description="Predict a class or a number from a table of categories and IDs.",
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=f"catleaf {VERSION}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND", parser_class=Command)

    def command(name: str, summary: str, *positionals: tuple[str, str], reads: bool = True) -> Command:
        added: Command = commands.add_parser(
            name, help=summary, description=f"{summary[0].upper()}{summary[1:]}.", allow_abbrev=False
        )
        for metavar, text in positionals:
            added.add_operand(metavar, text)
        volume = added.add_mutually_exclusive_group()
        volume.add_argument("-q", "--quiet", action="store_true", help="print only warnings and errors to stderr")
        volume.add_argument("-v", "--verbose", action="store_true", help="also print the details of each step")
        if reads:
            _add_reading(added)
        return added

    file, model = ("FILE", _FILE), ("MODEL", "a saved model")
    output: dict[str, Any] = {
        "default": "-",
        "metavar": "OUT",
        "help": ".csv, .tsv, .csv.gz or .parquet (default: standard output)",
    }

    inspect = command(
        "inspect",
        "show how a table or a database is read, or what a saved model is",
        ("FILE", f"a saved model, or a table: {_FILE}"),
    )
    inspect.add_argument("--target", metavar="COL", help="also show how this column's labels are read")
    inspect.add_argument("--task", choices=TASKS, help="what the target is (default: inferred)")
    inspect.add_argument("--positive", metavar="LABEL", help="the label to predict")
    inspect.add_argument("--categorical", help="columns of digits that are categories", **COLUMNS)

    inspect.add_argument("--config", **CONFIG)

    labels = command("labels", "make labels from a table of events: the entity, cutoff and y")
    labels.add_argument("-o", "--output", **output)
    labels.add_argument("--entity", dest="data.entity", help="whose events they are", **COLUMNS)
    labels.add_argument("--horizon", dest="data.horizon", metavar="30d", help="the time that a label covers")
    labels.add_argument("--config", **CONFIG)
    add_label_flags(labels)

    fit = command("fit", "learn from every row of a file, and estimate the model's quality", file)
    fit.add_argument("-o", "--output", required=True, metavar="MODEL", help="where to save the model")
    add_setting_flags(fit, default_method="auto")
    fit.in_place_of_file = ["labels.events"]
    fit.add_argument("--json", action="store_true", help="print the estimate as JSON")
    checking = fit.add_mutually_exclusive_group()
    checking.add_argument("--report", metavar="HTML", help="also write the report")
    checking.add_argument("--no-validate", action="store_true", help="skip the estimate, which refits the model")

    predict = command("predict", "score new rows: ID, probabilities and answer", model, file)
    predict.add_argument("-o", "--output", **output)
    predict.add_argument(
        "--interval", type=float, metavar="SHARE", help="for a number, add a range that covers this share, such as 0.9"
    )
    predict.add_argument("--keep", default=[], help="columns of FILE to copy into the output", **COLUMNS)
    predict.add_argument("--on-drift", default="auto", **ON_DRIFT)

    evaluate = command("evaluate", "measure a model on labelled rows", model, file)
    evaluate.add_argument("--json", action="store_true", help="print the keys of metrics/auc.json")

    update = command("update", "refresh a model with newly labelled rows, keeping its trees", model, file)
    update.add_argument("-o", "--output", metavar="MODEL", help="where to save it (default: in its own place)")
    update.add_argument("--rate", type=float, default=0.1, metavar="ALPHA", help="of the leaf weights (default: 0.1)")
    update.add_argument("--force", action="store_true", help="learn rows that are old, look wrong or make it worse")
    update.add_argument(
        "--fail-if-refused", action="store_true", help="exit with 1 if a check keeps the model from learning the rows"
    )

    explain = command("explain", "give each row's top reasons", model, file)
    explain.add_argument("-o", "--output", **output)
    explain.add_argument("--top", type=int, default=3, metavar="N", help="reasons for each row (default: 3)")
    explain.add_argument("--class", dest="label", help="of several, the one to explain (default: each row's likeliest)")

    drift = command("drift", "show how new rows differ from those that a model learnt from", model, file)
    drift.add_argument("--json", action="store_true", help="print it as JSON")
    drift.add_argument("--report", metavar="HTML", help="also write it as a page")

    compare = command("compare", "rank DVC experiments or saved models, and tell real differences from noise")
    compare.add_argument(
        "runs",
        nargs="*",
        metavar="RUN",
        help="experiments, commits or workspace (default: all); with --data also models",
    )
    compare.add_argument("--data", metavar="FILE", help="labelled rows; those that any model has learnt are left out")
    compare.add_argument("--baseline", metavar="RUN", help="default: the last commit, or the first one named")
    compare.add_argument(
        "--markdown",
        metavar="FILE",
        nargs="?",
        const="-",
        help="write Markdown (default: to standard output)",
    )
    compare.add_argument("--by", choices=["auc", "loss"], help="what ranks runs with two outcomes (default: auc)")
    compare.add_argument(
        "--fail-if-worse", action="store_true", help="exit with 1 if the last one is clearly worse than the first"
    )
    compare.add_argument("--plot", metavar="SVG", help="plot AUC against the swept parameter")

    for scoring in predict, evaluate, explain, drift, compare:
        scoring.add_argument("--history", metavar="LOG", help="events since the model's last, with any known outcomes")
    for reading in inspect, predict, evaluate, explain, drift, compare, update:
        reading.add_argument("--related", **RELATED)
    for without_file in predict, explain:
        without_file.in_place_of_file = ["related"]
    inspect.in_place_of_file = ["related", "config"]
    for scoring in predict, explain:
        scoring.add_argument(
            "--at",
            metavar="TIME",
            help="with no FILE, score the entities that are active then (default: at the related tables' end)",
        )
    for measuring in evaluate, compare:
        measuring.add_argument("--all-rows", action="store_true", help="also measure on rows that were learnt")
        measuring.add_argument(
            "--frozen-outcomes", action="store_true", help="keep the file's own outcomes out of a model's history"
        )

    export = command("export", "write a model as ONNX or SQL, or a leaf model as XGBoost", model, reads=False)
    export.add_argument("-o", "--output", required=True, metavar="DIR", help="for the model and a list of its inputs")
    export.add_argument("--format", choices=["xgboost", "onnx", "sql"], help="default: the first that can hold it")
    export.add_argument("--dialect", choices=["duckdb", "postgres"], help="of the SQL (default: duckdb)")
    export.add_argument("--name", help="begins the names of the SQL function and its tables (default: catleaf)")
    export.add_argument("--interval", type=float, metavar="SHARE", help="for a number, add a prediction interval")

    serve = command("serve", "answer requests for predictions over HTTP", model, reads=False)
    serve.add_argument("--host", default="127.0.0.1", help="any but loopback needs a token (default: 127.0.0.1)")
    serve.add_argument("--port", type=int, default=8000, help="0 for any free one (default: 8000)")
    serve.add_argument("--token-file", metavar="FILE", help="what callers must send (default: $CATLEAF_TOKEN, if set)")
    serve.add_argument("--max-body", type=int, default=1_000_000, metavar="BYTES", help="default: 1000000")
    serve.add_argument("--related", **RELATED)
    serve.add_argument("--history", metavar="LOG", help="events since the model's last; read again when it changes")

    init = command("init", "make a DVC project for your own file or database", ("DIR", "a new or existing folder"))
    init.add_argument("--data", metavar="FILE", help="the labelled table, unless --events makes the labels")
    init.add_argument("--test", metavar="FILE", help="labelled rows to evaluate on, in place of a split")
    init.add_argument("--score", metavar="FILE", help="rows to predict")
    add_setting_flags(init, default_method="leaf")
    add_pipeline_flags(init)

    tune = command("tune", "search a DVC project's parameters, and keep the best as experiments", reads=False)
    tune.add_argument("--trials", type=int, metavar="N", help="in all, earlier ones included (default: 40)")
    tune.add_argument("--minutes", type=float, metavar="M", help="stop searching after this long")
    tune.add_argument("--plot", metavar="SVG", help="of which parameters mattered (default: under .dvc/tmp/tune)")

    command("upgrade", "bring the project in this folder to the installed version of catleaf", reads=False)

    # Unlisted. The dvc.yaml of catleaf 0.1 calls it, and is told to upgrade.
    stage = commands.add_parser("stage")
    stage.add_argument("steps", nargs="*")
    stage.set_defaults(quiet=False, verbose=False)
    return parser


def _add_reading(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("reading, for what a file leaves ambiguous")
    group.add_argument("--names", help="the columns of a file with no header", **COLUMNS)
    group.add_argument("--header-row", type=int, metavar="LINE", help="the header's line, from 1")
    group.add_argument("--delimiter", metavar="CHAR", help="one character, tab or space")
    group.add_argument("--encoding", metavar="NAME", help="of a file that is not UTF-8 or UTF-16")
    group.add_argument("--decimal", choices=[".", ","], metavar="MARK", help="the decimal mark: . or ,")
    group.add_argument("--date-order", choices=["dmy", "mdy", "ymd"], help="the order in 01/02/03")
    group.add_argument("--missing", action="extend", nargs="+", metavar="TEXT", help="more texts that mean missing")
    group.add_argument("--sheet", metavar="NAME", help="of a workbook (default: the largest)")
    group.add_argument("--data-row", type=int, metavar="LINE", help="the first row's line, below a longer header")
    switch: dict[str, Any] = {"action": "store_true", "default": None}
    group.add_argument("--short-rows", help="rows may leave out their last, empty cells", **switch)
    group.add_argument("--backslash-quotes", help='a quote inside a cell is written \\"', **switch)
    group.add_argument("--last-year", type=int, metavar="YEAR", help="the latest that a two-digit year can mean")
    group.add_argument("--time-zone", metavar="ZONE", help="for times that state theirs, such as Europe/Berlin")
