"""What to try next. It follows from the seed and the trials so far, so a search that resumes takes the same path."""

import math

import numpy as np
import optuna

from catleaf.core.settings.sections import Settings
from catleaf.pipeline.tuning.space import Method
from catleaf.pipeline.tuning.trials import Trial, Trials

_RANDOM_TRIALS = 6
_DRAWS = 100
# Each method is tried this much less often than the next better one.
_DECAY = 0.4


def propose(methods: list[Method], trials: Trials, start: Settings) -> Trial | None:
    """The next trial: the start, then each method as params.yaml has it, then draws. None once all is tried."""
    number, tried = len(trials.all), [trial.changes for trial in trials.all]
    if not number:
        return Trial(0, start.encode.method, {}, {})
    random = np.random.RandomState([start.tune.seed, number])
    for method in methods:
        if not trials.of(method.name):
            drawn = _draw(method, [], random)
            drawn = {name: drawn[name] for name in drawn if name not in method.usual}
            return Trial(number, method.name, drawn, method.changes(drawn, start))
    ranked = sorted(methods, key=lambda method: _best_loss(trials.of(method.name)))
    # A method that has only failed, as one that cannot keep a constraint will, is the last resort.
    weights = np.array([1 if _best_loss(trials.of(method.name)) < math.inf else 1e-9 for method in ranked])
    weights = weights * _DECAY ** np.arange(len(ranked))
    for at in random.choice(len(ranked), len(ranked), replace=False, p=weights / weights.sum()):
        method = ranked[at]
        for attempt in range(_DRAWS):
            # Where few values are left, the model of the trials would keep pointing at the best of the old ones.
            drawn = _draw(method, [] if attempt else trials.of(method.name), random)
            if (changes := method.changes(drawn, start)) not in tried:
                return Trial(number, method.name, drawn, changes)
    return None


def study_of(method: Method, trials: list[Trial], seed: int = 0) -> optuna.Study:
    """A study of those trials that have a loss and a value in each of the method's ranges."""
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    study = optuna.create_study(sampler=optuna.samplers.TPESampler(n_startup_trials=_RANDOM_TRIALS, seed=seed))
    study.add_trials(
        optuna.trial.create_trial(params=trial.drawn, distributions=method.distributions, value=trial.loss)
        for trial in trials
        if trial.loss is not None and trial.drawn.keys() == method.ranges.keys()
    )
    return study


def _draw(method: Method, trials: list[Trial], random: np.random.RandomState) -> dict[str, float]:
    return study_of(method, trials, random.randint(2**31)).ask(method.distributions).params


def _best_loss(trials: list[Trial]) -> float:
    return min((trial.loss for trial in trials if trial.loss is not None), default=math.inf)
