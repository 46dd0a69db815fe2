"""Reading a validation or a test table by the schema that training has settled."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from votary import tables
from votary.errors import InputError, Notice, counted, listed, quoted
from votary.evaluation.learned_rows import LearnedRows, hash_rows
from votary.evaluation.outcomes import LabelledRows, Outcomes
from votary.options import TrainOptions
from votary.schema import Schema
from votary.schema.spelling import Names
from votary.support.arrays import Floats, Integers
from votary.training.weights import check_some_weight, normalised
from votary.training.wild_targets import refuse_wild_targets, wild_target_warnings

Role = Literal["validation", "test"]


@dataclass(frozen=True)
class HeldTable:
    """The rows of a table that no member is fitted on, and the warnings of reading it."""

    rows: LabelledRows
    warnings: list[Notice]


def read_held_table(
    role: Role, source: Any, schema: Schema, options: TrainOptions, learned: LearnedRows
) -> HeldTable:
    """Read the labelled rows of a validation or a test table. Each message names the table."""
    context = f"In the {role} table: "
    try:
        held = _without_copies(_read(role, source, schema, options), schema, learned)
    except InputError as error:
        raise error.prefixed(context) from None
    return HeldTable(held.rows, [warning.prefixed(context) for warning in held.warnings])


def _without_copies(held: HeldTable, schema: Schema, learned: LearnedRows) -> HeldTable:
    """Leave out the rows that the model learns from, on which it would score too well."""
    is_seen = learned.recognise(hash_rows(schema, held.rows.values))
    if not is_seen.any():
        return held
    rows = held.rows
    finding = f"{is_seen.sum():,} of the {len(rows):,} rows are copies of rows learned from"
    if learned.can_leave_out(is_seen):
        rows = rows[~is_seen]
        statement = f"{finding}, and are left out."
    else:
        statement = f"{finding}, so the scores on them are too good. Give other rows."
    return HeldTable(rows, [*held.warnings, Notice.general(statement, "seen_rows")])


def _read(role: Role, source: Any, schema: Schema, options: TrainOptions) -> HeldTable:
    whole = tables.read_table(source, options.read, schema=schema)
    table = tables.drop_totals_and_footnotes(whole)
    targets, labelled = _read_targets(table, schema)
    rows = tables.match(table, schema).rows()
    weights = _read_weights(role, table, schema, labelled)

    warnings = list(rows.warnings)
    if len(table) < len(whole):
        warnings.append(Notice.general(str(table.notes[-1]), "dropped"))
    remarks = []
    if len(labelled) < len(table):
        remarks.append(f"{len(table) - len(labelled):,} rows with no target were dropped.")
    if schema.weight and weights is None:
        remarks.append(f"There is no column {quoted(schema.weight)}, so all rows weigh the same.")

    used = np.ones(len(labelled), np.bool_) if weights is None else weights > 0
    is_new = used & (targets == schema.target.outputs)
    if schema.target.classes and is_new.any():
        remarks.append(_new_class_remark(role, table, schema, labelled[is_new]))
        if role == "validation":  # Combiners are fitted on these, and know only training's classes.
            used &= ~is_new
    warnings += [Notice.general(remark, "held_table") for remark in remarks]

    if weights is not None:
        weights = normalised(weights)
    outcomes = Outcomes(targets, weights)[used]
    held = LabelledRows(rows.values[labelled[used]], outcomes)
    if role == "validation":
        refuse_wild_targets(held, labelled[used], schema.target, options)
    elif not options.keep_outliers:
        warnings += wild_target_warnings(held, labelled[used], schema.target)
    return HeldTable(held, warnings)


def _read_targets(table: tables.Table, schema: Schema) -> tuple[Any, Integers]:
    """Return the targets, and the rows that have one. A new class comes after the model's."""
    target = schema.target
    matched = tables.match_targets(table, target, new_classes=True)
    if matched is None or not len(matched[0]):
        raise InputError(f"There are no values of the target {quoted(target.name)}.")
    if target.classes and np.all(matched[0] == target.outputs):
        # Every class is new, so they are spelled another way. The strict reading says so.
        tables.match_targets(table, target)
    return matched


def _read_weights(role: Role, table: tables.Table, schema: Schema, rows: Integers) -> Floats | None:
    if schema.weight is None:
        return None
    # Only a test table may lack the weights, as nothing is fitted on it.
    if role == "test" and Names(table.frame.columns).find(schema.weight) is None:
        return None
    weights = tables.read_weights(table, schema.weight, rows)
    check_some_weight(weights, schema.weight)
    return weights


def _new_class_remark(role: Role, table: tables.Table, schema: Schema, rows: Integers) -> str:
    labels = table.column(schema.target.name).gather(rows).unique(maintain_order=True)
    fate = "Each such row counts as an error" if role == "test" else "Such rows are left out"
    return (
        f"Training saw no class {listed(labels, most=10)}, found in "
        f"{counted(len(rows), 'row')}. {fate}."
    )
