"""Answering validation rows with combiners that were not fitted on them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from votary.ensemble.combiners import Validation
from votary.ensemble.combiners.base import Fit
from votary.ensemble.decisions import Policy, fit_quantiles, learn_rule
from votary.errors import InputError
from votary.evaluation.outcomes import Outcomes
from votary.evaluation.scorer import Answers
from votary.support.arrays import Floats, Integers
from votary.training.folds import FOLDS


@dataclass(frozen=True, eq=False)
class ValidationDesign:
    """How the validation rows are used to score combiners."""

    blocks: Integers  # Each block is answered by a combiner that is fitted on other blocks.
    groups: Integers | None = None
    # For blocks in time order: rows from before the first, and each row's baseline from its past.
    warm_up: Validation | None = None
    baselines: Floats | None = None

    @classmethod
    def of_one_fold(cls, rows: int, groups: Integers | None) -> "ValidationDesign":
        """Deal rows that are in random order into blocks, with each group in one."""
        units = np.arange(rows) if groups is None else np.unique_inverse(groups).inverse_indices
        if not units.any():
            raise InputError("Too few rows or groups are held out to validate on.")
        return cls(units % FOLDS, groups)

    def of_members(self, members: Sequence[int]) -> "ValidationDesign":
        """Return the design for validation rows that have only some members' opinions."""
        if self.warm_up is None:
            return self
        return replace(self, warm_up=self.warm_up.of_members(members))

    def outcomes(self, validation: Validation) -> Outcomes:
        periods = None if self.warm_up is None else self.blocks
        return Outcomes(validation.targets, validation.weights, self.groups, periods)

    def in_row_order(self, by_block: Answers) -> Answers:
        """Put answers that come block after block in the order of the validation rows."""
        return by_block[np.argsort(np.argsort(self.blocks, kind="stable"))]

    def fitted_for(self, block: int, validation: Validation) -> Validation:
        """Return the rows that a combiner may learn from in order to answer one block."""
        if self.warm_up is None:
            return validation[self.blocks != block]
        return self.warm_up.followed_by(validation[self.blocks < block])


def fit_and_predict(
    fit: Fit, policy: Policy | None, fitted_on: Validation, rows: Validation
) -> Answers:
    """Fit a combiner with its decision rule or quantiles on some rows, and answer others."""
    combiner = fit(fitted_on)
    outputs = combiner.combine(rows.opinions)
    if policy is None:
        quantiles = None
        if rows.quantile_opinions is not None:
            quantiles = fit_quantiles(combiner, fitted_on)(outputs, rows.quantile_opinions)
        return Answers(outputs, outputs.argmax(axis=1), quantiles=quantiles)
    rule = learn_rule(policy, combiner, fitted_on)
    outputs = rule.calibrated(outputs)
    return Answers(outputs, policy.choose(outputs, rule.cut), rule.review(policy, outputs))


def cross_fit(
    fit: Fit,
    policy: Policy | None,
    validation: Validation,
    design: ValidationDesign,
    members: Mapping[int, Sequence[int]] | None = None,
) -> Answers:
    """Answer each block with a combiner and a decision rule that are fitted on other blocks.

    `members` holds those to use for each block, if not all.
    """
    by_block = []
    for block in np.unique(design.blocks):
        fitted_on = design.fitted_for(block, validation)
        rows = validation[design.blocks == block]
        if members is not None:
            fitted_on = fitted_on.of_members(members[block])
            rows = rows.of_members(members[block])
        by_block.append(fit_and_predict(fit, policy, fitted_on, rows))
    return design.in_row_order(Answers.concatenate(by_block))
