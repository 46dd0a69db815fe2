"""Importing from end to end: open, read the table, compile, and assemble."""

from dataclasses import replace
from typing import Any

import numpy as np

from votary.errors import InputError, Remedy
from votary.options import TrainOptions
from votary.support.arrays import Integers
from votary.training.assembly import TrainedModel, assemble_model
from votary.training.data import TrainingData, read_training_data
from votary.training.findings import examine
from votary.training.folds import VALIDATION_ROWS, Fold
from votary.training.importing.files import open_models
from votary.training.importing.inputs import Inputs
from votary.training.importing.members import ImportedMembers
from votary.training.importing.memorising import memorising_warnings
from votary.training.importing.models import describe_model
from votary.training.importing.reading import ImportReader
from votary.training.roster.selection import check_member_name


def assemble_imports(
    name: str, models: Any, validation: Any, options: TrainOptions
) -> TrainedModel:
    """Make a model of fitted models alone. Every row of the table validates."""
    data, reader = _read(models, validation, options, only_theirs=True)
    rows = np.random.default_rng(options.seed).permutation(len(data.job.targets))
    fold = Fold(rows[:0], np.sort(rows[:VALIDATION_ROWS]))
    job = replace(data.job, folds=[fold], final_rows=None)
    # The scores do not rest on folds, so there is nothing to say of how repeats were split.
    data = replace(data, job=job, repeats=None)
    imported = _import(data, reader, validation, fold.held_out)
    options = replace(options, members=None)  # No roster is fitted, or recorded.
    return assemble_model(
        name, data, options, imported.members, examine(job), imported.warnings, imported.notes
    )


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
    rows = data.job.held_out - len(data.training)
    return data, _import(data, reader, options.validation, rows)


def _read(
    models: Any, table: Any, options: TrainOptions, *, only_theirs: bool
) -> tuple[TrainingData, ImportReader]:
    sources = [describe_model(name, model) for name, model in open_models(models).items()]
    for source in sources:
        check_member_name(source.name, "regression" if source.classes == [] else "classification")
    reader = ImportReader(sources, only_theirs=only_theirs)
    return read_training_data(table, options, reader), reader


def _import(
    data: TrainingData, reader: ImportReader, validation: Any, rows: Integers
) -> ImportedMembers:
    """`rows` are the places of the held-out rows among those of `validation` that have a target."""
    imported = ImportedMembers()
    for inputs in reader.inputs:
        imported.add(inputs, data.job, _original_rows(inputs, validation, rows, data))
    imported.warnings += memorising_warnings(data.job, imported.members)
    return imported


def _original_rows(inputs: Inputs, validation: Any, rows: Integers, data: TrainingData) -> Any:
    """The model's columns of the user's own pandas frame, if it has them by the model's names."""
    names = inputs.model.columns or inputs.columns
    target = data.job.schema.target.name
    if not (hasattr(validation, "iloc") and {*names, target} <= set(validation.columns)):
        return None
    labelled = validation[validation[target].notna()]
    is_aligned = len(labelled) == len(data.job.targets) - len(data.job.folds[0].fitted)
    return labelled[names].iloc[rows] if is_aligned else None
