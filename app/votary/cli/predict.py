"""The command `votary predict`, which scores a file or a folder."""

import os
import sys
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Exit, Option

from votary.cli.drift import show_drift
from votary.cli.flags import as_flags
from votary.cli.options import (
    Combiner,
    Dask,
    GivenOptions,
    Jobs,
    Json,
    Models,
    Threshold,
    TrustCode,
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

_SHOWN_CLASSES = 10

# Standard output may be carrying the predictions.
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
            help="A .csv or .parquet file, or a folder. Default: standard output.",
            show_default=False,
        ),
    ] = "-",
    model: Annotated[
        str | None, Option(metavar="NAME", help="The model, if the store has several.")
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
        Option(
            metavar="COL", help="Copy a column to the output. Repeatable. Default: the identifiers."
        ),
    ] = None,
    strict: Annotated[bool, Option("--strict", help="Treat warnings as errors.")] = False,
    coverage: Annotated[
        float | None, Option(metavar="SHARE", help="Add intervals to a regression, such as 0.9.")
    ] = None,
    explain: Annotated[
        bool, Option("--explain", help="Add each column's contribution, which is slow.")
    ] = False,
    for_class: Annotated[
        str | None,
        Option(
            "--class", metavar="CLASS", help="The class to explain. Default: the predicted one."
        ),
    ] = None,
    jobs: Jobs = None,
    dask: Dask = None,
    as_json: Json = False,
    models: Models = None,
    trust_code: TrustCode = None,
    read: GivenOptions,
) -> None:
    """Score a file or a folder, set bad rows aside, and report drift from the training data.

    Exits 1 if any row, or any file of a folder, could not be scored.
    """
    file = expand_home(file)
    output = None if out == "-" else expand_home(out)
    if output is None and as_json:
        raise InputError("--json needs -o, for the predictions.")
    if output is None and dask:
        raise InputError("--dask needs -o, for the predictions.")
    if for_class is not None and not explain:
        raise InputError("--class names the class to explain, so it needs --explain.")
    if output:
        check_not_url(output, "An output")
    if jobs:  # Polars reads this variable as it is imported.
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
    is_folder = file.is_dir()
    if is_folder:
        plan = batch.BatchPaths.for_folder(file, output)
    else:
        plan = [batch.BatchPaths.for_file(file, output, into_folder=out.endswith("/"))]
    store = Store(models, trust_code)
    stored = store.load(store.choose(model), version)
    if output:
        check_not_input(output, store.files(stored.name))
    with progress_bar("Scoring") as bar:

        def progress(share: float) -> None:
            if output or not sys.stdout.isatty():  # A bar would be drawn over the rows.
                bar(share, 1)

        if dask:
            results = batch.score_on_cluster(stored, store, plan, options, progress, dask)
        elif is_folder:
            results = batch.score_folder(stored, plan, options, progress)
        else:
            results = [batch.score_file(stored, plan[0], options, progress)]
    if results[0].error and not is_folder:
        raise results[0].error

    combiner = stored.ensemble.combiner_name(combiner, weighted=bool(options.weights))
    _say(f"Model {stored.name}, version {stored.version}, by {combiner}.")
    for result in results:
        _show_result(result)
    scored = sum(result.scored for result in results)
    rejected = sum(result.rejected for result in results)
    failed = sum(result.error is not None for result in results)
    if is_folder:
        _say(f"In all: {scored:,} rows scored, {rejected:,} set aside; files failed: {failed:,}.")
    if as_json:
        show_json(
            {
                "model": stored.name,
                "version": stored.version,
                "combiner": combiner,
                "scored": scored,
                "rejected": rejected,
                "failed": failed,
                "files": [result.to_json(as_flags) for result in results],
            }
        )
    if rejected or failed:
        raise Exit(1)


def _show_result(result: "FileResult") -> None:
    """Print what became of one file."""
    paths = result.paths
    if result.error:
        show_error(result.error.prefixed(f"{paths.source} was not scored. "))
        return
    destination = f" into {paths.output}" if paths.output else ""
    _say(f"Scored {counted(result.scored, 'row')} of {paths.source}{destination}.", style="bold")
    for warning in result.warnings:
        show_warning(warning)
    rejects_place = f" in {paths.rejects}" if paths.rejects else " (with -o, they go to a file)"
    show_rejected(result.rejected, result.faults, rejects_place)
    if not result.scored:
        return
    if result.mix:
        _show_mix(result.mix)
    show_drift(result.drift, rows=result.scored, stderr=True)


def _show_mix(mix: Sequence[dict[str, Any]]) -> None:
    """Print the shares of the classes that were predicted most often."""
    commonest = sorted(mix, key=lambda entry: entry["share"], reverse=True)
    shares = [
        f"{quoted(entry['class'])} {percent(entry['share'])} ({percent(entry['expected'])})"
        for entry in commonest[:_SHOWN_CLASSES]
    ]
    _say(f"Predictions (and their shares in training): {', '.join(shares)}.")
