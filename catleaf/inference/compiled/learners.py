"""A learner with its compiled loop behind its `score`."""

from copy import copy
from functools import cache

from catleaf.learners import Learner


def compiled_learner(learner: Learner) -> Learner:
    """The loop is set up when it first scores."""
    twin, scorer = copy(learner), cache(learner.compiled)
    vars(twin)["score"] = lambda inputs: scorer()(inputs)
    return twin
