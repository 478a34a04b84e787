"""The encode step: an encoder, the training rows' features, and validation folds for the learners' own choices."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from operator import call

import numpy as np

from catleaf.core.console import log, quiet
from catleaf.core.errors import plural
from catleaf.core.saved.records import saved
from catleaf.core.settings.sections import Settings
from catleaf.core.threads import side_by_side
from catleaf.features.blocks.newcomer import Newcomer
from catleaf.features.encoder import Encoded, Encoder, Inputs
from catleaf.features.level.choice import choose_following
from catleaf.features.methods import choose_encoder
from catleaf.features.objective import require_meaning, with_objective
from catleaf.features.quick import gains_of_features
from catleaf.features.sampling import down_sampled
from catleaf.features.schemes import CrossFit
from catleaf.prepare.rows import Examples
from catleaf.tasks import Task
from catleaf.tasks.regression import Regression
from catleaf.trees.ensemble import Ensemble
from catleaf.trees.grow import describe_boosting
from catleaf.validation.split import Fold, validation_folds


@saved("trial")
@dataclass
class ValidationFold:
    """The encoder fitted again without some training rows, which so become honest validation rows.

    Validating on the main encoding would not do: its trees and its statistics have seen every label.
    """

    fit: Encoded
    valid: Encoded
    trees: Ensemble | None


@saved("encoding", trials="folds")
@dataclass
class Encoding:
    task: Task
    encoder: Encoder
    training: Encoded
    folds: list[ValidationFold]
    in_time: bool = False

    @property
    def inputs(self) -> Inputs:
        return Inputs(self.encoder, self.training.matrix, self.training.leaves)

    @property
    def validation_labels(self) -> tuple[np.ndarray, np.ndarray]:
        """The outcomes and the weights of the folds' validation rows, end to end."""
        valid = [fold.valid for fold in self.folds]
        return np.concatenate([rows.y for rows in valid]), np.concatenate([rows.weight for rows in valid])

    @property
    def observed_labels(self) -> tuple[np.ndarray, np.ndarray]:
        """The same with the level back in, as predictions are."""
        y, weight = zip(*(self.encoder.observed(fold.valid) for fold in self.folds), strict=True)
        return np.concatenate(y), np.concatenate(weight)

    @cached_property
    def gains(self) -> list[np.ndarray]:
        """For each fold, what each of the trees' features is worth among its own rows."""
        return [gains_of_features(self.task, fold.fit.for_trees(self.encoder), fold.fit) for fold in self.folds]

    def with_task(self, task: Task, settings: Settings) -> "Encoding":
        """The same encoding under another objective. Only the leaves depend on that, so only they are grown again."""
        if task == self.task or not self.encoder.leaves:
            return replace(self, task=task)
        encoder, training = self.encoder.with_leaves(self.training, task, settings)
        folds = []
        for fold in self.folds:
            with quiet():
                regrown, fit = self.encoder.with_leaves(fold.fit, task, settings)
            folds.append(_with_leaves(regrown, fit, fold.valid))
        return Encoding(task, encoder, training, folds, self.in_time)

    def validation_loss(self, score: np.ndarray) -> float:
        """The loss of raw scores for the folds' validation rows, end to end."""
        y, weight = self.validation_labels
        # Whatever a number's objective, it is judged by its squared error.
        if isinstance(task := self.task, Regression):
            return (task.loss(y, task.predictions(score), weight) / task.scale) ** 2
        return float(np.average(task.losses(y, score), weights=weight))


def encode(examples: Examples, settings: Settings, with_folds: bool = True) -> Encoding:
    """Choose and fit the encoder. It must read nothing under `train`, whose changes reuse a cached encoding."""
    unfitted, examples = unfitted_encoder(examples, settings)
    encoding = _fitted_encoding(unfitted, examples, settings, with_folds)
    report_encoder(encoding.encoder, examples, settings)
    return encoding


