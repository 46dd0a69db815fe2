"""Votary as scikit-learn estimators."""

# ruff: noqa: N803
# scikit-learn names the argument `X`.

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import Tags, assert_all_finite
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import (
    check_array,
    check_consistent_length,
    check_is_fitted,
    column_or_1d,
    validate_data,
)

from votary.ensemble.combiners import combiners_for
from votary.ensemble.prediction import Prediction
from votary.errors import InputError, listed, quoted
from votary.options import Quality
from votary.python.estimator_tables import as_table, names_in, with_column
from votary.python.training import train
from votary.schema import Label, Target, Task
from votary.schema.numbers import DecimalMark
from votary.support.arrays import Floats


class EstimatorError(InputError, ValueError):
    """scikit-learn's tools expect a ValueError of bad input."""


@dataclass(kw_only=True, eq=False, repr=False)
class _Estimator(BaseEstimator):  # type: ignore[misc]
    """A dataclass writes the `__init__` that scikit-learn asks for: one that only stores."""

    _TASK: ClassVar[Task]

    combiner: str | None = None
    target: str | None = None
    name: str | None = None
    members: str | Sequence[str] | Mapping[str, Any] | None = None
    task: Task | None = None
    seed: int | None = None
    scale: bool | None = None
    validation: Any = None
    test: Any = None
    fitted: Any = None
    categories: Any = None
    trust_validation: bool | None = None
    group: str | None = None
    time: str | None = None
    cost: Mapping[Any, float] | str | Sequence[str] | None = None
    review: float | None = None
    metric: str | None = None
    quantile: float | Iterable[float] | None = None
    exposure: str | None = None
    positive: Label | None = None
    weight: str | None = None
    keep_outliers: bool | None = None
    increasing: Iterable[str | int] | None = None
    decreasing: Iterable[str | int] | None = None
    text_model: str | os.PathLike[str] | None = None
    quality: Quality | None = None
    time_limit: float | None = None
    jobs: int | None = None
    dask: str | None = None
    ignore: Iterable[str | int] | None = None
    categorical: Iterable[str | int] | None = None
    numeric: Iterable[str | int] | None = None
    text: Iterable[str | int] | None = None
    separator: str | None = None
    encoding: str | None = None
    header: bool | None = None
    decimal: DecimalMark | None = None
    day_first: bool | None = None
    sheet: str | None = None
    like: str | None = None
    unset: str | Sequence[str] | None = None
    config: str | os.PathLike[str] | None = None

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.string = True
        return tags

    def _train(self, features: Any, targets: NDArray[Any], target_name: object) -> None:
        self._check_parameters()
        table = self._table(features, reset=True)
        check_consistent_length(table, targets)
        if len(targets) == 1:
            raise EstimatorError("X has only one sample, which is too few to train on.")
        columns = [str(name) for name in table.columns]
        target = self.target or (target_name if isinstance(target_name, str) else "") or "target"
        while target in columns and self.target is None:
            target += "_"
        if target in columns:
            raise EstimatorError(f"X has a column {target!r}, which is the name of the target.")
        options = self.get_params(deep=False) | {"target": target, "task": self._TASK}
        del options["combiner"]
        if not hasattr(features, "columns") and self.numeric is self.config is self.like is None:
            options["numeric"] = self._plain_numbers(table)
        try:
            self.model_ = train(with_column(table, target, targets), **options)
        except InputError as error:
            raise EstimatorError(str(error), error.errors) from None

    def _predict(self, features: Any) -> Prediction:
        check_is_fitted(self, "model_")
        try:
            return self.model_.predict(self._table(features, reset=False), self.combiner)
        except InputError as error:
            raise EstimatorError(str(error), error.errors) from None

    def _check_parameters(self) -> None:
        if self.task not in (None, self._TASK):
            raise EstimatorError(f"{type(self).__name__} cannot do the task {quoted(self.task)}.")
        choices = combiners_for(self._TASK)
        if self.combiner not in (None, *choices):
            raise EstimatorError(
                f"There is no combiner {quoted(self.combiner)} for {self._TASK}. "
                f"Choose from {listed(choices)}."
            )

    def _table(self, features: Any, *, reset: bool) -> Any:
        """A frame keeps its types. Columns go by position, as everywhere in scikit-learn."""
        if not hasattr(features, "columns"):
            if isinstance(features, list | tuple):  # NumPy would make text of a mixed row.
                features = np.array(features, dtype=object)
            features = check_array(
                features, dtype=None, ensure_all_finite="allow-nan", estimator=self
            )
        validate_data(self, features, reset=reset, skip_check_array=True)
        if reset:
            self._columns = names_in(features)
        return as_table(features, self._columns)

    def _plain_numbers(self, table: pl.DataFrame) -> list[str]:
        """An array's numbers are features, even those that look like codes or row numbers."""
        named: set[object] = set()
        for given in (self.ignore, self.categorical, self.text, self.group, self.time, self.weight):
            is_list = isinstance(given, Iterable) and not isinstance(given, str)
            named.update(map(str, given if is_list else [given]))  # type: ignore[arg-type]
        return [
            cells.name for cells in table if cells.dtype.is_numeric() and cells.name not in named
        ]


