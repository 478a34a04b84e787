"""Settle the columns' types, link groups, split the rows and factorize, into data/prepared."""

from catleaf import pipeline

if __name__ == "__main__":
    with pipeline.stage() as params:
        pipeline.prepare(params)
