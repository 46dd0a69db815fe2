"""Refusing a model that was fitted on the rows that are to validate it."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import tee
from typing import Any

import numpy as np
from sklearn.utils import get_tags

from votary.errors import InputError, Remedy
from votary.evaluation.evidence import MIN_ROWS
from votary.support.arrays import Floats, Integers
from votary.support.parallel import LocalExecutor
from votary.training.fitting import Fitting
from votary.training.folds import make_folds
from votary.training.importing.imprints import Imprint, find_imprints
from votary.training.importing.layouts import Layout
from votary.training.importing.members import ImportedMembers
from votary.training.importing.structure import library_of, steps_of
from votary.training.job import FitJob
from votary.training.roster.selection import select_members
from votary.training.roster.specs import TableShape

# These quick members show how much the validation rows can teach. The quickest is first.
_REFERENCES = {
    "linear": {},
    "extra_trees": {"n_estimators": 25},
    "boosting": {"max_iter": 40, "learning_rate": 0.15},
}
_MAX_ROWS = 1500
# Shares of the best reference's loss. A loss under the first confirms a likely imprint, and one
# under the second is suspect by itself.
_CONFIRMING_SHARE = 0.8
_SUSPECT_SHARE = 0.25
_EASY_LOSS = 5  # Of classes. A reference with less loss makes only a few mistakes.
_CLEARING_CHANCE = 0.99  # Training rows all but never fit an imprint as loosely as this.
_FEW_SHARE = 0.25  # With fewer coefficients for each row, least squares keeps most of the noise.
_IF_IT_WAS = "If it was, its scores and its weight are too high: give other rows."


def check_rows_are_new(job: FitJob, imported: ImportedMembers) -> list[str]:
    """Refuse a member that surely knows the validation rows, and warn of one that may."""
    values = job.values[job.held_out]
    # A few distinct rows, such as those of a designed experiment, fit any imprint by chance.
    if len(np.unique(np.nan_to_num(values.numbers), axis=0)) < MIN_ROWS:
        return []
    targets = job.targets[job.held_out]
    references = _References(job)
    layout = Layout.of(values.numbers)
    warnings = []
    for name, member in imported.members.items():
        misses = _misses(member.opinions, targets)
        model, frames = imported.originals[name]
        imprints = find_imprints(model, frames.parts(values), values.numbers, misses, layout)
        for imprint in imprints:
            # Every fifth day of a series fills a tree's leaves more evenly than chance, though new.
            if imprint.is_proof or (
                not layout.is_series and _is_confirmed(imprint, misses, references)
            ):
                raise _refusal(name, imprint)
        if any(imprint.is_ambiguous for imprint in imprints):
            warnings.append(
                f"Member {name!r} was fitted on rows like the validation rows in all but perhaps "
                "their targets. Either these are another period of the same panel, or it was "
                f"fitted on these. {_IF_IT_WAS}"
            )
            continue
        is_cleared = imprints and all(imprint.chance > _CLEARING_CHANCE for imprint in imprints)
        if is_cleared or not _could_memorise(model, len(values)):
            continue
        least = _EASY_LOSS if job.schema.target.classes else 0
        if references.are_outdone(misses, _SUSPECT_SHARE, least):
            warnings.append(
                f"Member {name!r} far outdoes what the validation rows can teach. Either it "
                f"learned from many more rows, or it was fitted on these. {_IF_IT_WAS}"
            )
    return warnings


def _is_confirmed(imprint: Imprint, misses: Floats, references: "_References") -> bool:
    """Say whether a member's score bears out an imprint that is short of proof."""
    if imprint.is_likely:
        return references.are_outdone(misses, _CONFIRMING_SHARE)
    return imprint.is_hint and references.are_outdone(misses, _SUSPECT_SHARE)


def _refusal(name: str, imprint: Imprint) -> InputError:
    was = "was" if imprint.is_proof else "seems to have been"
    advice = "If these rows are new to it, as its customers' next month is, give {}."
    return InputError(
        f"Member {name!r} {was} fitted on rows of the validation table: {imprint.finding}. Its "
        "scores, intervals and weight would be wrong. Give rows that it has not seen, such as "
        "newer ones, or fit it again without a random part of its table and give that part.",
        remedy=Remedy("trust_validation", (True,), advice),
    )


def _could_memorise(estimator: Any, row_count: int) -> bool:
    """Return False for a linear model with few coefficients, whose features never saw the target.

    If such a model far outdoes the references, it is because its steps make better features.
    """
    *steps, last = steps_of(estimator)
    if not type(last).__module__.startswith("sklearn.linear_model."):
        return True
    if any(_learns_from_target(step) for step in steps):
        return True
    return not hasattr(last, "coef_") or np.size(last.coef_) > _FEW_SHARE * row_count


def _learns_from_target(step: Any) -> bool:
    """Return whether a step, or a part of it, may have learned from the target."""
    if library_of(step) != "sklearn":
        return True
    parts = [step, *step.get_params().values()]
    return any(
        library_of(part) != "sklearn" or get_tags(part).target_tags.required
        for part in parts
        if hasattr(part, "fit")
    )


class _References:
    """Quick members that are cross-validated on the validation rows, each when it is needed."""

    def __init__(self, job: FitJob) -> None:
        self._sample = np.random.default_rng(job.seed).permutation(len(job.held_out))[:_MAX_ROWS]
        self._losses = _reference_losses(job, job.held_out[self._sample])

    def are_outdone(self, misses: Floats, share: float, least: float = 0) -> bool:
        """Say whether a loss is under a share of each reference's, which must be over `least`."""
        loss = np.sum(misses[self._sample] ** 2)
        self._losses, losses = tee(self._losses)
        return all(least < theirs and loss < share * theirs for theirs in losses)


def _reference_losses(job: FitJob, rows: Integers) -> Iterator[float]:
    """Cross-validate the references on some rows in turn, and yield the loss of each that fits."""
    target = job.schema.target
    targets = job.targets[rows]
    reference_job = replace(
        job,
        values=job.values[rows],
        targets=targets,
        # The references are to fit the rows as well as they can, so they get no constraints.
        schema=replace(job.schema, increasing=(), decreasing=()),
        weights=None,
        folds=make_folds(targets, stratify=bool(target.classes), seed=job.seed),
        final_rows=np.arange(len(rows)),
    )
    shape = TableShape(target.task, len(rows), len(job.schema.columns), len(target.classes))
    specs = select_members(_REFERENCES, shape, seed=job.seed, scale=True)
    fitting = Fitting(reference_job)
    truth = targets[reference_job.held_out]
    for name, spec in specs.items():
        fitting.run({name: spec}, LocalExecutor(jobs=1), lambda done, total: None)
        if name in fitting.fitted:
            yield float(np.sum(_misses(fitting.fitted[name].opinions, truth) ** 2))


def _misses(opinions: Floats, truth: Floats | Integers) -> Floats:
    """Return each outcome less its answer, as (rows, outputs)."""
    if opinions.shape[1] == 1:
        return truth[:, None] - opinions
    return np.eye(opinions.shape[1])[truth.astype(np.int64)] - opinions
