"""The `votary plot` command, which draws what a model decides."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

from votary.cli.options import Json, Models, Name, TrustCode, Version
from votary.cli.output import show_warning
from votary.cli.report import show_written
from votary.errors import InputError, quoted
from votary.support.files import check_not_input, save


def _repeatable(metavar: str, text: str) -> Any:
    """Declare an option that takes a name and may be repeated."""
    return Option(metavar=metavar, help=f"{text} Repeatable.")


def plot(
    name: Name,
    *,
    output: Annotated[Path, Option("--output", "-o", metavar="FILE", help="A .png or .svg file.")],
    column: Annotated[
        list[str] | None, _repeatable("COL", "An axis. By default, the most important columns.")
    ] = None,
    combiner: Annotated[list[str] | None, _repeatable("NAME", "A combiner to show.")] = None,
    member: Annotated[list[str] | None, _repeatable("NAME", "A member to show.")] = None,
    pairs: Annotated[
        bool, Option("--pairs", help="Show one member or combiner over every pair of columns.")
    ] = False,
    version: Version = None,
    as_json: Json = False,
    models: Models = None,
    trust_code: TrustCode = None,
) -> None:
    """Draw what a model decides: boundaries over two columns, or curves along one."""
    image_format = output.suffix.lower().removeprefix(".")
    if image_format not in ("png", "svg"):
        raise InputError(f"The output {quoted(output.name)} must end in .png or .svg.")

    from votary.report.plots.image import render_image
    from votary.report.plots.selection import choose_plot
    from votary.store import Store

    store = Store(models, trust_code)
    model = store.load(name, version)
    check_not_input(output, store.files(name))
    picture = choose_plot(model, column or (), combiner or (), member or (), pairs=pairs)
    image, missing_glyphs = render_image(picture, image_format)
    save(image, output)
    if missing_glyphs:
        show_warning(
            f"No font that Votary found has {quoted(missing_glyphs)}, so the picture shows boxes "
            "there. Write an .svg, or for Chinese, Japanese and Korean install Noto Sans CJK."
        )
    show_written(model.name, model.version, output, as_json)
