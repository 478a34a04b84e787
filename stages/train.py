"""Fit the learners on the encoded rows, and save the whole model as data/model.catleaf."""

from catleaf import pipeline

if __name__ == "__main__":
    with pipeline.stage() as params:
        pipeline.train(params)
