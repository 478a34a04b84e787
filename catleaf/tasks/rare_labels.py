"""Telling two outcomes with a few slips, which must not pass for classes, from several classes and from counts."""

import re

from catleaf.tasks.labels import NUMBER, answers_yes_or_no, is_misspelt, yes_and_no

WHOLE = re.compile(r"[+-]?\d+")
# With more than this share of the rows, the other labels are no mere slips.
_MOST_SLIPS = 0.25
# Below these shares a third label is a slip: beside yes and no, and beside any two.
_RARE_ANSWER, _RARE_LABEL = 0.05, 0.01
_ROWS_OF_A_CLASS = 30
_HANDFUL = 5
_MANY_AMOUNTS = 10


def has_rare_labels(counts: dict[str, int], only_if_plain: bool = False) -> bool:
    """Whether three folded labels or more, the commonest first, are two outcomes and some slips.

    `only_if_plain` lets rare classes pass.
    """
    if counts_something(counts):
        return False
    rows, answers = sum(counts.values()), yes_and_no(counts)
    if answers and _slips_beside_yes_and_no(counts, answers):
        return True
    pair, others = list(counts)[:2], dict(list(counts.items())[2:])
    second, share = counts[pair[1]], sum(others.values()) / rows
    misspelt = {other for other in others if any(is_misspelt(other, usual) for usual in pair)}
    if share <= 0.1 and len(misspelt) == len(others):
        return True
    # Amounts that are nearly always zero have no second outcome.
    amounts = len(others) > _MANY_AMOUNTS and share * rows > second and all(map(NUMBER.fullmatch, counts))
    if amounts or (only_if_plain and not misspelt):
        return False
    if share <= _RARE_LABEL and max(others.values()) < _ROWS_OF_A_CLASS:
        return True
    # In a tiny table, a code that occurs once is as likely a class as a slip.
    codes = all(map(WHOLE.fullmatch, counts)) and set(pair) != {"0", "1"}
    each_rare = all(
        count == 1 or ((count < _HANDFUL or label in misspelt) and count <= second / _HANDFUL)
        for label, count in others.items()
    )
    return each_rare and share * rows < second - 0.5 and share <= (_RARE_ANSWER if codes else 0.2)


def _slips_beside_yes_and_no(counts: dict[str, int], answers: list[str]) -> bool:
    rows, others = sum(counts.values()), {label: count for label, count in counts.items() if label not in answers}
    share = sum(others.values()) / rows
    if all(map(answers_yes_or_no, others)):
        return True
    if all(map(NUMBER.fullmatch, counts)):
        return share <= _RARE_ANSWER and set(answers) == set(list(counts)[:2])
    bare = [re.sub(r"\W", "", other) for other in others]
    respelt = any(answers_yes_or_no(label) or any(is_misspelt(label, answer) for answer in answers) for label in bare)
    return share <= _MOST_SLIPS and (respelt or max(others.values()) <= max(_HANDFUL - 1, _RARE_ANSWER * rows))


def counts_something(counts: dict[str, int]) -> bool:
    """Whether the labels are counts: from zero up each is rarer than the last, and too common for slips."""
    rows = [counts.get(str(value), 0) for value in range(4)]
    return rows == sorted(rows, reverse=True) and rows[2] >= max(10, rows[1] / 50) and 0 < rows[3] < rows[1] / 2
