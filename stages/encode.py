"""Turn the training rows into leaves or target statistics, in data/encoded."""

from catleaf import pipeline

if __name__ == "__main__":
    with pipeline.stage() as params:
        pipeline.encode(params)
