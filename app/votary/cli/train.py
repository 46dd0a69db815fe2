"""`votary train`."""

import time
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from votary.cli.leaderboard import show_leaderboard
from votary.cli.options import (
    Dask,
    File,
    GivenOptions,
    Jobs,
    Json,
    Models,
    list_option,
    option_group,
    text_option,
    with_read_options,
)
from votary.cli.output import progress_bar, show_json, show_read_summary, show_text, show_warning
from votary.errors import InputError


def _file(text: str) -> Any:
    return Annotated[Path | None, Option(metavar="FILE", help=text)]


@with_read_options
@option_group(
    "options",
    target=text_option("COL", "The column to predict."),
    name=text_option("TEXT", "The model's name.  [default: the file's stem]"),
    members=text_option("LIST", "'default', 'classic', or members separated by commas."),
    config=_file("A TOML file with any of these options, and members' hyperparameters."),
    task=text_option("classification|regression", "Otherwise inferred from the target."),
    seed=Annotated[int | None, Option(help="[default: 0]")],
    scale=Annotated[bool | None, Option("--scale/--no-scale", help="Scale numeric columns.")],
    validation=_file("Fit combiners on this table, not on out-of-fold predictions."),
    test=_file("Also score on this untouched table."),
    group=text_option("COL", "Keep the rows of each group in one fold."),
    time=text_option("COL", "Validate only on later rows."),
    cost=list_option("CLASS=N", "Missing CLASS costs N; other mistakes, 1."),
    review=Annotated[
        float | None, Option(metavar="SHARE", help="Mark this share of rows for a person.")
    ],
    time_limit=Annotated[
        float | None, Option(metavar="SECONDS", help="End within this, with what matters most.")
    ],
    promote=Annotated[bool | None, Option("--promote/--no-promote", help="Make it current.")],
    jobs=Jobs,
    dask=Dask,
    models=Models,
)
def train(file: File, *, as_json: Json = False, options: GivenOptions, read: GivenOptions) -> None:
    """Train an ensemble, store it as the next version, and print its leaderboard."""
    started = time.time()  # Imports take seconds, which a time limit includes.
    from votary.store import Store
    from votary.training import model_name
    from votary.training.data import read_training_data
    from votary.training.options import TrainOptions, merge_options
    from votary.training.pipeline import fit_model

    given = merge_options(options | read)
    store, promote = Store(given.pop("models", None)), given.pop("promote", True)
    if not isinstance(promote, bool):
        raise InputError("Option 'promote' must be true or false.")
    parsed = TrainOptions.parse(given)
    name = model_name(file, parsed)
    store.check_writable()
    data = read_training_data(file, parsed)
    show_read_summary(data.reading, stderr=as_json)
    with progress_bar("Fitting") as progress:
        model = fit_model(name, data, parsed, progress, started)
    version = model.save(name, store.root, promote=promote)

    description = model.describe()
    for note in description["notes"]:
        show_text(note, stderr=as_json)
    if as_json:
        show_json(description)
    else:
        show_leaderboard(description)
    for warning in description["warnings"]:
        show_warning(warning)
    state = "It is now current" if promote else "`votary promote` makes it current"
    show_text(f"Saved {name} version {version} in {store.root}. {state}.", stderr=as_json)
