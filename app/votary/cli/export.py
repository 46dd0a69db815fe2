"""`votary export`, which writes a model as one ONNX file."""

from pathlib import Path
from typing import Annotated

from typer import Option

from votary.cli.options import Combiner, Json, Models, Name, TrustCode, Version
from votary.cli.output import show_json, show_text, show_warning
from votary.errors import counted
from votary.support.files import check_not_input


def export(
    name: Name,
    *,
    output: Annotated[Path, Option("--output", "-o", metavar="FILE", help="The .onnx file.")],
    version: Version = None,
    combiner: Combiner = None,
    as_json: Json = False,
    models: Models = None,
    trust_code: TrustCode = None,
) -> None:
    """Write a model as one ONNX file, from raw columns to the decision."""
    from votary import onnx_export
    from votary.store import Store

    store = Store(models, trust_code)
    model = store.load(name, version)
    check_not_input(output, store.files(name))
    result = onnx_export.export(model, output, combiner)
    if as_json:
        show_json(result)
        return
    show_text(
        f"Wrote {output} ({result.bytes / 1e6:,.2f} MB), from version {result.version} of "
        f"{result.name}: {result.combiner} over {counted(len(result.members), 'member')}.\n"
        f"On {counted(result.checked_rows, 'row')} in ONNX Runtime, it differs from the model by "
        f"at most {result.largest_difference:.1g}.",
        stderr=True,
    )
    for note in result.notes:
        show_warning(note)
