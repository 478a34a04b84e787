"""The steps of the pipeline. Each script in stages/ calls the function of its name, inside ``stage``.

The names in ``__all__`` are public, and docs/pipeline.md describes them.
"""

from catleaf.pipeline.script import stage
from catleaf.pipeline.steps import baselines, download, encode, evaluate, labels, predict, prepare, report, train

__all__ = ["baselines", "download", "encode", "evaluate", "labels", "predict", "prepare", "report", "stage", "train"]
