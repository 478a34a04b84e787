"""What "beyond chance" means to the audit and to the search for entities and duplicates.

Evidence is measured as surprise: minus the logarithm of Chernoff's bound on the probability that chance gives as much.
"""

import math

# Four standard errors, in nats.
_ENOUGH = 8.0
# For a search whose tries cannot be counted. About 400, which leaves chance less than one in a million.
MANY_TRIES = math.exp(6)


def beyond_chance(surprise: float, tries: float = 1) -> bool:
    """Whether the evidence is enough, by Bonferroni's rule where it is the best of several `tries`."""
    return bool(surprise > _ENOUGH + math.log(tries))


def normal_surprise(excess: float, error: float) -> float:
    """The surprise of an estimate with this standard error that lies `excess` above what chance gives."""
    if not excess > 0:
        return 0.0
    return (excess / error) ** 2 / 2 if error else math.inf


def binomial_surprise(hits: int, draws: int, probability: float) -> float:
    """The surprise of as many hits or more, where chance gives each draw this probability."""
    if hits <= probability * draws:
        return 0.0
    outcomes = (hits, probability), (draws - hits, 1 - probability)
    return sum(count * math.log(count / draws / expected) for count, expected in outcomes if count)
