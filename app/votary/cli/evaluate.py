"""`votary evaluate`."""

from typing import TYPE_CHECKING, Annotated

from typer import Exit, Option

from votary.cli.flags import as_flags
from votary.cli.groups import show_groups
from votary.cli.leaderboard import best_few, named, show_scores
from votary.cli.options import (
    Combiner,
    File,
    GivenOptions,
    Json,
    Models,
    Name,
    Threshold,
    TrustCode,
    Version,
    expand_home,
    with_file_options,
)
from votary.cli.output import show_json, show_rejected, show_text, show_warning
from votary.errors import counted, listed, quoted
from votary.evaluation.formatting import score_tables
from votary.options import ReadOptions

if TYPE_CHECKING:
    from votary.store import Score


@with_file_options
def evaluate(
    name: Name,
    file: File,
    *,
    by: Annotated[
        str | None, Option(metavar="COL", help="Also score each group of this column.")
    ] = None,
    version: Version = None,
    combiner: Combiner = None,
    threshold: Threshold = None,
    as_json: Json = False,
    models: Models = None,
    trust_code: TrustCode = None,
    read: GivenOptions,
) -> None:
    """Score a version on labelled rows, overall and by a column that need not be a feature.

    Exits 1 if any row could not be read.
    """
    from votary.store import Store
    from votary.workflows import evaluate as evaluation

    model = Store(models, trust_code).load(name, version).adjusted(combiner, (), threshold)
    result = evaluation.evaluate(model, expand_home(file), ReadOptions(**read), combiner, by)
    if as_json:
        show_json(result.to_json(as_flags))
    else:
        at = "" if threshold is None else f", with the threshold {threshold:g}"
        show_text(
            f"Version {result.version} of {name} on {counted(result.rows, 'row')}{at}, "
            "± one standard error:",
            style="bold",
        )
        shown = best_few(result.leaderboard, result.combiner)
        _show_tables("Name", named(shown, result.combiner))
        if by is not None:
            show_text(f"By {quoted(by)}, with {result.combiner}:", style="bold")
            show_groups(result.groups)
        if result.flagged:
            show_text(f"Precision and recall are those of class {listed(result.flagged)}.")
    for warning in result.warnings:
        show_warning(warning)
    show_rejected(result.rejected, result.faults)
    if result.rejected:
        raise Exit(1)


def _show_tables(heading: str, lines: list[tuple[str, "Score"]]) -> None:
    for _, measures, _ in score_tables(lines[0][1], {"validation": len(lines)}):
        show_scores(heading, lines, measures)
