"""`votary train` and `votary import`, which store a new version and print its leaderboard."""

import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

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

if TYPE_CHECKING:
    from votary.model import Model
    from votary.store import Store
    from votary.training.options import TrainOptions


def _file(text: str) -> Any:
    return Annotated[Path | None, Option(metavar="FILE", help=text)]


_SHARED_OPTIONS: dict[str, Any] = {
    "target": text_option("COL", "The column to predict."),
    "name": text_option("TEXT", "The model's name.  [default: the file's stem]"),
    "config": _file("A TOML file with any of these options."),
    "seed": Annotated[int | None, Option(help="[default: 0]")],
    "test": _file("Also score on this untouched table."),
    "cost": list_option("CLASS=N", "Missing CLASS costs N; other mistakes, 1."),
    "review": Annotated[
        float | None, Option(metavar="SHARE", help="Mark this share of rows for a person.")
    ],
    "metric": text_option(
        "NAME",
        "What good means: log_loss, error, balanced_accuracy, f1, auc or average_precision; "
        "rmse or mae.  [default: log_loss; rmse]",
    ),
    "positive": text_option(
        "CLASS", "Of two classes, the one to look out for.  [default: the rarer]"
    ),
    "weight": text_option("COL", "Weigh rows by this column, in fitting and in scores."),
    "increasing": list_option("COL", "The answer never falls as this column rises."),
    "decreasing": list_option("COL", "The answer never rises as this column rises."),
    "promote": Annotated[bool | None, Option("--promote/--no-promote", help="Make it current.")],
    "models": Models,
}


@with_read_options
@option_group(
    "options",
    **_SHARED_OPTIONS,
    members=text_option("LIST", "'default', 'classic', or members separated by commas."),
    fitted=list_option("FILE", "Add a fitted model, as `import` would. Needs --validation."),
    task=text_option("classification|regression", "Otherwise inferred from the target."),
    scale=Annotated[bool | None, Option("--scale/--no-scale", help="Scale numeric columns.")],
    validation=_file("Fit combiners on this table, not on out-of-fold predictions."),
    group=text_option("COL", "Keep the rows of each group in one fold."),
    time=text_option("COL", "Validate only on later rows."),
    time_limit=Annotated[
        float | None, Option(metavar="SECONDS", help="End within this, with what matters most.")
    ],
    jobs=Jobs,
    dask=Dask,
)
def train(file: File, *, as_json: Json = False, options: GivenOptions, read: GivenOptions) -> None:
    """Train an ensemble, store it as the next version, and print its leaderboard."""
    started = time.time()  # Imports take seconds, which a time limit includes.
    from votary.training import model_name
    from votary.training.importing.pipeline import read_with_fitted
    from votary.training.pipeline import fit_model

    parsed, store, promote = _parse(options | read)
    name = model_name(file, parsed)
    data, imported = read_with_fitted(file, parsed)
    show_read_summary(data.reading, stderr=as_json)
    with progress_bar("Fitting") as progress:
        model = fit_model(name, data, parsed, progress, started, imported)
    _save_and_show(model, store, promote, as_json)


@with_read_options
@option_group("options", **_SHARED_OPTIONS)
def import_(
    files: Annotated[
        list[Path],
        Argument(
            metavar="FILE...", help="joblib or pickle; LightGBM's .txt; XGBoost's .json, .ubj."
        ),
    ],
    *,
    validation: Annotated[Path, Option(metavar="FILE", help="Rows that no model was fitted on.")],
    as_json: Json = False,
    options: GivenOptions,
    read: GivenOptions,
) -> None:
    """Store models that were fitted elsewhere as one ensemble. Open only files that you trust."""
    from votary.training import model_name
    from votary.training.importing.pipeline import import_models

    parsed, store, promote = _parse(options | read)
    model = import_models(model_name(files[0], parsed), files, validation, parsed)
    _save_and_show(model, store, promote, as_json)


def _parse(options: GivenOptions) -> tuple["TrainOptions", "Store", bool]:
    from votary.store import Store
    from votary.training.options import TrainOptions, merge_options

    given = merge_options(options)
    store, promote = Store(given.pop("models", None)), given.pop("promote", True)
    if not isinstance(promote, bool):
        raise InputError("Option 'promote' must be true or false.")
    parsed = TrainOptions.parse(given)
    store.check_writable()
    return parsed, store, promote


def _save_and_show(model: "Model", store: "Store", promote: bool, as_json: bool) -> None:
    version = model.save(models=store.root, promote=promote)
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
    name = description["name"]
    show_text(f"Saved {name} version {version} in {store.root}. {state}.", stderr=as_json)
