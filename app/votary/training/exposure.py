"""The column of exposures, which a count or an amount is in proportion to."""

from dataclasses import replace

import numpy as np

from votary import tables
from votary.errors import InputError, Notice, Remedy, quoted
from votary.options import TrainOptions
from votary.schema import NumericColumn, Schema
from votary.schema.columns.numeric import exposure_fault
from votary.schema.spelling import as_text, fold_text


def for_exposure(table: tables.Table, options: TrainOptions) -> TrainOptions:
    """Check an exposure's other options, and return those that read the table for it."""
    if options.exposure is None:
        return options
    name = table.column(options.exposure).name
    if options.task == "classification":
        raise InputError(
            "An exposure needs a count or an amount, and the task is classification.",
            remedy=Remedy("task", ("regression",), "If the target is a count, give {}."),
        )
    if options.fitted is not None:
        raise InputError(
            "A model that is already fitted cannot be held in proportion to an exposure.",
            remedy=Remedy("fitted", advice="Leave out {}."),
        )
    for option, role in _other_roles(options):
        if fold_text(role) == fold_text(name):
            raise InputError(
                f"{quoted(name)} is the exposure, so it can have no other part.",
                remedy=Remedy(option, advice="Do not give it to {}."),
            )
    _check_counts(table, options)
    _check_numbers(table, name, options)
    read = replace(options.read, numeric=(*options.read.numeric, name))
    ignore = tuple(old for old in options.inherited.ignore if fold_text(old) != fold_text(name))
    inherited = replace(options.inherited, ignore=ignore)
    return replace(options, exposure=name, task="regression", read=read, inherited=inherited)


def with_exposure(dataset: tables.Dataset, table: tables.Table, name: str | None) -> Schema:
    """Return a dataset's schema with the exposure marked, after checking every row's."""
    schema = dataset.schema
    if name is None:
        return schema
    place = schema.index(name)
    column = schema.columns[place]
    assert isinstance(column, NumericColumn)
    is_sound = dataset.values.numbers[:, place] > 0
    if not is_sound.all():
        cells = table.column(name)
        rows = dataset.kept[np.flatnonzero(~is_sound)].tolist()
        faults = [Notice(row, name, _fault(cells[row]), "bad_cell") for row in rows]
        raise InputError.from_notices(faults)
    if len(schema.columns) == 1:
        raise InputError(f"No column besides the exposure {quoted(name)} is left to learn from.")
    columns = list(schema.columns)
    columns[place] = replace(column, is_exposure=True)
    return replace(schema, columns=tuple(columns), target=replace(schema.target, exposure=name))


def _fault(cell: object) -> str:
    return exposure_fault("" if cell is None else as_text(cell))


def _other_roles(options: TrainOptions) -> list[tuple[str, str]]:
    """List each option that rules a column out as the exposure, with that column."""
    single = {"target": options.target, "weight": options.weight, "group": options.group}
    roles = [(option, name) for option, name in single.items() if name is not None]
    roles += [("decreasing", name) for name in options.decreasing or ()]
    for option in ("ignore", "categorical", "text"):
        roles += [(option, name) for name in getattr(options.read, option)]
    return roles


def _check_counts(table: tables.Table, options: TrainOptions) -> None:
    """Refuse a target of classes in the exposure's own words, and not as a failed regression."""
    target = table.column(options.target).name
    if not tables.holds_quantities(table, target, options.read):
        raise InputError(
            f"An exposure needs a count or an amount, and {quoted(target)} holds classes.",
            remedy=Remedy("exposure", advice="Leave out {}."),
        )


def _check_numbers(table: tables.Table, name: str, options: TrainOptions) -> None:
    """Refuse an exposure of words or codes, unless the user has said that they are numbers."""
    is_numeric = fold_text(name) in map(fold_text, options.read.numeric)
    if not is_numeric and not tables.holds_quantities(table, name, options.read):
        raise InputError(
            f"An exposure must be a number above 0, and {quoted(name)} holds words or codes.",
            remedy=Remedy("numeric", (name,), "If they are times or sizes, give {}."),
        )
