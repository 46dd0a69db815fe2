"""The imprint that its training rows leave in a model, and whether a table's rows fit it.

Fitting makes some sums vanish over the training rows: a linear model's gradient, and each leaf's
rows less the count that it recorded. Over new rows such a sum strays by chance, however good the
model is. So a sum that strays far less than chance allows gives the training rows away. Other
models simply hold their rows, or the means of their columns.
"""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse, special

from votary.ensemble.own_process import Frames
from votary.evaluation.learned_rows import Hashes, LearnedRows
from votary.support.arrays import Floats
from votary.training.importing.leaves import find_landings
from votary.training.importing.structure import chains_of, library_of

_MAX_CHAINS = 5
_MAX_CELLS = 20_000_000  # Of a gradient's terms.
_PAIRED_ROWS = 500  # So many rows show well enough how far chance carries a sum.
_LEAST_FREEDOM = 1.5  # A stratified split balances one sum by itself.
_MAX_SIZE = 0.5
_HELD_SHARE = 0.1  # Honest tables share a few rows.
_LEAST_HELD_ROWS = 10  # A shorter array holds coefficients or centres.
_SURE = 1e-6
_LIKELY = 2e-3
_HINTING = 0.1
_EXACT = 1e-3  # A sum has vanished if its square is under this share of what chance gives.


@dataclass(frozen=True)
class Imprint:
    """How well a table's rows fit one trace of the rows that a model was fitted on."""

    finding: str  # Completes "Member 'forest' was fitted on these rows: ...".
    chance: float  # That new rows would fit it as well.
    is_proof: bool
    is_hint: bool = False  # It counts only against a model whose score is suspect.

    @property
    def is_likely(self) -> bool:
        return self.chance < _LIKELY


@dataclass(frozen=True)
class Balance:
    """How far a sum of one vector for each row strays from zero."""

    ratio: float  # Of its square to the sum of the rows' squares. New rows give 1 or more.
    freedom: float  # Satterthwaite's degrees of freedom.

    @classmethod
    def of(cls, terms: Any, less: Floats) -> "Balance":
        """Measure the sum of some rows' terms, less their lengths along some unit vectors."""
        rows = len(less)
        square = np.sum(terms.sum(axis=0) ** 2) - np.sum(less.sum(axis=0) ** 2)
        squares = (terms * terms).sum() - np.sum(less**2)
        some = np.random.default_rng(0).permutation(rows)[:_PAIRED_ROWS]
        products = terms[some] @ terms[some].T - less[some] @ less[some].T
        np.fill_diagonal(products, 0)
        pair_squares = np.sum(products**2) * (rows / len(some)) ** 2
        if not (squares > 0 and pair_squares > 0):
            return cls(1.0, 0.0)
        return cls(max(square / squares, 0.0), squares**2 / pair_squares)

    def chance(self, usual: float = 1.0) -> float:
        """Return the chance of so small a sum, for new rows whose ratio is `usual` on average."""
        if self.freedom < _LEAST_FREEDOM:
            return 1.0
        return float(special.chdtr(self.freedom, self.freedom * self.ratio / usual))


def find_imprints(model: Any, frames: Frames, numbers: Floats, misses: Floats) -> list[Imprint]:
    """Try a table on each imprint that a model shows. `misses` are outcomes less answers."""
    order = np.concatenate([places for places, _ in frames.parts])
    imprints: list[Imprint] = []
    for *steps, last in chains_of(model)[:_MAX_CHAINS]:
        # The user's code can fail in any way, and a model that cannot be looked into shows nothing.
        with suppress(Exception), warnings.catch_warnings(action="ignore"):
            imprints += _in_means(steps, numbers)
            parts = [_transformed(steps, rows) for _, rows in frames.parts]
            imprints += _in_leaves(last, parts)
            if library_of(last) == "sklearn":
                features = _joined(parts)
                imprints += _in_held_rows(last, features)
                imprints += _in_gradient(last, features, misses[order])
    return imprints


def _transformed(steps: Sequence[Any], rows: Any) -> Any:
    for step in steps:
        if hasattr(step, "transform"):
            rows = step.transform(rows)
    return rows


def _joined(parts: list[Any]) -> Any:
    if sparse.issparse(parts[0]):
        return sparse.csr_array(sparse.vstack(parts), dtype=np.float64)
    return np.concatenate([np.asarray(part, np.float64) for part in parts])


