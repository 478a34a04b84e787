from catleaf.evaluate.assessment import Assessment
from catleaf.features.encoding import Encoding
from catleaf.model.fitted import Model
from catleaf.prepare.store import read_examples
from catleaf.report.page import report_page
from catleaf.saved.archive import read_archive
from catleaf.settings import workspace
from catleaf.settings.sections import Settings


def report(model: Model, settings: Settings) -> str:
    training, assessment = read_examples(workspace.TRAINING_ROWS), read_archive(Assessment, workspace.ASSESSMENT)
    return report_page(model, training, read_archive(Encoding, workspace.ENCODING).training.matrix, assessment)
