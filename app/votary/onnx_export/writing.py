"""Building a file, checking it, and only then writing it."""

from dataclasses import dataclass
from pathlib import Path

from votary.onnx_export.assembly import assemble
from votary.onnx_export.check import check
from votary.onnx_export.notes import notes_on
from votary.onnx_export.refusals import check_exportable, needed_members
from votary.store import StoredModel
from votary.support.files import check_not_url, save


@dataclass(frozen=True)
class Export:
    """A file that was written, and how it was checked."""

    name: str
    version: int
    output: str
    bytes: int
    combiner: str
    members: list[str]
    checked_rows: int
    largest_difference: float
    notes: list[str]


def write(model: StoredModel, path: Path, combiner: str | None) -> Export:
    """Write the file of one combiner, or of the default one."""
    check_not_url(path, "An output")
    ensemble = model.ensemble
    graph = ensemble.graph(combiner)
    check_exportable(ensemble, graph)
    content = assemble(model, graph).SerializeToString()
    agreement = check(content, model, graph)
    save(content, path)
    return Export(
        name=model.name,
        version=model.version,
        output=str(path),
        bytes=len(content),
        combiner=graph.name,
        members=list(needed_members(ensemble, graph)),
        checked_rows=agreement.rows,
        largest_difference=agreement.difference,
        notes=notes_on(ensemble, graph),
    )
