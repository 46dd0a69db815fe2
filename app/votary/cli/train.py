"""`votary train` and `votary import`, which store a new version and say how good it is."""

import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeAlias

from typer import Argument, Option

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
from votary.cli.output import (
    progress_bar,
    show_brief_read_summary,
    show_read_summary,
    show_text,
    show_warning,
)
from votary.cli.saving import Saving

if TYPE_CHECKING:
    from votary.training.options import TrainOptions


def _file(text: str) -> Any:
    return Annotated[Path | None, Option(metavar="FILE", help=text)]


_SHARED_OPTIONS: dict[str, Any] = {
    "target": text_option("COL", "The column to predict."),
    "name": text_option("TEXT", "The model's name.  [default: the file's stem]"),
    "like": text_option("NAME", "Start from the options of this model's current version."),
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
    "promote_if_better": Annotated[
        bool | None,
        Option(
            "--promote-if-better",
            help="Make it current only if it beats the current one on --test; else exit 1.",
        ),
    ],
    "models": Models,
}
_Full: TypeAlias = Annotated[
    bool, Option("--full", help="Show the whole leaderboard, and how each column was read.")
]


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
def train(
    file: File,
    *,
    as_json: Json = False,
    full: _Full = False,
    options: GivenOptions,
    read: GivenOptions,
) -> None:
    """Train an ensemble, store it as the next version, and say how good it is."""
    started = time.time()  # Imports take seconds, which a time limit includes.
    from votary.python.model import Model
    from votary.training.importing.pipeline import read_with_fitted
    from votary.training.pipeline import fit_model

    name, parsed, saving = _parse(file, options | read, importing=False)
    data, imported = read_with_fitted(file, parsed)
    if full or as_json:
        show_read_summary(data.reading, stderr=as_json)
    else:
        show_brief_read_summary(data.reading, data.job.schema)
    with progress_bar("Fitting") as progress:
        model = fit_model(name, data, parsed, progress, started, imported)
    saving.save_and_show(Model(model.stored, model.estimators), parsed, as_json=as_json, full=full)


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
    full: _Full = False,
    options: GivenOptions,
    read: GivenOptions,
) -> None:
    """Store models that were fitted elsewhere as one ensemble. Open only files that you trust."""
    from votary.python.model import Model
    from votary.training.importing.pipeline import import_models

    name, parsed, saving = _parse(files[0], options | read, importing=True)
    model = import_models(name, files, validation, parsed)
    saving.save_and_show(Model(model.stored, model.estimators), parsed, as_json=as_json, full=full)


def _parse(
    file: Path, options: GivenOptions, *, importing: bool
) -> tuple[str, "TrainOptions", Saving]:
    from votary.python.training import model_name
    from votary.training.options import TrainOptions, merge_options
    from votary.workflows.like import inherit

    given = merge_options(options)
    saving = Saving.take_from(given)
    inheritance = inherit(given, saving.store, importing=importing)
    if inheritance.version is not None:
        source = f"version {inheritance.version} of {given['like']}"
        show_text(f"Starting from the options of {source}.", stderr=True)
    for loss in inheritance.losses:
        show_warning(loss)
    parsed = TrainOptions.parse(inheritance.options)
    name = model_name(file, parsed)
    saving.check(name, parsed)
    return name, parsed, saving
