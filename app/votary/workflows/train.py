"""Making a new model: by training on a table, or by importing models that are already fitted."""

import os
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from votary.errors import InputError, Notice, Remedy, listed
from votary.options import SaveOptions, Scope, StartOptions, TrainOptions, options_in
from votary.options.parsing import gather_options, parse_options, parse_train_options
from votary.store import Act, Store, check_name
from votary.training.assembly import TrainedModel
from votary.training.data import TrainingData
from votary.training.fitting import Progress, no_progress
from votary.training.importing.pipeline import assemble_imports, read_with_fitted
from votary.training.pipeline import fit_model
from votary.workflows.like import inherit
from votary.workflows.promote import SavedModel, save
from votary.workflows.trial import TableTrial

_MAX_NAME = 80


@dataclass(frozen=True)
class Request:
    """A user's options for a new model, from all their sources, checked."""

    name: str
    options: TrainOptions
    saving: SaveOptions
    like: str | None  # The model that the options start from.
    like_version: int | None
    losses: list[Notice]  # What could not be carried over from that version.
    act: Act

    @classmethod
    def parse(cls, given: Mapping[str, Any], source: Any, *, importing: bool) -> "Request":
        """Check the options. `source` is the file, if any, that the model is named after."""
        given = gather_options(given)
        start = parse_options(StartOptions, given)
        saving = parse_options(SaveOptions, given)
        if importing:
            _refuse_options_of_fitting(given)
        inheritance = inherit(given, start, Store(saving.models), importing=importing)
        options = parse_train_options(inheritance.options, inherited=inheritance.inherited)
        name = _model_name(source, options)
        act = Act("import" if importing else "train", saving.reason)
        return cls(name, options, saving, start.like, inheritance.version, inheritance.losses, act)


def train_model(
    table: Any,
    request: Request,
    started: float | None = None,
    on_read: Callable[[TrainingData], None] = lambda data: None,
    progress: Progress = no_progress,
    embedding_progress: Progress = no_progress,
) -> TrainedModel:
    """Train an ensemble on a table. A time limit counts from `started`, by `time.time`."""
    data, imported = read_with_fitted(table, request.options)
    on_read(data)
    model = fit_model(
        request.name, data, request.options, progress, started, imported, embedding_progress
    )
    return replace(model, validation=request.options.validation) if imported.members else model


def import_models(models: Any, validation: Any, request: Request) -> TrainedModel:
    """Make an ensemble of fitted models, with combiners that are fitted on a validation table."""
    model = assemble_imports(request.name, models, validation, request.options)
    return replace(model, validation=validation)


def make_and_save(request: Request, make: Callable[[], TrainedModel]) -> SavedModel:
    """Make a model and store it. What would stop the storing fails first, not minutes later."""
    store = Store(request.saving.models, request.saving.trust_code)
    trial = _trial(request)
    store.check_writable()
    if trial:
        trial.check_readable(store, request.name)
    model = make()
    promote = None if trial else request.saving.promote
    return save(
        store,
        request.name,
        model.stored,
        model.estimators,
        request.act,
        promote=promote,
        trial=trial,
        validation=model.validation,
    )


def _trial(request: Request) -> TableTrial | None:
    if not request.saving.promote_if_better:
        return None
    if request.saving.promote is False:
        raise InputError(
            "A version can be promoted if it is better, or not at all, but not both.",
            remedy=Remedy("promote", (False,), "Leave out {}."),
        )
    if request.options.test is None:
        raise InputError(
            "Only a table of rows that neither version has seen can show which is better.",
            remedy=Remedy("test", advice="That needs {}."),
        )
    return TableTrial(request.options.test, request.options.read)


def _refuse_options_of_fitting(given: Mapping[str, Any]) -> None:
    # The number of cores changes no model, so one config file may give it to both commands.
    unused = (given.keys() & options_in(Scope.FITTING).keys()) - {"jobs"}
    if unused:
        raise InputError(f"Importing fits no member, so it has no option {listed(sorted(unused))}.")


def _model_name(source: Any, options: TrainOptions) -> str:
    """Return the name that was asked for, or else the file's stem, or else the target's name."""
    if options.name is not None:
        return check_name(options.name)
    stem = options.target
    if isinstance(source, str | os.PathLike):
        stem = Path(Path(source).name.removesuffix(".gz")).stem
    return re.sub(r"^\W+|[^\w .+()-]", "_", stem)[:_MAX_NAME] or "model"
