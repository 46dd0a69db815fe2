"""What keeps a model from being exported, and the ways round it."""

from collections.abc import Iterator

from votary.ensemble.encoders.text import TextProjection, TfIdf
from votary.ensemble.ensemble import Ensemble
from votary.ensemble.graph import Graph, MemberPipeline
from votary.ensemble.members import Member
from votary.ensemble.members.calibrated import Calibrated
from votary.ensemble.members.relabelled import Relabelled
from votary.ensemble.sparse import SparsePreprocessor
from votary.errors import InputError, Remedy, listed, quoted
from votary.onnx_export.table import REASONS
from votary.schema import Schema, TextColumn


def needed_members(ensemble: Ensemble, graph: Graph) -> dict[str, MemberPipeline]:
    """Return the members that a graph runs, by name."""
    pipelines = ensemble.pipelines.items()
    needed = {name: pipeline for name, pipeline in pipelines if pipeline in graph.members.pipelines}
    return needed | ensemble.quantile_pipelines


def parts_of(member: Member, first_feature: int = 0) -> Iterator[tuple[Member, int]]:
    """Yield a member and those inside it, each with the place of its first feature."""
    yield member, first_feature
    if isinstance(member, Relabelled):
        yield from parts_of(member.member, first_feature)
    if isinstance(member, Calibrated):
        for inner, start in zip(member.members, member.bounds.tolist(), strict=False):
            yield from parts_of(inner, first_feature + start)


def read_as_words(pipeline: MemberPipeline) -> list[TfIdf]:
    """Return the vocabulary of each column whose words a member reads."""
    found = [step.tf_idf for step in pipeline.encoders if isinstance(step, TextProjection)]
    if isinstance(pipeline.preprocessor, SparsePreprocessor):
        found += pipeline.preprocessor.texts
    return found


def worded_columns(ensemble: Ensemble, graph: Graph) -> set[str]:
    """Return the names of the columns whose words some member of a graph reads."""
    columns = ensemble.fitted_schema.columns
    pipelines = needed_members(ensemble, graph).values()
    return {columns[step.column].name for pipeline in pipelines for step in read_as_words(pipeline)}


def check_exportable(ensemble: Ensemble, graph: Graph) -> None:
    """Raise InputError if a member that the graph needs has no faithful form."""
    for name, pipeline in needed_members(ensemble, graph).items():
        reason = _reason(pipeline)
        if reason is not None:
            raise InputError(f"Member {quoted(name)} {reason}", remedy=_other_combiner(ensemble))
        if _reads_free_text(ensemble, pipeline):
            raise _free_text_refusal(name, ensemble.schema)


def _free_text_refusal(member: str, schema: Schema) -> InputError:
    texts = [column.name for column in schema.columns if isinstance(column, TextColumn)]
    fault = f"Member {quoted(member)} reads free text, which cannot be exported: {listed(texts)}."
    if len(texts) == len(schema.columns):
        return InputError(f"{fault} The model has no other column, so serve it with Votary.")
    return InputError(fault, remedy=Remedy("ignore", (), "Train again with {} for each of these."))


def _reason(pipeline: MemberPipeline) -> str | None:
    members = [member for member, _ in parts_of(pipeline.member)]
    steps = [*members, pipeline.preprocessor, *pipeline.encoders]
    return next((REASONS[type(step)] for step in steps if type(step) in REASONS), None)


def _reads_free_text(ensemble: Ensemble, pipeline: MemberPipeline) -> bool:
    columns = ensemble.fitted_schema.columns
    return any(isinstance(columns[step.column], TextColumn) for step in read_as_words(pipeline))


def _other_combiner(ensemble: Ensemble) -> Remedy | None:
    """Offer the combiners that give a say only to members that can be exported."""
    choices = []
    for name in list(ensemble.combiners.ready):
        pipelines = needed_members(ensemble, ensemble.graph(name)).values()
        if not any(
            _reason(pipeline) or _reads_free_text(ensemble, pipeline) for pipeline in pipelines
        ):
            choices.append(name)
    if not choices:
        return None
    return Remedy("combiner", tuple(choices), "Or export a combiner that does without it: {}.")
