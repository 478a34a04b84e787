"""Where the stages keep their files, relative to the project's root. dvc.yaml lists the same places."""

from pathlib import Path

RAW = Path("data/raw")
PREPARED = Path("data/prepared")
PREPARATION = PREPARED / "preparation.zip"
TRAINING_ROWS = PREPARED / "train.parquet"
TEST_ROWS = PREPARED / "test.parquet"
BASELINES = Path("data/baselines.json")
ENCODING = Path("data/encoded/encoding.zip")
MODEL = Path("data/model.catleaf")
ASSESSMENT = Path("data/assessment.zip")
METRICS = Path("metrics/auc.json")
PLOTS = Path("data/plots")
PREDICTIONS = Path("data/predictions")
REPORT = Path("data/report.html")


def raw_file(role: str) -> Path | None:
    """The downloaded train, test or score file. Each lies in a folder of its own, under its own name."""
    return next((RAW / role).glob("*"), None)
