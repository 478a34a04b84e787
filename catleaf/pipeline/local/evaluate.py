from catleaf.core.saved.archive import read_archive, write_archive
from catleaf.core.settings import workspace
from catleaf.core.settings.sections import Settings
from catleaf.evaluate.assessment import Results, assess, cross_validate
from catleaf.evaluate.audit.checks import audit, raise_or_warn
from catleaf.evaluate.baselines import trees_alone
from catleaf.features.encoding import Encoding
from catleaf.model.fitted import Model
from catleaf.model.preparation import Preparation
from catleaf.pipeline.earlier_warnings import earlier_warnings
from catleaf.prepare.store import read_examples
from catleaf.tasks import Figures


def evaluate(model: Model, baselines: Figures, settings: Settings) -> Results:
    training, test = read_examples(workspace.TRAINING_ROWS), read_examples(workspace.TEST_ROWS)
    preparation = read_archive(Preparation, workspace.PREPARATION)
    findings = audit(preparation, training, read_archive(Encoding, workspace.ENCODING), test, settings)
    raise_or_warn(findings, settings.audit)
    baselines = baselines | trees_alone([(training, test)], settings, model.task, model.encoder)
    validated = cross_validate(training, settings)
    assessment = assess(
        model, model.scored(test), baselines, validated, training, findings, settings, earlier_warnings()
    )
    write_archive(assessment.by_column(model, preparation.preparer, training, test), workspace.ASSESSMENT)
    return assessment.results()
