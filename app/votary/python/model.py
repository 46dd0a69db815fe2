"""The Python API's model: trained or loaded, it predicts and saves."""

import logging
import os
import warnings
from collections.abc import Collection, Mapping, Sequence
from copy import copy
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from votary import onnx_export
from votary.ensemble.combiners.own_weights import parse_weights
from votary.ensemble.prediction import Prediction
from votary.errors import InputError, NotFoundError, listed, quoted
from votary.inspection.bands import actual_against_expected
from votary.inspection.contributions import Explanation, explain
from votary.inspection.dependence import Dependence, partial_dependence
from votary.inspection.summary import describe
from votary.options import ReadOptions
from votary.schema import Label, Rows, Schema
from votary.schema.arrays import read_plain_array
from votary.store import Act, Store, StoredModel, check_name
from votary.store.format import Estimators, VersionFiles, read_estimators, read_pickled_estimators
from votary.support.files import check_not_input

if TYPE_CHECKING:
    from votary.workflows.trial import TableTrial


class Model:
    """An ensemble that predicts, explains and saves itself.

    Get one from `votary.train` or `votary.load`.

    Wherever a method takes `rows`, they are a list of dicts or of lists, one dict or pandas Series,
    a 2-D array, a pandas or Polars DataFrame, or the path of a table.

    The examples use the model that the example of `votary.train` makes.
    """

    def __init__(
        self,
        stored: StoredModel,
        estimators: Mapping[str, Any] | VersionFiles,
        store: Store | None = None,
        *,
        validation: Any = None,
    ) -> None:
        self._stored = stored
        self._estimators = estimators  # Or the files to read them from when first wanted.
        self._store = store
        # An import's table, on which `save` tries the current version. The user may edit theirs.
        self._validation = copy(validation)

    def __getstate__(self) -> dict[str, Any]:
        """Keep the validation table, with its unused columns, out of a pickle."""
        return vars(self) | {"_validation": None}

    def __repr__(self) -> str:
        ensemble = self._stored.ensemble
        version = f"version {self._stored.version}" if self._store else "unsaved"
        target = ensemble.schema.target
        return (
            f"<votary.Model {self._stored.name!r} ({version}): {target.task} of {target.name!r} "
            f"by {ensemble.default_combiner} over {len(ensemble.pipelines)} members>"
        )

    def predict(
        self,
        rows: Any,
        combiner: str | None = None,
        *,
        detail: str | Collection[str] = (),
        strict: bool = False,
        coverage: float | None = None,
        weights: Mapping[str, float] | str | None = None,
        threshold: float | None = None,
    ) -> Prediction:
        """Score rows, with the options of `POST /predict`.

        `weights` replaces those of a weighted combiner. A member that it leaves out gets none.
        Of two classes, the positive one is predicted where its probability reaches `threshold`.

        >>> model.predict([{"hours": 3}, {"hours": 35}]).predictions.tolist()
        [False, True]
        >>> model.predict({"hours": 35}, "majority_vote", weights={"tree": 2}).probabilities
        array([[0., 1.]])
        """
        ensemble = self._adjusted(combiner, weights, threshold).ensemble
        read = self._read(rows, strict)
        details = [detail] if isinstance(detail, str) else detail
        prediction = ensemble.predict(read.values, combiner, details, coverage)
        prediction.warnings = read.warnings
        return prediction

    def explain(
        self,
        rows: Any,
        combiner: str | None = None,
        *,
        for_class: Label | None = None,
        strict: bool = False,
        weights: Mapping[str, float] | str | None = None,
        threshold: float | None = None,
    ) -> Explanation:
        """Each column's Shapley contribution to each row's output, as `POST /explain` gives it.

        The output is the probability of the row's predicted class, or of `for_class`. `words`
        holds the words that count most in each text.

        >>> model.explain({"hours": 35}).contributions.shape
        (1, 1)
        >>> (model.explain([[3], [35]], for_class=True).contributions > 0).tolist()
        [[False], [True]]
        """
        read = self._read(rows, strict)
        adjusted = self._adjusted(combiner, weights, threshold)
        explanation = explain(
            adjusted, read.values, combiner, for_class, rows_with_words=len(read.values)
        )
        explanation.warnings = read.warnings
        return explanation

    def partial_dependence(
        self, column: str, values: Sequence[Any] | None = None, combiner: str | None = None
    ) -> Dependence:
        """The mean answer over real rows, when all are given each of some `values` of a column.

        Without `values`, up to 20 usual ones are taken.

        >>> model.partial_dependence("hours", [3, 35]).means.argmax(axis=1).tolist()
        [0, 1]
        """
        return partial_dependence(self._stored, column, values, combiner)

    def actual_against_expected(self, combiner: str | None = None) -> list[dict[str, Any]]:
        """The mean target beside the mean prediction, in up to ten bands of the validation rows.

        For a model of medians, `actual` is the mean prediction plus the median miss.

        >>> [band["rows"] for band in model.actual_against_expected()]
        [40]
        """
        return [asdict(band) for band in actual_against_expected(self._stored, combiner)]

    def evaluate(
        self,
        table: Any,
        combiner: str | None = None,
        *,
        by: str | None = None,
        threshold: float | None = None,
        **reading: Any,
    ) -> dict[str, Any]:
        """Scores on a labelled table, as `votary evaluate --json` gives them.

        `by` is a column, which need not be a feature, whose groups are each scored too. `reading`
        takes `train`'s options for files, such as `separator`.

        >>> rows = [{"hours": 3, "passed": False, "class": "a"}, {"hours": 35, "passed": True}]
        >>> model.evaluate(rows, by="class")["groups"]["a"]["error"]
        0.0
        """
        from votary.workflows.evaluate import evaluate

        model = self._adjusted(combiner, None, threshold)
        return evaluate(model, table, ReadOptions(**reading), combiner, by).to_json()

    def save(
        self,
        name: str | None = None,
        models: str | os.PathLike[str] | None = None,
        *,
        promote: bool | None = None,
        promote_if_better: Any = None,
        reason: str | None = None,
        trust_code: bool | None = None,
    ) -> int:
        """Store the model as the next version of `name`, and return that version.

        It becomes current unless that would do silent harm; `promote` decides that either way. With
        `promote_if_better`, a labelled table, it must also beat the current version there. A
        `UserWarning` says if it was held back, or what a promotion changes for callers. `reason`
        goes into the model's history, and `trust_code` is as for `votary.load`.

        >>> model.save("exam", models="store")
        1
        """
        from votary.workflows.promote import save

        store = Store(models, trust_code)
        store.check_writable()
        act = Act("train" if self._stored.record["rows"]["training"] else "import", reason)
        name = check_name(self._stored.name if name is None else name)
        trial = self._trial(promote_if_better, promote)
        if trial is not None:
            trial.check_readable(store, name)
            promote = None
        kept = self._estimators_for(store)
        saved = save(
            store,
            name,
            self._stored,
            kept,
            act,
            promote=promote,
            trial=trial,
            validation=self._validation,
        )
        self._stored = saved.model
        self._store = store

        promotion = saved.promotion
        if promotion is not None:
            if not promotion.promoted:
                refusal = f"Version {promotion.version} is not current. {promotion.reason()}"
                warnings.warn(refusal, stacklevel=2)
            for warning in promotion.warnings:
                warnings.warn(str(warning), stacklevel=2)
        return saved.model.version

    def _estimators_for(self, store: Store) -> Estimators:
        """Return the estimators to save. Code that is not trusted must not become so by a move."""
        source = self._estimators
        if not isinstance(source, VersionFiles):
            return source
        if store.trusts_code and not source.trusts_code:
            return None
        return read_pickled_estimators(source)

    def export(self, path: str | os.PathLike[str], combiner: str | None = None) -> dict[str, Any]:
        """Write the model as one ONNX file, and return what `votary export --json` prints.

        This needs the extra `onnx`. Nothing is written unless the file gives the model's answers in
        ONNX Runtime. The result's `notes` say if the file holds training rows or rare categories.

        >>> model.export("exam.onnx")["largest_difference"] < 1e-5
        True
        """
        if self._store:
            check_not_input(Path(path), self._store.files(self._stored.name))
        summary = onnx_export.export(self._stored, Path(path), combiner)
        for note in summary.notes:
            logging.getLogger("votary").warning("%s", note)
        return asdict(summary)

    def describe(self) -> dict[str, Any]:
        """The columns, members, weights and leaderboard, as `GET /models/{name}` gives them.

        >>> model.describe()["classes"]
        [False, True]
        """
        versions = self._store.versions(self._stored.name) if self._store else []
        return describe(self._stored, versions)

    @property
    def estimators(self) -> dict[str, Any]:
        """The fitted scikit-learn objects, by member. They take `features` and class indices.

        >>> list(model.estimators)
        ['linear', 'tree']
        """
        if isinstance(self._estimators, VersionFiles):
            self._estimators = read_estimators(self._estimators)
        return dict(self._estimators)

    def features(self, rows: Any, member: str) -> Any:
        """The preprocessed matrix that one member sees for these rows; sparse for a sparse member.

        >>> model.features({"hours": 35}, "tree").shape
        (1, 1)
        """
        pipelines = self._stored.ensemble.pipelines
        if member not in pipelines:
            raise NotFoundError(
                f"There is no member {quoted(member)}. Choose from {listed(pipelines)}."
            )
        return self._stored.ensemble.features(self._read(rows, strict=False).values, member)

    def _trial(self, table: Any, promote: bool | None) -> "TableTrial | None":
        from votary.workflows.trial import TableTrial

        if table is None:
            return None
        if isinstance(table, bool) or promote is False:
            raise InputError("promote_if_better takes a labelled table, and no promote=False.")
        return TableTrial(table, ReadOptions(**self._stored.record["options"]["read"]))

    def _adjusted(
        self,
        combiner: str | None,
        weights: Mapping[str, float] | str | None,
        threshold: float | None,
    ) -> StoredModel:
        own = () if weights is None else parse_weights(weights)
        return self._stored.adjusted(combiner, own, threshold)

    def _read(self, rows: Any, strict: bool) -> Rows:
        try:
            return self._read_any(rows, strict)
        except InputError as error:  # `predict` and `explain` take none of the reader's options.
            raise error.without_remedy() from None

    def _read_any(self, rows: Any, strict: bool) -> Rows:
        schema = self._stored.ensemble.schema
        if isinstance(rows, np.ndarray):
            plain = read_plain_array(schema, rows)
            if plain:
                return plain
            rows = np.atleast_1d(rows).tolist()
        elif isinstance(rows, Mapping) or _is_pandas_row(rows):
            rows = [dict(rows)]
        if isinstance(rows, list | tuple):
            read = _read_rows(schema, rows)
        else:
            from votary import tables  # Polars is loaded only when a table arrives.

            read = tables.match(tables.read_table(rows, schema=schema), schema).rows()
        if strict:
            read.check_strictly()
        return read


