from catleaf.core.saved.archive import read_archive
from catleaf.core.settings import workspace
from catleaf.core.settings.sections import Settings
from catleaf.evaluate.assessment import Assessment
from catleaf.evaluate.report.page import report_page
from catleaf.features.encoding import Encoding
from catleaf.model.fitted import Model
from catleaf.prepare.store import read_examples


def report(model: Model, settings: Settings) -> str:
    training, assessment = read_examples(workspace.TRAINING_ROWS), read_archive(Assessment, workspace.ASSESSMENT)
    return report_page(model, training, read_archive(Encoding, workspace.ENCODING).training.matrix, assessment)