def unfitted_encoder(examples: Examples, settings: Settings, whole: bool = True) -> tuple[Encoder, Examples]:
    """Choose the blocks on the training rows, or on a sample that is not the `whole` of them.

    Also return the rows as they are to be fitted, with their objective.
    """
    both_kinds, examples = examples.split_by == "mixed", examples.inside
    require_meaning(examples.task, settings)
    following = choose_following(examples, settings, whole)
    flat, _ = following.flattened(examples, settings)
    unfitted = choose_encoder(flat, settings)
    examples = replace(examples, task=with_objective(unfitted.blocks, flat, settings, following.lowest))
    unfitted = following.added_to(unfitted, examples.rows)
    if both_kinds and (column := examples.rows.entity_column) is not None:
        newcomer = Newcomer.of(examples.rows, column, unfitted.statistics.keys)
        unfitted = replace(unfitted, blocks=[*unfitted.blocks, newcomer])
    return unfitted, examples


def _fitted_encoding(unfitted: Encoder, examples: Examples, settings: Settings, with_folds: bool = True) -> Encoding:
    """Fit an encoder that is chosen already, on all rows and in each validation fold."""
    jobs = [
        partial(_fitted_fold, unfitted, examples, fold, with_other_folds(settings, number + 1))
        for number, fold in enumerate(validation_folds(examples, settings.loo.seed) if with_folds else [])
        # Down-sampling can leave a small fold nothing to validate on.
        if len(down_sampled(examples.take(fold[1]), settings))
    ]
    (encoder, training), *folds = side_by_side(call, [partial(unfitted.fit, examples, settings), *jobs], examples.shape)
    return Encoding(examples.task, encoder, training, folds, examples.split_by == "time")


def for_new_entities(encoding: Encoding, examples: Examples, settings: Settings) -> Encoding:
    """The same features, without leaves, as they are for rows whose entity is new. Folds hold entities out whole."""
    unfitted, hidden = replace(encoding.encoder, leaves=None), replace(examples.as_new_entities, task=encoding.task)
    partitions = encoding.training.partitions
    anonymous = (partitions.encoded_as_new_entities if partitions else _fitted_encoding)(unfitted, hidden, settings)
    # A statistic of the entity is one constant for new rows. In training rows it is the other folds' prior, by which
    # trees would learn each fold's mean.
    constant = np.all([np.ptp(fold.valid.matrix, axis=0) == 0 for fold in anonymous.folds], axis=0)
    for rows in anonymous.training, *(fold.fit for fold in anonymous.folds):
        rows.matrix[:, constant] = 0
    return anonymous


def _fitted_fold(unfitted: Encoder, examples: Examples, fold: Fold, settings: Settings) -> ValidationFold:
    fit, valid = map(examples.take, fold)
    with quiet():
        return validation_fold(*unfitted.fit(fit, settings), valid, settings)


def validation_fold(encoder: Encoder, fit: Encoded, valid: Examples, settings: Settings) -> ValidationFold:
    """Encode a fold's validation rows by the encoder that its other rows have fitted."""
    return _with_leaves(encoder, fit, encoder.encoded(down_sampled(encoder.held_out(valid), settings)))


def _with_leaves(encoder: Encoder, fit: Encoded, valid: Encoded) -> ValidationFold:
    if trees := encoder.trees:
        valid = replace(valid, leaves=trees.leaves(valid.for_trees(encoder)))
    return ValidationFold(fit, valid, trees)


def with_other_folds(settings: Settings, draw: int) -> Settings:
    """Reseed the statistics' folds.

    Other folds for the statistics give other noise, which an average of several models cancels.
    """
    return settings.model_copy(update={"loo": settings.loo.model_copy(update={"seed": settings.loo.seed + draw})})


def report_encoder(encoder: Encoder, examples: Examples, settings: Settings) -> None:
    for line in (f"{encoder.method}: {_summary(encoder, examples, settings)}", *encoder.decisions):
        log.info("%s", line)


def _summary(encoder: Encoder, examples: Examples, settings: Settings) -> str:
    features, keys, loo = plural(len(encoder.tree_features), "feature"), encoder.statistics.keys, settings.loo
    if encoder.trees:
        return f"{encoder.trees.leaf_counts.sum():,} leaves over {features}, from {describe_boosting(settings.gb)}"
    if not keys:
        return f"{features}, no target statistics"
    return (
        f"{features}, with statistics on {plural(len(keys), 'key')} "
        f"(scheme {CrossFit(examples, loo).scheme}, {loo.folds} folds, "
        f"{f'encoder {loo.encoder}' if loo.encoder else f'smoothing {loo.smoothing}'})"
    )
