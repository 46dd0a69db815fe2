"""Running a file in ONNX Runtime, against the model that it was made from."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from votary.ensemble.ensemble import Ensemble
from votary.ensemble.graph import Graph
from votary.ensemble.onnx_model import open_session
from votary.errors import InputError, counted, listed
from votary.onnx_export.assembly import input_names
from votary.onnx_export.columns import cell_type
from votary.onnx_export.decisions import file_labels
from votary.onnx_export.probes import Row, awkward_rows, stored_rows
from votary.onnx_export.refusals import needed_members
from votary.schema import Column, Values
from votary.store import StoredModel
from votary.support.arrays import Booleans, Floats

TOLERANCE = 1e-5

_CHUNK_ROWS = 256


class Agreement(NamedTuple):
    """How many rows a file was checked on, and its largest difference from the model."""

    rows: int
    difference: float


def check(content: bytes, model: StoredModel, graph: Graph) -> Agreement:
    """Raise InputError unless the file gives the model's answers."""
    ensemble = model.ensemble
    pipelines = needed_members(ensemble, graph)
    stored = stored_rows(ensemble.schema.columns, model.sample)
    rows = stored + awkward_rows(ensemble, list(pipelines.values()), model.sample)
    values = ensemble.schema.read_rows(
        [_for_reader(ensemble.schema.columns, row) for row in rows]
    ).values
    found = _run(open_session(content), ensemble, graph, rows)
    differences = row_differences(found, expected_outputs(ensemble, graph, values))

    wrong = np.flatnonzero(~(differences <= TOLERANCE))
    if len(wrong):
        ties = {name: _ties(ensemble, graph, name, values[wrong]) for name in pipelines}
        # A made-up row can sit exactly between two neighbours, where either answer is right.
        is_excused = np.any(list(ties.values()), axis=0) & (wrong >= len(stored))
        if not is_excused.all():
            tied = [name for name, is_tied in ties.items() if is_tied[~is_excused].any()]
            raise _disagreement(int(np.sum(~is_excused)), len(rows), tied)
    agreeing = np.delete(differences, wrong)
    return Agreement(len(agreeing), float(agreeing.max()))


def expected_outputs(ensemble: Ensemble, graph: Graph, values: Values) -> dict[str, NDArray[Any]]:
    """Return the model's own answers, as the file should give them."""
    answer = ensemble.predict(values, graph.name)
    outputs = {"prediction": answer.predictions}
    if answer.probabilities is not None:
        choices = graph.decision.choose(answer.probabilities)
        outputs["prediction"] = file_labels(ensemble.labels)[choices]
        outputs["probabilities"] = answer.probabilities
    if answer.review is not None:
        outputs["review"] = answer.review
    if answer.quantiles is not None:
        outputs["quantiles"] = np.column_stack(list(answer.quantiles.values()))
    return outputs


def row_differences(found: dict[str, NDArray[Any]], expected: dict[str, NDArray[Any]]) -> Floats:
    """Return each row's largest difference. Another label or review counts as infinite.

    A value's difference is relative to the value, or to the median value if that is larger.
    """
    has_classes = "probabilities" in expected
    columns = []
    for name, wanted in expected.items():
        if name == "probabilities":
            columns.append(np.abs(found[name] - wanted))
        elif has_classes:
            columns.append(np.where(found[name] == wanted, 0, np.inf))
        else:
            usual_size = np.median(np.abs(expected["prediction"])) or 1
            columns.append(np.abs(found[name] - wanted) / np.maximum(np.abs(wanted), usual_size))
    return np.asarray(np.column_stack(columns).max(axis=1))


def as_inputs(columns: Sequence[Column], rows: Sequence[Row]) -> list[NDArray[Any]]:
    """Return a vector for each column. None becomes NaN, or an empty text."""
    inputs = []
    for place, column in enumerate(columns):
        gap = "" if cell_type(column) == np.object_ else np.nan
        cells = [gap if row[place] is None else row[place] for row in rows]
        inputs.append(np.array(cells, cell_type(column)))
    return inputs


def _for_reader(columns: Sequence[Column], row: Row) -> list[object]:
    """Give small percentages their sign, without which the reader would take them for shares."""
    return [
        column.as_sent(cell) if isinstance(cell, float) else cell
        for column, cell in zip(columns, row, strict=True)
    ]


def _run(
    session: Any, ensemble: Ensemble, graph: Graph, rows: list[Row]
) -> dict[str, NDArray[Any]]:
    names = input_names(ensemble.schema, graph)
    chunks = []
    for start in range(0, len(rows), _CHUNK_ROWS):
        inputs = as_inputs(ensemble.schema.columns, rows[start : start + _CHUNK_ROWS])
        chunks.append(session.run(None, dict(zip(names, inputs, strict=True))))
    return {
        output.name: np.concatenate([chunk[place] for chunk in chunks])
        for place, output in enumerate(session.get_outputs())
    }


def _ties(ensemble: Ensemble, graph: Graph, name: str, values: Values) -> Booleans:
    pipeline = needed_members(ensemble, graph)[name]
    if ensemble.order is not None:
        values = ensemble.order(values)
    return pipeline.member.ambiguous_rows(pipeline.preprocessor.transform(values))


def _disagreement(wrong: int, rows: int, tied_members: list[str]) -> InputError:
    message = (
        f"The file would differ from the model on {wrong:,} of {counted(rows, 'row')} tried, so "
        "nothing was written. "
    )
    if tied_members:
        return InputError(
            f"{message}Rounding settles ties there for {listed(tied_members)}, and ONNX Runtime "
            "rounds otherwise. Train the model again without such a member."
        )
    return InputError(
        f"{message}Votes, ranks and cuts can turn on rounding, so try a combiner that takes a mean."
    )