def _is_pandas_row(rows: object) -> bool:
    return getattr(rows, "ndim", None) == 1 and hasattr(rows, "keys")


def _read_rows(schema: Schema, rows: Sequence[object]) -> Rows:
    try:
        return schema.read_rows(rows)
    except InputError:  # Look for gaps only now, as that costs as much as reading.
        rows = [_with_none_in_gaps(row) for row in rows]
    return schema.read_rows(rows)


def _with_none_in_gaps(row: object) -> object:
    """Unlike a request, NumPy and pandas mark a gap with NaN, NA or NaT."""
    if isinstance(row, Mapping):
        return {key: None if is_gap(cell) else cell for key, cell in row.items()}
    if isinstance(row, list | tuple | np.ndarray):
        return [None if is_gap(cell) else cell for cell in row]
    return row


def is_gap(cell: object) -> bool:
    if isinstance(cell, float | np.floating):
        return bool(cell != cell)
    return type(cell).__name__ in ("NAType", "NaTType")  # By name, as pandas is slow to import.


def load(
    name: str,
    models: str | os.PathLike[str] | None = None,
    *,
    version: int | None = None,
    trust_code: bool | None = None,
) -> Model:
    """Load the current version of a stored model, or a given one.

    `models` is a folder or a bucket's URL, and defaults to VOTARY_MODELS, then to ./models.
    Members that run as they are, and `Model.estimators`, run code from the store. A folder is
    trusted for that, and a bucket only with `trust_code` or VOTARY_TRUST_CODE.

    >>> version = model.save("exam")
    >>> votary.load("exam").predict({"hours": 35}).predictions.tolist()
    [True]
    """
    store = Store(models, trust_code)
    stored = store.load(name, version)
    return Model(stored, store.find(name, stored.version), store)
