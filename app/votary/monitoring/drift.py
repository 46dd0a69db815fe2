"""How a file differs from the training data, found from running counts."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from votary.errors import listed, quoted
from votary.monitoring.proportions import Distribution, Proportions
from votary.schema import Column, Values
from votary.store import StoredModel
from votary.support.arrays import Booleans, Floats
from votary.support.text import percent

if TYPE_CHECKING:
    from votary.tables import MatchedTable

_CUTS = np.linspace(0, 1, 21)
# A tree refitted on all rows has other leaves, so predicted values are compared coarsely.
_PREDICTION_CUTS = np.array([0.1, 0.3, 0.5, 0.7, 0.9])
_MAX_EXAMPLES = 1000


@dataclass(frozen=True)
class DriftFinding:
    kind: Literal["unseen", "blanks", "shift", "predictions"]
    column: str
    share: float  # Of the file's rows.
    expected: float  # The same share in training.
    message: str


class DriftDetector:
    def __init__(
        self, model: StoredModel, combiner: str | None, *, any_unseen: bool = True
    ) -> None:
        """With `any_unseen`, one new category is a finding if training had no rare ones."""
        ensemble, self._any_unseen = model.ensemble, any_unseen
        self._columns, self._target = ensemble.schema.columns, ensemble.schema.target
        self._labels = ensemble.labels
        self._checks = 3 * len(self._columns) + 1
        self._rows = 0
        self._distributions = [
            Distribution([column.measure(values, model.sample.texts)], column.levels, _CUTS)
            for column, values in zip(self._columns, model.sample.numbers.T, strict=True)
        ]
        reading = model.record["reading"]
        blanks = {column["name"]: column["missing"] for column in reading["columns"]}
        self._usual_blanks = [_one(blanks[c.name], reading["rows"]) for c in self._columns]
        self._unseen: Counter[str] = Counter()
        self._examples: dict[str, Counter[str]] = {c.name: Counter() for c in self._columns}
        # Members fitted on folds are a little vaguer than the stored ones, which are a little too
        # sure of their own rows. The mix of predictions has drifted if it departs from both.
        references = [
            ensemble.combiner(combiner).combine(ensemble.validation.opinions),
            ensemble.outputs(model.sample, combiner),
        ]
        classes = len(self._target.classes)
        self._mix = Distribution(
            [
                np.asarray(ensemble.choose(said) if classes else said.ravel(), np.float64)
                for said in references
            ],
            classes,
            _PREDICTION_CUTS,
        )

    def add(
        self, values: Values, unseen: Mapping[str, Counter[str]], predictions: NDArray[Any]
    ) -> None:
        self._rows += len(values)
        for index, column in enumerate(self._columns):
            self._distributions[index].add(column.measure(values.numbers[:, index], values.texts))
        for name, counts in unseen.items():
            self._unseen[name] += counts.total()
            commonest = (self._examples[name] + counts).most_common(_MAX_EXAMPLES)
            self._examples[name] = Counter(dict(commonest))
        self._mix.add(self._as_values(predictions))

    def mix(self) -> list[dict[str, Any]] | None:
        """Each class's share of the predictions, here and on the validation rows."""
        if not self._target.classes:
            return None
        shares = self._mix.seen.shares.tolist(), self._mix.usual[0].shares.tolist()
        return [
            {"class": label, "share": share, "expected": expected}
            for label, share, expected in zip(self._target.classes, *shares, strict=True)
        ]

    def findings(self) -> list[DriftFinding]:
        if not self._rows:
            return []
        found: list[DriftFinding] = []
        for column, spread, blanks in zip(
            self._columns, self._distributions, self._usual_blanks, strict=True
        ):
            found += self._unseen_in(column, spread)
            found += self._blanks_in(column, spread, blanks)
            found += self._shift_in(column, spread)
        return [*found, *self._shift_in_predictions()]

    def _unseen_in(self, column: Column, spread: Distribution) -> Iterator[DriftFinding]:
        if not (count := self._unseen[column.name]):
            return
        # Good and Turing: new categories come about as often as training met one only once.
        sample = spread.usual[0]
        usual, seen = _one(np.sum(sample.hits == 1), sample.rows), _one(count, self._rows)
        if (self._any_unseen and not usual.hits[0]) or seen.gaps(usual, self._checks)[0] > 0:
            share = count / self._rows
            examples = listed((text for text, _ in self._examples[column.name].most_common(4)), 3)
            message = (
                f"Categories that training never saw fill {count:,} of {self._rows:,} rows "
                f"({percent(share)}): {examples}."
            )
            yield DriftFinding("unseen", column.name, share, float(usual.shares[0]), message)

    def _blanks_in(
        self, column: Column, spread: Distribution, usual: Proportions
    ) -> Iterator[DriftFinding]:
        seen = _one(self._rows - spread.seen.rows - self._unseen[column.name], self._rows)
        if seen.gaps(usual, self._checks)[0]:
            yield _finding("blanks", column.name, "cells are blank", seen, usual, 0)

    def _shift_in(self, column: Column, spread: Distribution) -> Iterator[DriftFinding]:
        if (index := spread.widest_gap(self._checks)) is None:
            return
        if column.levels:
            claim = f"values are {quoted(column.show(index))}"
        else:
            claim = column.say_beyond(*spread.side(index))
        yield _finding("shift", column.name, claim, spread.seen, spread.usual[0], index)

    def _shift_in_predictions(self) -> Iterator[DriftFinding]:
        if (index := self._mix.widest_gap(self._checks)) is None:
            return
        if self._target.classes:
            claim = f"predictions are {quoted(self._target.classes[index])}"
        else:
            claim = "predictions are {} {:.6g}".format(*self._mix.side(index))
        seen, usual = self._mix.seen, self._mix.usual[0]
        yield _finding("predictions", self._target.name, claim, seen, usual, index)

    def _as_values(self, predictions: NDArray[Any]) -> Floats:
        if not self._target.classes:
            return predictions
        return np.asarray((predictions[:, None] == self._labels).argmax(axis=1), dtype=np.float64)


def unseen_categories(matched: "MatchedTable", sound: Booleans) -> dict[str, Counter[str]]:
    """By column, the sound rows' categories that training lacked."""
    unseen: dict[str, Counter[str]] = defaultdict(Counter)
    for name, cells in matched.cell_warnings.items():
        for rows, text, warning in cells:
            if warning.code in ("unseen_category", "new_category") and (
                count := int(sound[rows].sum())
            ):
                unseen[name][text] += count
    return unseen


def _finding(
    kind: Any, column: str, claim: str, seen: Proportions, usual: Proportions, index: int
) -> DriftFinding:
    share, expected = float(seen.shares[index]), float(usual.shares[index])
    message = f"{percent(share)} of {claim}, against {percent(expected)} in training."
    return DriftFinding(kind, column, share, expected, message)


def _one(hits: ArrayLike, rows: int) -> Proportions:
    return Proportions(np.array([hits]), rows)
