"""The Python API's ways to make a model: `train` and `from_fitted`."""

import logging
import os
import warnings
from collections.abc import Iterable, Mapping, Sequence
from time import time as now
from typing import Any

from votary.errors import InputError
from votary.options import Quality
from votary.options.parsing import gather_options
from votary.python.model import Model
from votary.schema import Label, Task
from votary.schema.numbers import DecimalMark
from votary.training.assembly import TrainedModel
from votary.workflows.train import Request, import_models, train_model

__all__ = ["from_fitted", "train"]

logger = logging.getLogger("votary")

_OF_SAVING = {"models", "trust_code", "reason", "promote", "promote_if_better"}


def train(
    table: Any,
    target: str | None = None,
    *,
    name: str | None = None,
    members: str | Sequence[str] | Mapping[str, Any] | None = None,
    task: Task | None = None,
    seed: int | None = None,
    scale: bool | None = None,
    validation: Any = None,
    test: Any = None,
    fitted: Any = None,
    categories: Mapping[str, Sequence[Any]] | None = None,
    trust_validation: bool | None = None,
    group: str | None = None,
    time: str | None = None,
    cost: Mapping[Any, float] | str | Sequence[str] | None = None,
    review: float | None = None,
    metric: str | None = None,
    quantile: float | Iterable[float] | None = None,
    exposure: str | None = None,
    positive: Label | None = None,
    weight: str | None = None,
    keep_outliers: bool | None = None,
    increasing: Iterable[str | int] | None = None,
    decreasing: Iterable[str | int] | None = None,
    text_model: str | os.PathLike[str] | None = None,
    quality: Quality | None = None,
    time_limit: float | None = None,
    jobs: int | None = None,
    dask: str | None = None,
    ignore: Iterable[str | int] | None = None,
    categorical: Iterable[str | int] | None = None,
    numeric: Iterable[str | int] | None = None,
    text: Iterable[str | int] | None = None,
    separator: str | None = None,
    encoding: str | None = None,
    header: bool | None = None,
    decimal: DecimalMark | None = None,
    day_first: bool | None = None,
    sheet: str | None = None,
    like: str | None = None,
    unset: str | Sequence[str] | None = None,
    config: str | os.PathLike[str] | None = None,
    **flags: Any,
) -> Model:
    """Train an ensemble. Nothing is stored until `Model.save`.

    An option left at None comes from `config`, or from `like`, or else takes its default.

    Args:
        table: A pandas or Polars DataFrame, a list of dicts, or the path of a file.
        target: The column to predict.
        name: The model's name. Default: the file's stem, or else the target.
        members: "default", "classic", members' names, or a dict of unfitted estimators.
        task: "classification" or "regression".
        seed: The same table, options and seed give the same model. Default: 0.
        scale: Whether to scale numeric columns. Default: True.
        validation: A table to fit the combiners on, in place of out-of-fold predictions.
        test: An untouched table to score on too.
        fitted: Models to add as `from_fitted` would, by name or by file. It needs `validation`.
        categories: For `fitted`, as in `from_fitted`.
        trust_validation: For `fitted`, as in `from_fitted`.
        group: A column whose groups each stay in one fold.
        time: A column that orders the rows, so that only later ones validate.
        cost: What missing a class costs, such as {"bad": 5}. Other mistakes cost 1.
        review: The share of rows to mark for a person.
        metric: What the model is fitted for and judged by: "log_loss" (default),
            "error", "balanced_accuracy", "f1", "auc", "average_precision"; "rmse" (default), "mae",
            "poisson_deviance" (default with `exposure`), "tweedie_deviance".
        quantile: Quantiles of the target to predict too, such as [0.1, 0.9].
        exposure: A column that the target, a count or an amount, is in proportion to.
        positive: Of two classes, the one to look out for. Default: the rarer.
        weight: A column of row weights, for fitting and for scores. It is not a feature.
        keep_outliers: Whether to take a target that outweighs all the others as real.
        increasing: Columns whose rise never lowers the value, or the positive class's probability.
        decreasing: Columns whose rise never raises it.
        text_model: A sentence encoder to read texts with too: a model hub's name, or a folder.
        quality: "fast", for iterating; "standard" (default); or "best", which spends `time_limit`,
            or about ten times as long. Ctrl-C then ends it early, with a whole model.
        time_limit: Seconds for the whole call. It drops folds, rows and members to keep to it.
        jobs: Local cores to use. Default: all.
        dask: The address of a Dask scheduler whose workers do the fitting.
        ignore: Columns to leave out.
        categorical: Columns to read as categories.
        numeric: Columns to read as numbers.
        text: Columns to read as free text.
        separator: One character, or "tab".
        encoding: The file's encoding, such as "cp1250".
        header: Whether a row names the columns.
        decimal: The decimal mark.
        day_first: Whether 01/02/2024 is in February.
        sheet: The sheet of a workbook.
        like: A stored model, whose current version's options and name are those to start from.
            It is sought in the store `models=`, by default as in `votary.load`.
        unset: Options of that version that are not to be kept, such as "cost".
        config: A TOML file with any of these options, and members' hyperparameters.
        **flags: Options as the command spells them: `no_scale`, `no_header`, `month_first`.

    >>> rows = [{"hours": hours, "passed": hours > 20} for hours in range(40)]
    >>> votary.train(rows, "passed", members="linear,tree", jobs=1)
    <votary.Model 'passed' (unsaved): classification of 'passed' by ... over 2 members>
    """
    named = {key: value for key, value in locals().items() if key not in ("table", "flags")}
    started = now()
    trained = train_model(table, _request(named | flags, table, importing=False), started)
    return _as_model(trained)


