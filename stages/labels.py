"""Make a label for each cut-off and each entity that was active before it, from its events, in data/labels."""

from catleaf import pipeline

if __name__ == "__main__":
    with pipeline.stage() as params:
        pipeline.labels(params)
