from catleaf.core.settings import workspace
from catleaf.evaluate.baselines import fixed_baselines
from catleaf.prepare.store import read_examples
from catleaf.tasks import Figures


def baselines() -> Figures:
    return fixed_baselines([(read_examples(workspace.TRAINING_ROWS), read_examples(workspace.TEST_ROWS))])