def from_fitted(
    models: Any,
    validation: Any,
    target: str | None = None,
    *,
    name: str | None = None,
    test: Any = None,
    categories: Mapping[str, Sequence[Any]] | None = None,
    trust_validation: bool | None = None,
    cost: Mapping[Any, float] | str | Sequence[str] | None = None,
    review: float | None = None,
    metric: str | None = None,
    positive: Label | None = None,
    weight: str | None = None,
    keep_outliers: bool | None = None,
    increasing: Iterable[str | int] | None = None,
    decreasing: Iterable[str | int] | None = None,
    seed: int | None = None,
    like: str | None = None,
    unset: str | Sequence[str] | None = None,
    **reading: Any,
) -> Model:
    """Make an ensemble of models that are already fitted. Nothing is stored until `Model.save`.

    Args:
        models: A dict of models by name, a list of models or of their files, or just one.
        validation: A table that no model was fitted on. The combiners are fitted on it.
        target: The column that the models predict.
        name: The ensemble's name. Default: the target.
        test: An untouched table to score on too.
        categories: Each column's categories in the order of their codes, if a model lost them.
        trust_validation: Whether to take `validation` as new to a model that seems to know it.
        cost: What missing a class costs, such as {"bad": 5}. Other mistakes cost 1.
        review: The share of rows to mark for a person.
        metric: What the combiners are fitted for and judged by, as in `train`.
        positive: Of two classes, the one to look out for. Default: the rarer.
        weight: A column of row weights, for the combiners and the scores.
        keep_outliers: Whether to take a target that outweighs all the others as real.
        increasing: Columns whose rise must never lower the answer. A model that cannot be shown
            to keep to that is refused.
        decreasing: Columns whose rise must never raise it.
        seed: It decides which validation rows are kept as a sample. Default: 0.
        like: A model in the default store, whose options and name are those to start from.
        unset: Options of that version that are not to be kept.
        **reading: The options of `train` that say how a table is read, such as `ignore`.

    >>> from sklearn.linear_model import LinearRegression
    >>> line = LinearRegression().fit([[0], [1]], [1, 3])
    >>> rows = [{"x": x / 4, "y": x / 2 + 1} for x in range(20)]
    >>> votary.from_fitted({"line": line}, rows, "y").describe()["compiled"]
    {'line': True}
    """
    named = dict(locals())
    for argument in ("models", "validation", "reading"):
        del named[argument]
    trained = import_models(models, validation, _request(named | reading, None, importing=True))
    return _as_model(trained)


def _as_model(trained: TrainedModel) -> Model:
    """Log training's warnings, since a leak must be seen by those who never ask for them."""
    for warning in trained.stored.record["warnings"]:
        logger.warning("%s", warning)
    return Model(trained.stored, trained.estimators, validation=trained.validation)


def _request(given: dict[str, Any], source: Any, *, importing: bool) -> Request:
    given = gather_options(given)
    # The store is of use here only as the place where `like` is sought.
    of_saving = _OF_SAVING - {"models"} if "like" in given else _OF_SAVING
    misplaced = given.keys() & of_saving
    if misplaced:
        raise InputError(f"Training stores nothing. Give {min(misplaced)!r} to `Model.save`.")
    request = Request.parse(given, source, importing=importing)
    for loss in request.losses:
        warnings.warn(str(loss), stacklevel=3)
    return request
