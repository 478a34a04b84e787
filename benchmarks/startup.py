"""`catleaf predict` on 100 rows as a whole process, beside a CatBoost script: python -m benchmarks.startup [TABLE ...]

The models are those of benchmarks.scoring.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.arena import saved_model
from benchmarks.arena_tables import ArenaTable, for_boosters, load
from benchmarks.scoring import TABLES, saved_catboost
from catleaf.evaluate.report.text_table import markdown_table

ROWS, ROUNDS = 100, 5
CATBOOST = """
import json, sys, catboost, pandas
model, rows, categories, answer = sys.argv[1:]
X = pandas.read_csv(rows, dtype=dict.fromkeys(json.loads(categories), str), keep_default_na=False, na_values=[""])
pandas.DataFrame(catboost.CatBoost().load_model(model).predict(X, prediction_type=answer)).to_csv(sys.stdout)
"""
# Both start from bytecode, as installed packages do.
ENVIRONMENT = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}


def commands(table: ArenaTable, folder: Path) -> dict[str, list]:
    """CatBoost gets the same rows, with its categories and dates ready-made."""
    held, (X, categories) = np.random.RandomState(0).permutation(table.splits[0][1])[:ROWS], for_boosters(table)
    table.X.iloc[held].to_csv(raw := folder / "raw.csv", index=False)
    X.iloc[held].to_csv(ready := folder / "ready.csv", index=False)
    answer = "RawFormulaVal" if table.task == "regression" else "Probability"
    return {
        "catleaf": ["-m", "catleaf", "predict", saved_model(table, effort=2), raw],
        "CatBoost": ["-c", CATBOOST, saved_catboost(table), ready, json.dumps(categories), answer],
    }


def seconds(arguments: list) -> float:
    started = time.perf_counter()
    done = subprocess.run([sys.executable, *arguments], env=ENVIRONMENT, capture_output=True, text=True, check=False)
    taken = time.perf_counter() - started
    if done.returncode or len(done.stdout.splitlines()) != ROWS + 1:
        sys.exit(f"The rows were not scored:\n{done.stderr}")
    return taken


def medians(table: ArenaTable) -> pd.Series:
    """Of the rounds, in which the tools take turns."""
    with tempfile.TemporaryDirectory() as folder:
        tools = commands(table, Path(folder))
        return pd.DataFrame({tool: seconds(command) for tool, command in tools.items()} for _ in range(ROUNDS)).median()


def main() -> None:
    warnings.simplefilter("ignore")
    found = pd.DataFrame({name: medians(load(name)) for name in sys.argv[1:] or TABLES}).T
    found["ratio"] = found.catleaf / found.CatBoost
    found.loc["geometric mean"] = np.exp(np.log(found).mean())
    rows = [[name, *(f"{figure:.2f}" for figure in figures)] for name, figures in found.iterrows()]
    print(markdown_table([["seconds", "`catleaf predict`", "the CatBoost script", "ratio"], *rows]))


if __name__ == "__main__":
    main()
