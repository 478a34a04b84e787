"""Copy the data set's files and the related tables into data/raw, and check them."""

from catleaf import pipeline

if __name__ == "__main__":
    with pipeline.stage() as params:
        pipeline.download(params)
