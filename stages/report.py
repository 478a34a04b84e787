"""Write the self-contained page data/report.html."""

from catleaf import pipeline

if __name__ == "__main__":
    with pipeline.stage() as params:
        pipeline.report(params)
