"""Write the self-contained HTML report."""

from catleaf.chain.model import Model
from catleaf.core import workspace
from catleaf.core.archive import read_archive
from catleaf.core.console import log, program
from catleaf.core.imports import import_lightly
from catleaf.evaluate.step import Assessment
from catleaf.prepare.store import read_examples
from catleaf.report.page import write_report


def main() -> None:
    if workspace.is_partitioned():
        from catleaf.cluster.report import report
        from catleaf.cluster.session import connect
        from catleaf.core.params import load_settings

        with connect(load_settings()) as cluster:
            report(cluster)
    else:
        import_lightly(xgboost=True)
        assessment = read_archive(Assessment, workspace.ASSESSMENT)
        write_report(Model.load(workspace.MODEL), read_examples(workspace.TRAINING_ROWS), assessment, workspace.REPORT)
    log.info("wrote %s", workspace.REPORT)


# Dask's workers import this file again.
if __name__ == "__main__":
    with program():
        main()
