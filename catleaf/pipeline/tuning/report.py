"""What a search found, in words and as a plot."""

from itertools import accumulate

from catleaf.core.errors import plural
from catleaf.evaluate.comparison import Run, compare
from catleaf.evaluate.report.charts import Axis, Chart
from catleaf.evaluate.report.page import render
from catleaf.evaluate.report.text_table import plain_table
from catleaf.evaluate.verdict import shown_loss
from catleaf.pipeline.tuning.search import Search

_BARS = 9
# Fewer say more about the draws than about the parameters.
_ENOUGH_TRIALS = 20


def as_text(search: Search, runs: dict[int, Run], shares: dict[str, float]) -> str:
    task, trials = search.examples.task, search.trials.all[1:]
    rows = [["experiment", "cross-validated", "changes"]]
    for trial in (trial for trial in search.trials.ranked if trial.number in runs):
        rows.append([runs[trial.number].name, shown_loss(task, trial.loss or 0), trial.in_words])
    stopped = sum(not trial.finished and not trial.error for trial in trials)
    failed = [trial for trial in trials if trial.error]
    lines = [
        plain_table(rows),
        "",
        f"Ranked by {task.loss_title} in {len(search.folds)} folds of the {len(search.examples):,} training rows. "
        f"Of {plural(len(trials), 'trial')}, {stopped} stopped early.",
        *(f"{len(failed)} failed, the first with: {trial.error}" for trial in failed[:1]),
    ]
    if shares:
        most = ", ".join(f"{name} ({share:.0%})" for name, share in list(shares.items())[:3])
        lines.append(f"What mattered most{', roughly, on so few trials' * (len(trials) < _ENOUGH_TRIALS)}: {most}.")
    return "\n".join([*lines, "", verdict(search, runs)]) + "\n"


def verdict(search: Search, runs: dict[int, Run]) -> str:
    """Judge the best trial on rows that had no part in the choice, since it owes some of its lead to luck."""
    task, winner = search.examples.task, search.trials.ranked[0]
    if not winner.number:
        return "Verdict: no trial beat the starting point in cross-validation. Keep params.yaml as it is."
    start, best = runs[0], runs[winner.number]
    comparison = compare([start, best], start.name, [], by_loss=True)
    entry, before = comparison.entry(best.name), start.held_out.pooled().loss
    assert entry
    change, low, high = (100 * end / (before or 1) for end in entry.estimate)
    finding, advice = {
        "better": ("better than", f"To use it: dvc exp apply {best.name}"),
        "within noise": ("within noise of", f"Either will do. To use it: dvc exp apply {best.name}"),
        "worse": ("worse than", "Keep params.yaml as it is."),
    }[entry.verdict]
    return (
        f"Verdict: {best.name} is {finding} the starting point.\n"
        f"On the {comparison.rows:,} held-out rows, which had no part in the choice, its {task.loss_title} is "
        f"{shown_loss(task, entry.loss)} against {shown_loss(task, before)}: "
        f"{change:+.1f}% (95%: {low:+.1f}% to {high:+.1f}%).\n" + advice
    )


def as_svg(search: Search, shares: dict[str, float]) -> str:
    trials = [(trial.number, trial.loss, trial.finished) for trial in search.trials.all if trial.loss is not None]
    start, last = trials[0][1], max(len(search.trials.all) - 1, 1)
    finished = [(number, loss) for number, loss, whole in trials if whole]
    # One dreadful trial would flatten all the others.
    losses = sorted(loss for _, loss, _ in trials)
    top = max(start, losses[int(0.9 * len(losses))])
    y = Axis.around(f"cross-validated {search.examples.task.loss_title}", [losses[0], top])
    bests = list(accumulate((loss for _, loss in finished), min))
    ends = [number for number, _ in finished[1:]] + [last]
    chart = Chart(
        "Each trial",
        Axis.around("trial", [0, max(last, 5)]),
        y,
        line=[(x, best) for (begin, _), end, best in zip(finished, ends, bests, strict=True) for x in (begin, end)],
        dots=list(finished),
        cloud=[(number, loss) for number, loss, whole in trials if not whole],
        guide=[(0, start), (max(last, 5), start)],
    )
    return render("tuning.svg", chart=chart, shares=list(shares.items())[:_BARS], clipped=losses[-1] > y.high) + "\n"
