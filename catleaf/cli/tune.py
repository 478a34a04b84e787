"""catleaf tune"""

import importlib.util
import math
from argparse import Namespace
from pathlib import Path

from catleaf.cli.flags import check_plot
from catleaf.cli.outputs import PLOT, check_outputs
from catleaf.core.atomic import write_text
from catleaf.core.console import tell
from catleaf.core.errors import CatleafError, plural
from catleaf.core.settings.params import load_settings
from catleaf.core.settings.sections import Settings
from catleaf.pipeline.project.scratch_clone import require_commit, scratch_clone
from catleaf.pipeline.project.shell import require_dvc_and_git

_TRIALS = 40


def run(options: Namespace) -> None:
    settings = _checked(options)
    # Optuna is optional, so these come after the checks.
    from catleaf.pipeline.project.tuning import SEARCHES, only_search, open_search, run_experiment
    from catleaf.pipeline.tuning.importance import importance
    from catleaf.pipeline.tuning.report import as_svg, as_text

    with only_search():
        search = open_search(settings)
        trials = search.trials.all
        with scratch_clone(Path(), Path(settings.input_dir), SEARCHES / "clones") as clone:
            # This comes first, so that a pipeline that cannot run fails before the search and not after it.
            runs = {0: run_experiment(clone, search, 0, {})}
            if trials:
                tell("resuming after %s, from %s", plural(len(trials) - 1, "trial"), search.trials.path)
            count = options.trials or (math.inf if options.minutes else _TRIALS)
            search.run(count, 60 * (options.minutes or math.inf))
            if len(trials) == 1:
                raise CatleafError("Only the starting point was tried. Raise --minutes, or widen tune.ranges.")
            if all(trial.error for trial in trials[1:]):
                raise CatleafError(f"Every trial failed, so change tune.ranges. The first: {trials[1].error}")
            runs |= {trial.number: run_experiment(clone, search, trial.number, trial.changes) for trial in search.best}
    shares, plot = importance(search.methods, trials), options.plot or search.trials.path.with_name("plot.svg")
    write_text(plot, as_svg(search, shares))
    tell("wrote %s", plot)
    print(as_text(search, runs, shares), end="")


def _checked(options: Namespace) -> Settings:
    for flag in ("trials", "minutes"):
        if (value := getattr(options, flag)) is not None and not 0 < value < math.inf:
            raise CatleafError(f"--{flag} is {value}. Give a number above 0.")
    check_plot(options.plot)
    check_outputs([(options.plot, PLOT)], [])
    require_dvc_and_git()
    if importlib.util.find_spec("optuna") is None:
        raise CatleafError("This needs Optuna. Install catleaf's pipeline extra, or run: pip install optuna")
    if not (Path("dvc.yaml").is_file() and Path(".dvc").is_dir()):
        raise CatleafError("There is no DVC project here. Go to a project's folder, or make one with `catleaf init`.")
    settings = load_settings()
    if settings.engine.kind != "local":
        raise CatleafError("catleaf tune works in memory. Set engine.kind to local, and tune on a sample that fits.")
    require_commit(Path(), Path(settings.input_dir))
    return settings
