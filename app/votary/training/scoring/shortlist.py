"""Choosing a few members from many, without letting the choice flatter their score."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

import numpy as np

from votary.ensemble.combiners import COMBINERS, Validation
from votary.ensemble.combiners.base import Fit
from votary.ensemble.decisions import Policy
from votary.evaluation.scorer import Answers
from votary.training.scoring.cross_fitting import ValidationDesign, cross_fit

MAX_MEMBERS = 16  # This bounds the time that a row takes.
_LEAST_SHARE = 0.01  # Of the stack's coefficients.


@dataclass(frozen=True, eq=False)
class Shortlist:
    """The members that are kept, and those that would be if each block of rows were unknown.

    Among many members some look good by luck, on the very rows that chose them. So a combiner
    answers each block with the members that the other blocks choose.
    """

    kept: list[int]
    by_block: Mapping[int, list[int]]
    validation: Validation  # With all the candidates' opinions.
    design: ValidationDesign

    @classmethod
    def choose(
        cls, validation: Validation, design: ValidationDesign, required: Collection[int] = ()
    ) -> "Shortlist":
        """Keep the members that earn a weight, and the required ones."""

        def chosen_on(rows: Validation) -> list[int]:
            return sorted({*_earning_weight(rows), *required})

        by_block = {
            block: chosen_on(design.fitted_for(block, validation))
            for block in np.unique(design.blocks).tolist()
        }
        return cls(chosen_on(validation), by_block, validation, design)

    def cross_fit(self, fit: Fit, policy: Policy | None) -> Answers:
        """Answer each block with members and a combiner that owe nothing to its rows."""
        return cross_fit(fit, policy, self.validation, self.design, self.by_block)


def _earning_weight(validation: Validation) -> list[int]:
    """Drop the members that a stack gives least weight, in stages, as their likes then gain."""
    members = np.arange(validation.members)
    while True:
        stack = COMBINERS["stacking"].fit(validation.of_members(members.tolist()))
        coefficients = stack.parameters["coefficients"]
        earners = np.count_nonzero(coefficients > _LEAST_SHARE * coefficients.sum())
        room = max(MAX_MEMBERS, 2 * len(members) // 3)
        count = max(min(int(earners), room), 1)
        if count == len(members):
            return [int(member) for member in members]
        members = np.sort(members[np.argsort(-coefficients, kind="stable")[:count]])
