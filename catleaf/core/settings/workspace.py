"""Where the stages keep their files, relative to the project's root. dvc.yaml lists the same places."""

from pathlib import Path

from catleaf.core.settings.sections import Settings

PIPELINE = Path("dvc.yaml")
PARAMS = Path("params.yaml")
VERSION = Path("catleaf.yaml")
RAW = Path("data/raw")
RELATED = RAW / "related"
LABELS = Path("data/labels")
PREPARED = Path("data/prepared")
PREPARATION = PREPARED / "preparation.zip"
TRAINING_ROWS = PREPARED / "train.parquet"
TEST_ROWS = PREPARED / "test.parquet"
# Under the Dask engine those two are folders of parts, and these hold a sample of each.
TRAINING_SAMPLE = PREPARED / "train_sample.parquet"
TEST_SAMPLE = PREPARED / "test_sample.parquet"
PREPARE_WARNINGS = PREPARED / "warnings.json"
BASELINES = Path("data/baselines.json")
# Under the Dask engine it may hold a sample of the rows, and all of them then lie in folders beside it.
ENCODING = Path("data/encoded/encoding.zip")
ENCODE_WARNINGS = ENCODING.with_name("warnings.json")
MODEL = Path("data/model.catleaf")
ASSESSMENT = Path("data/assessment.zip")
METRICS = Path("metrics/auc.json")
PLOTS = Path("data/plots")
PREDICTIONS = Path("data/predictions")
SUBMISSION = PREDICTIONS / "submission.csv"
FINAL_MODEL = PREDICTIONS / "final.catleaf"
OUT_OF_FOLD = PREDICTIONS / "out_of_fold.csv"
REPORT = Path("data/report.html")


def raw_file(role: str) -> Path | None:
    """The downloaded train, test or score file. Each lies in a folder of its own, under its own name."""
    return next((path for path in (RAW / role).glob("*") if path.suffix != ".partial"), None)


def raw_roles(settings: Settings) -> list[str]:
    """Those of the files that the prepare stage reads. Only linking looks at the rows to score."""
    return ["train", "test"] + ["score"] * bool(settings.data.groups)


def raw_files(settings: Settings) -> dict[str, Path]:
    """The files that the prepare stage reads. Labels from events stand in for the training file."""
    files = {role: path for role in raw_roles(settings) if (path := raw_file(role))}
    return files | {"train": LABELS} if settings.labels.events else files
