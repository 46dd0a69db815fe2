"""Importing from end to end: open, read the table, compile, and assemble."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from votary.ensemble.decisions import Policy
from votary.errors import InputError, Remedy, quoted
from votary.options import TrainOptions
from votary.training.assembly import TrainedModel, assemble_model
from votary.training.data import TrainingData, read_training_data
from votary.training.findings import examine
from votary.training.fits import on_one_thread
from votary.training.folds import VALIDATION_ROWS, Fold
from votary.training.importing.files import blaming_version, open_models
from votary.training.importing.members import ImportedMembers
from votary.training.importing.memorising import check_rows_are_new
from votary.training.importing.models import describe_model
from votary.training.importing.reader import ImportReader
from votary.training.roster.selection import check_member_name


def assemble_imports(
    name: str, models: Any, validation: Any, options: TrainOptions
) -> TrainedModel:
    """Make a model of fitted models alone. Every row of the table validates."""
    data, imported = import_members(models, validation, options)
    if not options.trust_validation:
        imported.warnings += check_rows_are_new(data.job, imported)
    options = replace(options, members=None)  # No roster is fitted, or recorded.
    findings = examine(data.job)
    return assemble_model(
        name, data, options, imported.members, findings, imported.warnings, imported.notes
    )


def import_members(
    models: Any, validation: Any, options: TrainOptions
) -> tuple[TrainingData, ImportedMembers]:
    """Read a validation table, and make a member of each model."""
    data, reader = _read(models, validation, options, only_theirs=True)
    rows = np.random.default_rng(options.seed).permutation(len(data.job.targets))
    fold = Fold(rows[:0], np.sort(rows[:VALIDATION_ROWS]))
    job = replace(data.job, folds=[fold], final_rows=None)
    # The scores do not rest on folds, so there is nothing to say of how repeats were split.
    data = replace(data, job=job, repeats=None)
    imported = _import(data, reader)
    policy = data.policy or Policy()
    has_own_rule = policy.costs is not None or policy.tuned_for is not None
    if len(imported.members) > 1 or has_own_rule:
        imported.warnings += _unused_decisions(imported)
        return data, imported
    return _with_own_decision(data, imported), imported


def read_with_fitted(table: Any, options: TrainOptions) -> tuple[TrainingData, ImportedMembers]:
    """Read a training job, and import the members that the option `fitted` adds to it."""
    if options.fitted is None:
        return read_training_data(table, options), ImportedMembers()
    if options.validation is None:
        raise InputError(
            "A fitted model can join only with a table of rows that no member was fitted on.",
            remedy=Remedy("validation", advice="Give one with {}."),
        )
    data, reader = _read(options.fitted, table, options, only_theirs=False)
    imported = _import(data, reader)
    imported.warnings += _unused_decisions(imported)
    if not options.trust_validation:
        imported.warnings += check_rows_are_new(data.job, imported)
    return data, imported


def _read(
    models: Any, table: Any, options: TrainOptions, *, only_theirs: bool
) -> tuple[TrainingData, ImportReader]:
    sources = []
    for name, opened in open_models(models).items():
        with blaming_version(name, opened.version_remark):
            sources.append(describe_model(name, opened))
        check_member_name(name, sources[-1].task)
    reader = ImportReader(sources, table, options.categories or {}, only_theirs=only_theirs)
    with on_one_thread():
        return read_training_data(table, options, reader), reader


def _import(data: TrainingData, reader: ImportReader) -> ImportedMembers:
    imported = ImportedMembers()
    checked = reader.checked_rows(data.job.schema)
    with on_one_thread():
        for settled in reader.settled:
            imported.add(settled, data.job, checked)
    return imported


def _with_own_decision(data: TrainingData, imported: ImportedMembers) -> TrainingData:
    """Let a lone model choose its classes as it did, or refuse one whose choices would change."""
    for name, decision in imported.decisions.items():
        if not decision.is_followed:
            raise InputError(
                f"The classes that member {name!r} predicts do not follow from its probabilities, "
                "so Votary would answer differently. Put it in a CalibratedClassifierCV.",
                remedy=Remedy("cost", advice="Or let its probabilities decide, by giving {}."),
            )
        threshold = decision.threshold
        if threshold is not None:
            label = data.job.schema.target.classes[threshold.positive]
            imported.notes.append(
                f"Member {name!r} chooses {quoted(label)} from a probability of "
                f"{threshold.probability:.6g}, and so does this model."
            )
            return replace(data, policy=replace(data.policy or Policy(), own_threshold=threshold))
    return data


def _unused_decisions(imported: ImportedMembers) -> Iterator[str]:
    for name, decision in imported.decisions.items():
        if decision.threshold is not None or not decision.is_followed:
            yield (
                f"Member {name!r} does not always predict its most probable class, as by a "
                "threshold of its own. Here only its probabilities are used."
            )
