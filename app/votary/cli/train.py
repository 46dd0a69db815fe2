"""`votary train` and `votary import`, which store a new version and say how good it is."""

import time
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TypeAlias

from typer import Argument, Option

from votary.cli.options import File, GivenOptions, Json, with_options, with_read_options
from votary.cli.output import (
    progress_bar,
    show_brief_read_summary,
    show_read_summary,
    show_text,
    show_warning,
)
from votary.cli.saved import show_saved
from votary.options import Scope, options_in
from votary.support.stopping import interrupting

if TYPE_CHECKING:
    from votary.training.assembly import TrainedModel
    from votary.training.data import TrainingData
    from votary.workflows.train import Request

_Full: TypeAlias = Annotated[
    bool, Option("--full", help="Show the whole leaderboard, and how each column was read.")
]
_OF_ANY_MODEL = (Scope.MODEL, Scope.START, Scope.SAVING)


@with_read_options
@with_options("options", options_in(*_OF_ANY_MODEL, Scope.FITTING))
def train(
    file: File,
    *,
    as_json: Json = False,
    full: _Full = False,
    options: GivenOptions,
    read: GivenOptions,
) -> None:
    """Train an ensemble, store it as the next version, and say how good it is.

    Exits 1 if the version is held back from becoming current.
    """
    started = time.time()  # Imports take seconds, which a time limit includes.
    from votary.ensemble.rehearsal import compiling_ahead

    # Other members may need few of the kernels.
    has_default_roster = options.get("members") in (None, "default")
    with compiling_ahead() if has_default_roster else nullcontext():
        _train(file, options | read, started, as_json=as_json, full=full)


def _train(file: Path, options: GivenOptions, started: float, *, as_json: bool, full: bool) -> None:
    from votary.workflows.train import make_and_save, train_model

    request = _request(file, options, importing=False)

    def show_reading(data: "TrainingData") -> None:
        if full or as_json:
            show_read_summary(data.reading, stderr=as_json)
        else:
            show_brief_read_summary(data.reading, data.job.schema)

    def fit() -> "TrainedModel":
        can_stop = request.options.quality == "best"
        label = "Fitting (Ctrl-C ends early, with a whole model)" if can_stop else "Fitting"
        with progress_bar(label) as progress, interrupting() if can_stop else nullcontext():
            embedding = partial(progress, stage="Embedding texts")
            return train_model(file, request, started, show_reading, progress, embedding)

    show_saved(make_and_save(request, fit), as_json=as_json, full=full)


@with_read_options
@with_options("options", options_in(*_OF_ANY_MODEL))
def import_(
    files: Annotated[
        list[Path],
        Argument(
            metavar="FILE...",
            help="joblib, pickle, .skops or .onnx; LightGBM's .txt; XGBoost's .json or .ubj; "
            "CatBoost's .cbm; an MLflow model's folder.",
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
    from votary.workflows.train import import_models, make_and_save

    request = _request(files[0], options | read, importing=True)
    saved = make_and_save(request, lambda: import_models(files, validation, request))
    show_saved(saved, as_json=as_json, full=full)


def _request(file: Path, options: GivenOptions, *, importing: bool) -> "Request":
    from votary.workflows.train import Request

    request = Request.parse(options, file, importing=importing)
    if request.like is not None:
        source = f"version {request.like_version} of {request.like}"
        show_text(f"Starting from the options of {source}.", stderr=True)
    for loss in request.losses:
        show_warning(loss)
    return request
