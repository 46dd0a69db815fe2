"""What the person who exports a model should know before passing the file on."""

from collections.abc import Iterator

from votary.ensemble.combiners.dynamic_selection import DynamicSelection
from votary.ensemble.ensemble import Ensemble
from votary.ensemble.graph import Graph
from votary.ensemble.members import Member
from votary.ensemble.members.gaussian_process import GaussianProcess
from votary.ensemble.members.neighbours import Neighbours
from votary.ensemble.members.support_vectors import SupportVectorClassifier, SupportVectorRegressor
from votary.errors import counted, quoted
from votary.onnx_export.assembly import input_names
from votary.onnx_export.refusals import needed_members, parts_of
from votary.schema import CategoricalColumn


def notes_on(ensemble: Ensemble, graph: Graph) -> list[str]:
    """Say what personal data the file holds, and where its inputs are not as usual."""
    return [*_personal_data(ensemble, graph), *_unusual_inputs(ensemble, graph)]


def _personal_data(ensemble: Ensemble, graph: Graph) -> Iterator[str]:
    for name, pipeline in needed_members(ensemble, graph).items():
        rows = sum(_training_rows(member) for member, _ in parts_of(pipeline.member))
        if rows:
            yield (
                f"The file holds the features of {counted(rows, 'training row')}, which member "
                f"{quoted(name)} measures distances to."
            )
    pooling = graph.combiner.pooling
    if isinstance(pooling, DynamicSelection):
        rows = len(pooling.points)
        yield f"The file holds the members' opinions on {counted(rows, 'validation row')}."
    for column in ensemble.schema.columns:
        if isinstance(column, CategoricalColumn) and len(column.shown) < column.levels:
            rare = counted(column.levels - len(column.shown), "rare value")
            yield f"The file names {rare} of column {quoted(column.name)}, which may be personal."


def _training_rows(member: Member) -> int:
    if isinstance(member, SupportVectorClassifier | SupportVectorRegressor):
        return int(member.vectors.shape[1])
    if isinstance(member, GaussianProcess | Neighbours):
        return int(member.points.shape[1])
    return 0


def _unusual_inputs(ensemble: Ensemble, graph: Graph) -> Iterator[str]:
    schema = ensemble.schema
    for column, name in zip(schema.columns, input_names(schema, graph), strict=True):
        if name != column.name:
            yield f"Column {quoted(column.name)} cannot keep its name. Its input is {quoted(name)}."
