"""Which parameters mattered: each one's share of the differences between the trials."""

from collections import defaultdict
from dataclasses import replace

import numpy as np
from optuna.importance import FanovaImportanceEvaluator, get_param_importances

from catleaf.pipeline.tuning.proposals import study_of
from catleaf.pipeline.tuning.space import METHOD, Method
from catleaf.pipeline.tuning.trials import Trial
from catleaf.validation.split import middle_ranks


def importance(methods: list[Method], trials: list[Trial]) -> dict[str, float]:
    """Each parameter's share, largest first. Between methods it goes to encode.method, and within one by fANOVA.

    It is the variance of the losses' ranks, so that one dreadful trial does not decide it.
    """
    trials = [trial for trial in trials if trial.loss is not None]
    ranks = middle_ranks(np.array([trial.loss for trial in trials]))
    trials = [replace(trial, loss=rank) for trial, rank in zip(trials, ranks - ranks.mean(), strict=True)]
    shares: dict[str, float] = defaultdict(float)
    for name in dict.fromkeys(trial.method for trial in trials):
        of_method = [trial for trial in trials if trial.method == name]
        losses = np.array([trial.loss for trial in of_method])
        shares[METHOD] += len(of_method) * losses.mean() ** 2
        if method := next((method for method in methods if method.name == name), None):
            for parameter, share in _within(method, of_method).items():
                shares[parameter] += share * len(of_method) * losses.var()
    # A method with too few draws has variance that goes to no parameter, so the shares may add up to less than 1.
    total = len(ranks) * ranks.var()
    return {
        name: shares[name] / total for name in sorted(shares, key=lambda name: -shares[name]) if shares[name] > 1e-9
    }


def _within(method: Method, trials: list[Trial]) -> dict[str, float]:
    varied = [name for name in method.ranges if len({repr(trial.changes.get(name)) for trial in trials}) > 1]
    if len(varied) < 2:
        return dict.fromkeys(varied, 1.0)
    study = study_of(method, trials)
    if len({trial.value for trial in study.trials}) < 2:
        return {}
    return get_param_importances(study, evaluator=FanovaImportanceEvaluator(seed=0), params=varied)
