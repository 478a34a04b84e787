"""Write the self-contained HTML report."""

from catleaf.evaluate.assessment import Assessment
from catleaf.model.fitted import Model
from catleaf.prepare.store import read_examples
from catleaf.report.page import write_report
from catleaf.runtime.console import log, program
from catleaf.runtime.imports import import_lightly
from catleaf.saved.archive import read_archive
from catleaf.settings import workspace


def main() -> None:
    if workspace.is_partitioned():
        from catleaf.engines.dask.report import report
        from catleaf.engines.dask.session import connect
        from catleaf.settings.params import load_settings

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
