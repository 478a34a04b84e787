"""Fit a tree, a linear model and plain xgboost, and write their figures to data/baselines.json."""

from catleaf import pipeline

if __name__ == "__main__":
    with pipeline.stage() as params:
        pipeline.baselines(params)