class VotaryClassifier(ClassifierMixin, _Estimator):  # type: ignore[misc]
    """An ensemble as a scikit-learn classifier.

    The parameters are the options of `votary.train`, and `combiner`, which defaults to the one
    that training chooses. `target` only names y, in the model and in `validation` and `test`.
    An array's columns are named 0, 1 and so on.

    Attributes:
        model_: The trained `votary.Model`, which can be described, explained and saved.
        classes_: The labels, in the order of `predict_proba`'s columns.

    >>> hours = [[hour] for hour in range(40)]
    >>> passed = [hour > 20 for hour in range(40)]
    >>> classifier = votary.VotaryClassifier(members="linear,tree", jobs=1).fit(hours, passed)
    >>> classifier.predict([[3], [35]]).tolist()
    [False, True]
    """

    _TASK = "classification"

    def fit(self, X: Any, y: ArrayLike) -> Self:
        """Train on a 2-D array or a pandas or Polars frame, and each row's class."""
        labels = _one_column(y)
        check_classification_targets(labels)
        self._train(X, labels, getattr(y, "name", None))
        self.classes_ = np.unique(labels)
        self._places = self._find_classes()
        return self

    def predict(self, X: Any) -> NDArray[Any]:
        """Each row's most probable class, or with `cost` its cheapest."""
        prediction = self._predict(X)
        places = dict(zip(prediction.classes or (), self._places, strict=True))
        return self.classes_[[places[label] for label in prediction.predictions.tolist()]]

    def predict_proba(self, X: Any) -> Floats:
        """Probabilities, as (rows, classes)."""
        probabilities = self._predict(X).probabilities
        assert probabilities is not None
        return probabilities[:, np.argsort(self._places)]

    def _find_classes(self) -> list[int]:
        """Where the model's classes are in `classes_`: it sorts and spells labels its own way."""
        target = Target("y", self._TASK, tuple(self.model_.describe()["classes"]))
        labels = self.classes_.tolist()
        try:
            indices = [
                target.classes.index(label) if label in target.classes else target.index(label)
                for label in labels
            ]
        except InputError:
            indices = []
        if sorted(indices) != list(range(target.outputs)):
            del self.model_
            raise EstimatorError(
                f"y has the labels {listed(labels)}, but they read as {listed(target.classes)}. "
                "Rename those that look like a missing value, or differ only in case or spaces."
            )
        return list(np.argsort(indices))


class VotaryRegressor(RegressorMixin, _Estimator):  # type: ignore[misc]
    """An ensemble as a scikit-learn regressor, with the parameters of `VotaryClassifier`.

    Attributes:
        model_: The trained `votary.Model`, which can be described, explained and saved.

    >>> hours = [[hour] for hour in range(40)]
    >>> marks = [2 * hour + 10 for hour in range(40)]
    >>> regressor = votary.VotaryRegressor(members="linear,tree", jobs=1).fit(hours, marks)
    >>> regressor.predict([[20]]).round().tolist()
    [50.0]
    """

    _TASK = "regression"

    def fit(self, X: Any, y: ArrayLike) -> Self:
        """Train on a 2-D array or a pandas or Polars frame, and each row's value."""
        values = check_array(_one_column(y), ensure_2d=False, dtype=np.float64, input_name="y")
        self._train(X, values, getattr(y, "name", None))
        return self

    def predict(self, X: Any) -> Floats:
        """Each row's value."""
        return self._predict(X).predictions


def _one_column(targets: ArrayLike | None) -> NDArray[Any]:
    if targets is None:
        raise EstimatorError("This estimator requires y to be passed, but the target y is None.")
    column: NDArray[Any] = column_or_1d(targets, warn=True)
    assert_all_finite(column, input_name="y")
    return column