def _in_means(steps: Sequence[Any], numbers: Floats) -> Iterator[Imprint]:
    """Look for a step that saw as many rows as the table has, and found its columns' means."""
    means = np.nanmean(numbers, axis=0)
    for step in steps:
        inner = [part for _, part, _ in getattr(step, "transformers_", ())]
        yield from _in_means(inner + list(getattr(step, "named_steps", {}).values()), numbers)
        found = getattr(step, "mean_", None)
        if found is not None and np.max(getattr(step, "n_samples_seen_", 0)) == len(numbers):
            # Any two tables that were centred before they came here have the same means.
            is_same = np.isclose(found[:, None], means, rtol=1e-9, atol=0).any(axis=1)
            if np.sum(is_same & (np.abs(found) > 1e-6)) > len(found) / 2:
                yield Imprint(f"its {type(step).__name__} has their number and means", 0.0, True)


def _in_leaves(estimator: Any, parts: list[Any]) -> Iterator[Imprint]:
    """Compare the numbers of rows in the leaves with those that the trees recorded."""
    blocks = []
    weights_by_tree = []
    size = _MAX_SIZE  # Of the table, as a share of the training rows.
    for landings in zip(*(find_landings(estimator, part) for part in parts), strict=True):
        leaves = np.concatenate([landing.leaves for landing in landings])
        weights = np.concatenate([np.broadcast_to(at.weights, len(at.leaves)) for at in landings])
        _, counts, total, _ = landings[0]
        size = min(size, weights.sum() / total)
        weights = weights.astype(np.float64) / weights.mean()
        shares = np.where(counts > 0, counts, 1) / total
        cells = (weights / np.sqrt(shares[leaves]), (np.arange(len(leaves)), leaves))
        blocks.append(sparse.csr_array(cells, shape=(len(leaves), len(shares))))
        weights_by_tree.append(weights)
    if not blocks:
        return
    balance = Balance.of(sparse.hstack(blocks, "csr"), np.column_stack(weights_by_tree))
    chance = balance.chance()
    yield Imprint(
        "they fill its trees' leaves as its training rows did, beyond chance",
        chance,
        # Every fifth day of a series also fills the leaves evenly, so only a perfect fit is proof.
        is_proof=balance.ratio < _EXACT and chance < _SURE,
        # The recorded counts have a noise of their own, so new rows mostly stray by that much more.
        is_hint=chance < _HINTING and balance.chance(usual=1 + size) < _LIKELY,
    )


def _in_gradient(estimator: Any, features: Any, misses: Floats) -> Iterator[Imprint]:
    """Sum a linear model's gradient, but for the part along its slopes, which a penalty leaves."""
    if not type(estimator).__module__.startswith("sklearn.linear_model."):
        return
    slopes = np.atleast_2d(estimator.coef_)
    misses = misses[:, -len(slopes) :]
    if features.size * len(slopes) > _MAX_CELLS:
        return
    if not sparse.issparse(features):
        spreads = np.where(np.ptp(features, axis=0) > 0, features.std(axis=0), 1)
        features = (features - features.mean(axis=0)) / spreads
        slopes = slopes / spreads
    stack = sparse.hstack if sparse.issparse(features) else np.hstack
    terms = stack([*(features * own[:, None] for own in misses.T), misses])
    if sparse.issparse(terms):
        terms = sparse.csr_array(terms)
    direction = np.concatenate([slopes.ravel(), np.zeros(len(slopes))])
    along = terms @ (direction / np.linalg.norm(direction))
    chance = Balance.of(terms, along[:, None]).chance()
    yield Imprint(
        "its coefficients fit them more closely than chance allows", chance, chance < _SURE
    )


def _in_held_rows(estimator: Any, features: Any) -> Iterator[Imprint]:
    """Look for the rows themselves among the arrays, as of neighbours or of support vectors."""
    for held in vars(estimator).values():
        shape: tuple[int, ...] = getattr(held, "shape", ())
        if shape[1:] != features.shape[1:] or shape[0] < _LEAST_HELD_ROWS:
            continue
        ours = _hashes(features)
        theirs = _hashes(held)
        # Each side's own repeats show how often rows of so few columns match by chance.
        found = LearnedRows(theirs).recognise(ours).sum()
        matches = int(min(found, LearnedRows(ours).recognise(theirs).sum()))
        if matches > _HELD_SHARE * min(len(ours), len(theirs)):
            yield Imprint(f"it holds {matches:,} of them", 0.0, True)


def _hashes(rows: Any) -> Hashes:
    """Tell rows apart by their lengths along two fixed directions, in single precision."""
    directions = np.random.default_rng(0).normal(size=(rows.shape[1], 2))
    return np.ascontiguousarray(rows @ directions, np.float32).view(np.uint64).ravel()
