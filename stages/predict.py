"""Make the final model, and score the `score` file or the active entities with it, into data/predictions."""

from catleaf import pipeline

if __name__ == "__main__":
    with pipeline.stage() as params:
        pipeline.predict(params)
