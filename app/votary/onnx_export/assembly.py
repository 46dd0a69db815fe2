"""The whole file: its inputs, every step of a graph in turn, its outputs and its metadata."""

import json
from dataclasses import replace
from importlib import metadata
from typing import Any

import numpy as np
import onnx

from votary.ensemble.decisions import ClassDecision
from votary.ensemble.graph import Graph, MemberGroup
from votary.onnx_export.builder import Builder, Tensor, concatenate
from votary.onnx_export.columns import Rows, read_rows
from votary.onnx_export.dates import form_of
from votary.onnx_export.decisions import file_labels
from votary.onnx_export.refusals import worded_columns
from votary.onnx_export.respellings import gap_words
from votary.onnx_export.table import EXPORTERS
from votary.schema import CategoricalColumn, Column, DateColumn, NumericColumn, Schema
from votary.store import StoredModel

CALLERS_PART = (
    "Send clean values, one vector for each column. Numbers are float64 in the column's own unit, "
    "with NaN for a gap. Other cells are strings, with an empty one for a gap. Categories match "
    "as they do in Votary, and one that `columns` does not list draws no warning. Dates and times "
    "are ISO 8601, in the `form` that `columns` gives, which says if a time must have a zone or "
    "lack one. A bad value stops the run."
)
_ROWS = "rows"


def output_shapes(graph: Graph) -> dict[str, list[int | str]]:
    """Return the shape of each of the file's outputs, by name."""
    shapes: dict[str, list[int | str]] = {"prediction": [_ROWS]}
    if isinstance(graph.decision, ClassDecision):
        shapes["probabilities"] = [_ROWS, len(graph.decision.classes)]
        if graph.decision.review_threshold is not None:
            shapes["review"] = [_ROWS]
    if graph.quantiles is not None:
        shapes["quantiles"] = [_ROWS, len(graph.quantiles.levels)]
    return shapes


def input_names(schema: Schema, graph: Graph) -> list[str]:
    """Return each column's input. It has the column's name, unless that is empty or an output's."""
    names = [column.name for column in schema.columns]
    forbidden = {"", *output_shapes(graph)}
    for place, name in enumerate(names):
        if name in forbidden:
            while name in forbidden or name in names:
                name += "_input"
            names[place] = name
    return names


def assemble(model: StoredModel, graph: Graph) -> onnx.ModelProto:
    """Return a model's graph as an ONNX model."""
    schema = model.ensemble.schema
    names = input_names(schema, graph)
    builder = Builder(EXPORTERS, set(names))
    rows = read_rows(builder, schema.columns, names, worded_columns(model.ensemble, graph))
    count = rows.numbers.apply("Shape", end=1)
    rows = _never_empty(rows, count)

    members = graph.members
    opinions = _opinions(members, rows)
    outputs = builder.add(graph.combiner.pooling, opinions, len(members.pipelines), members.outputs)
    for adjustment in graph.combiner.adjustments:
        outputs = builder.add(adjustment, outputs)
    answer = builder.add(graph.decision, outputs)
    if graph.quantiles is not None:
        own_opinions = _opinions(graph.quantiles.members, rows)
        answer["quantiles"] = builder.add(graph.quantiles.stack, outputs, own_opinions)
    answer = {
        name: tensor.apply("Slice", [0], count).named(name) for name, tensor in answer.items()
    }

    file = builder.model(
        model.name or "model",
        [cells.declared([_ROWS]) for cells in rows.cells],
        [answer[name].declared(shape) for name, shape in output_shapes(graph).items()],
    )
    file.producer_name = "votary"
    file.producer_version = metadata.version("votary")
    file.model_version = model.version
    file.doc_string = CALLERS_PART
    onnx.helper.set_model_props(file, _metadata(model, graph, names))
    return file


def _never_empty(rows: Rows, count: Tensor) -> Rows:
    """Add a row of zeros if there is no row, as some releases of ONNX Runtime crash on none."""
    pads = count.equals(0).astype(np.int64) * [0, 0, 1, 0]
    return replace(rows, numbers=rows.numbers.apply("Pad", pads))


def _opinions(group: MemberGroup, rows: Rows) -> Tensor:
    """Return (rows, members, outputs)."""
    builder = rows.builder
    if group.order is not None:
        rows = builder.add(group.order, rows)
    parts: list[Tensor] = []
    for pipeline in group.pipelines:
        features = builder.add(pipeline.preprocessor, rows)
        parts.append(builder.add(pipeline.member, features, len(pipeline.preprocessor)).new_axis(1))
    if not parts:  # One opinion of zeros stands for none, as runtimes stumble over an empty axis.
        return rows.numbers.take([[0] * group.outputs]).is_nan().astype(np.float64) * 0
    opinions = concatenate(parts)
    if group.floor is not None:
        opinions = builder.add(group.floor, opinions)
    if group.exposure is not None:
        opinions = builder.add(group.exposure, opinions, rows)
    return opinions


def _metadata(model: StoredModel, graph: Graph, names: list[str]) -> dict[str, str]:
    schema = model.ensemble.schema
    lists: dict[str, list[Any]] = {"columns": list(map(_describe, schema.columns, names))}
    if schema.target.classes:
        lists["classes"] = file_labels(model.ensemble.labels).tolist()
    if graph.quantiles is not None:
        lists["quantiles"] = list(graph.quantiles.levels)
    return {
        "name": model.name,
        "version": str(model.version),
        "combiner": graph.name,
        "target": schema.target.name,
        "task": schema.target.task,
        "inputs": CALLERS_PART,
        **{key: json.dumps(entries, ensure_ascii=False) for key, entries in lists.items()},
    }


def _describe(column: Column, input_name: str) -> dict[str, Any]:
    entry: dict[str, Any] = {"name": column.name, "input": input_name, "type": column.type}
    if isinstance(column, NumericColumn):
        entry["unit"] = "seconds" if column.duration else column.suffix or column.unit
        entry["exposure"] = column.is_exposure
    if isinstance(column, CategoricalColumn):
        entry["categories"] = list(column.categories)
        entry["gaps"] = gap_words(column)
    if isinstance(column, DateColumn):
        entry["time_only"] = column.time_only
        entry["form"] = form_of(column)
    return entry
