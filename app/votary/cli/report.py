"""The `votary report` command, which writes a model's report."""

from pathlib import Path
from typing import Annotated

from typer import Option

from votary.cli.options import Json, Models, Name, TrustCode, Version
from votary.cli.output import show_json, show_text
from votary.support.files import check_not_input, save


def report(
    name: Name,
    *,
    output: Annotated[Path, Option("--output", "-o", metavar="FILE.html", help="Where to write.")],
    version: Version = None,
    as_json: Json = False,
    models: Models = None,
    trust_code: TrustCode = None,
) -> None:
    """Write a model's report as one self-contained HTML file."""
    from votary.report.page import render_report
    from votary.store import Store

    store = Store(models, trust_code)
    model = store.load(name, version)
    check_not_input(output, store.files(name))
    page = render_report(model)
    save(page.encode(), output)
    show_written(model.name, model.version, output, as_json)


def show_written(name: str, version: int, output: Path, as_json: bool) -> None:
    """Say which file was written, and from which version of which model."""
    if as_json:
        show_json({"name": name, "version": version, "output": str(output)})
    else:
        show_text(f"Wrote {output}, from version {version} of {name}.", stderr=True)
