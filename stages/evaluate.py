"""Audit for leaks, score the held-out rows, and write metrics/auc.json and data/plots."""

from catleaf import pipeline

if __name__ == "__main__":
    with pipeline.stage() as params:
        pipeline.evaluate(params)
