"""`votary predict`."""

import os
import sys
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from votary.cli.flags import as_flags
from votary.cli.options import (
    Combiner,
    Dask,
    GivenOptions,
    Jobs,
    Json,
    Models,
    Threshold,
    Version,
    expand_home,
    with_file_options,
)
from votary.cli.output import (
    progress_bar,
    show_error,
    show_json,
    show_rejected,
    show_text,
    show_warning,
)
from votary.errors import InputError, counted, quoted
from votary.support.files import check_not_input, check_not_url
from votary.support.text import percent

if TYPE_CHECKING:
    from votary.batch import FileResult

_say = partial(show_text, stderr=True)


@with_file_options
def predict(
    file: Annotated[Path, Argument(metavar="FILE", help="A table, or a folder of tables.")],
    *,
    out: Annotated[
        str,  # A Path would lose the slash that marks a new folder.
        Option(
            "--output",
            "-o",
            metavar="OUT",
            help="A .csv or .parquet file, or a folder.  [default: standard output]",
            show_default=False,
        ),
    ] = "-",
    model: Annotated[
        str | None, Option(metavar="NAME", help="Needed when the store has several.")
    ] = None,
    version: Version = None,
    combiner: Combiner = None,
    weights: Annotated[
        str | None,
        Option(metavar="MEMBER:N,...", help="Your own weights for a weighted combiner."),
    ] = None,
    threshold: Threshold = None,
    keep: Annotated[
        list[str] | None,
        Option(metavar="COL", help="Copy a column. Repeatable.  [default: the identifiers]"),
    ] = None,
    strict: Annotated[bool, Option("--strict", help="Treat warnings as faults.")] = False,
    coverage: Annotated[
        float | None, Option(metavar="SHARE", help="Add intervals to a regression, such as 0.9.")
    ] = None,
    explain: Annotated[
        bool, Option("--explain", help="Add each column's contribution. Slow.")
    ] = False,
    for_class: Annotated[
        str | None,
        Option("--class", metavar="CLASS", help="The class to explain.  [default: each row's own]"),
    ] = None,
    jobs: Jobs = None,
    dask: Dask = None,
    as_json: Json = False,
    models: Models = None,
    read: GivenOptions,
) -> None:
    """Score a file or a folder, set bad rows aside, and report drift from the training data.

    Exits 1 if any row, or any file of a folder, could not be scored.
    """
    file, output = expand_home(file), None if out == "-" else expand_home(out)
    if output is None and (as_json or dask):
        raise InputError(f"{'--json' if as_json else '--dask'} needs -o, for the predictions.")
    if for_class is not None and not explain:
        raise InputError("--class names the class to explain, so it needs --explain.")
    if output:
        check_not_url(output, "An output")
    if jobs:  # Polars reads this as it is imported.
        os.environ.setdefault("POLARS_MAX_THREADS", str(jobs))
    from votary import batch
    from votary.ensemble.combiners.own_weights import parse_weights
    from votary.store import Store
    from votary.tables import ReadOptions

    options = batch.ScoreOptions(
        combiner=combiner,
        weights=() if weights is None else parse_weights(weights),
        threshold=threshold,
        keep=tuple(keep or ()),
        strict=strict,
        coverage=coverage,
        explain=explain,
        for_class=for_class,
        jobs=jobs,
        read=ReadOptions(**read),
        wording=as_flags,
    )
    many = file.is_dir()
    if many:
        plan = batch.BatchPaths.for_folder(file, output)
    else:
        plan = [batch.BatchPaths.for_file(file, output, into_folder=out.endswith("/"))]
    store = Store(models)
    stored = store.load(store.choose(model), version)
    if output:
        check_not_input(output, store.files(stored.name))
    with progress_bar("Scoring") as bar:

        def progress(share: float) -> None:
            if output or not sys.stdout.isatty():  # A bar would be drawn over the rows.
                bar(share, 1)

        if dask:
            results = batch.score_on_cluster(stored, store, plan, options, progress, dask)
        elif many:
            results = batch.score_folder(stored, plan, options, progress)
        else:
            results = [batch.score_file(stored, plan[0], options, progress)]
    if results[0].error and not many:
        raise results[0].error

    combiner = stored.ensemble.combiner_name(combiner, weighted=bool(options.weights))
    _say(f"Model {stored.name}, version {stored.version}, by {combiner}.")
    for result in results:
        _show_result(result)
    totals = _totals(results)
    if many:
        line = "In all: {scored:,} rows scored, {rejected:,} set aside; files failed: {failed:,}."
        _say(line.format(**totals))
    if as_json:
        used = {"model": stored.name, "version": stored.version, "combiner": combiner}
        show_json(used | totals | {"files": [result.to_json(as_flags) for result in results]})
    if totals["rejected"] or totals["failed"]:
        raise Exit(1)


def _totals(results: Sequence["FileResult"]) -> dict[str, int]:
    return {
        "scored": sum(result.scored for result in results),
        "rejected": sum(result.rejected for result in results),
        "failed": sum(bool(result.error) for result in results),
    }


def _show_result(result: "FileResult") -> None:
    paths = result.paths
    if result.error:
        show_error(result.error.prefixed(f"{paths.source} was not scored. "))
        return
    where = f" into {paths.output}" if paths.output else ""
    _say(f"Scored {counted(result.scored, 'row')} of {paths.source}{where}.", style="bold")
    for warning in result.warnings:
        show_warning(warning)
    where = f" in {paths.rejects}" if paths.rejects else " (with -o, they go to a file)"
    show_rejected(result.rejected, result.faults, where)
    if not result.scored:
        return
    if result.mix:
        commonest = sorted(result.mix, key=lambda entry: -entry["share"])
        shares = [
            f"{quoted(entry['class'])} {percent(entry['share'])} ({percent(entry['expected'])})"
            for entry in commonest[:10]
        ]
        _say(f"Predictions (and their shares in training): {', '.join(shares)}.")
    if not result.drift:
        _say("No drift from the training data was found.")
        return
    _say("Drift from the training data:", style="yellow")
    for finding in result.drift:
        _say(f"  {quoted(finding.column)}: {finding.message}")
