from catleaf.core.saved.archive import read_archive
from catleaf.core.settings import workspace
from catleaf.core.settings.sections import Settings
from catleaf.evaluate.assessment import Assessment
from catleaf.evaluate.report.page import report_page
from catleaf.features.encoding import Encoding
from catleaf.model.fitted import Model
from catleaf.pipeline.common.prepared import training_rows


def report(model: Model, settings: Settings) -> str:
    training, assessment, linked = training_rows(), read_archive(Assessment, workspace.ASSESSMENT), None
    if not training.is_whole and training.sample.rows.group is not None:
        from catleaf.pipeline.dask.evaluate import some_groups

        linked = some_groups(training, settings)
    matrix = read_archive(Encoding, workspace.ENCODING).training.matrix
    return report_page(model, training.sample, matrix, assessment, training.rows, linked)
