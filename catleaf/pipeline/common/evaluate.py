from catleaf.core.saved.archive import read_archive, write_archive
from catleaf.core.settings import workspace
from catleaf.core.settings.sections import Settings
from catleaf.evaluate.assessment import Results, assess, cross_validate
from catleaf.evaluate.audit.checks import audit, raise_or_warn
from catleaf.evaluate.baselines import baseline_figures, scored_with_trees, trees_alone
from catleaf.features.encoding import Encoding
from catleaf.model.fitted import Model
from catleaf.model.preparation import Preparation
from catleaf.pipeline.common.baselines import on_samples
from catleaf.pipeline.common.prepared import held_out_rows, training_rows
from catleaf.pipeline.earlier_warnings import earlier_warnings
from catleaf.tasks import Figures


def evaluate(model: Model, baselines: Figures, settings: Settings) -> Results:
    training, test = training_rows(), held_out_rows()
    preparation, encoding = read_archive(Preparation, workspace.PREPARATION), read_archive(Encoding, workspace.ENCODING)
    if training.is_whole and test.is_whole:
        compared, held_out, (scored, by_trees) = None, test.sample, scored_with_trees(test.sample, model)
    else:
        from catleaf.pipeline.dask.evaluate import from_partitions

        compared, held_out, (scored, by_trees) = from_partitions(model, training, test, settings)
    findings = audit(preparation, training.sample, encoding, held_out, settings, compared)
    raise_or_warn(findings, settings.audit)
    if by_trees:
        baselines = baselines | {"trees": baseline_figures(by_trees)}
    else:
        baselines = baselines | on_samples(lambda rounds: trees_alone(rounds, settings, model.task), training, test)
    validated = cross_validate(training.sample, settings)
    assessment = assess(model, scored, baselines, validated, training.sample, findings, settings, earlier_warnings())
    assessment = assessment.by_column(model, preparation.preparer, training.sample, test.sample)
    write_archive(assessment, workspace.ASSESSMENT)
    return assessment.results()
