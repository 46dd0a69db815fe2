"""The imprint that its training rows leave in a model, and whether a table's rows fit it.

Fitting makes some sums vanish over the training rows: a linear model's gradient, and each leaf's
rows less the count that it recorded. Over new rows such a sum strays by chance, however good the
model is. So a sum that strays far less than chance allows gives the training rows away. Other
models simply hold their rows, or the means of their columns.

New rows stray that far only if they were drawn at random. Each week of a panel has the same shops
and weekdays, so there the outcomes must fit too.
"""

import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse, special

from votary.ensemble.own_process import Frames
from votary.evaluation.learned_rows import Hashes, LearnedRows
from votary.support.arrays import Floats
from votary.training.importing.layouts import Layout
from votary.training.importing.leaves import Landing, find_landings
from votary.training.importing.structure import chains_of, library_of

_MAX_CHAINS = 5
_MAX_CELLS = 20_000_000  # Of a gradient's terms.
_PAIRED_ROWS = 500  # So many rows show well enough how far chance carries a sum.
_MIN_FREEDOM = 1.5  # A stratified split balances one sum by itself.
_MAX_NOISE_OF_COUNTS = 0.5  # As a share of the noise of the table's own counts.
_HELD_SHARE = 0.1  # Honest tables share a few rows.
_MIN_HELD_ROWS = 10  # A shorter array holds coefficients or centres.
_SURE_CHANCE = 1e-6
_LIKELY_CHANCE = 2e-3
_HINTING_CHANCE = 0.1
_TOO_EVEN_CHANCE = 0.01
_MAX_PART = 0.8  # A larger part of what the trees counted may be all their rows, but for weights.
_VANISHED_RATIO = 1e-3


@dataclass(frozen=True)
class Imprint:
    """How well a table's rows fit one trace of the rows that a model was fitted on."""

    finding: str  # Completes "Member 'forest' was fitted on these rows: ...".
    chance: float  # That new rows would fit it as well.
    is_proof: bool
    is_hint: bool = False  # It counts only against a model whose score is suspect.
    is_ambiguous: bool = False  # Another period of a panel would fit it as well.

    @property
    def is_likely(self) -> bool:
        return self.chance < _LIKELY_CHANCE


@dataclass(frozen=True)
class Balance:
    """How far a sum of one vector for each row strays from zero."""

    ratio: float  # Of its square to the sum of the rows' squares. New rows give 1 or more.
    freedom: float  # Satterthwaite's degrees of freedom.

    @classmethod
    def of(cls, blocks: Iterable[tuple[Any, Floats]]) -> "Balance":
        """Measure the sum of some rows' terms, which come in blocks of columns to save memory.

        With each block come the rows' lengths along one unit vector, which are left out.
        """
        square = squares = pair_squares = 0.0
        products: Any = 0.0
        for terms, left_out in blocks:
            square += np.sum(terms.sum(axis=0) ** 2) - left_out.sum() ** 2
            squares += (terms * terms).sum() - np.sum(left_out**2)
            some = np.random.default_rng(0).permutation(len(left_out))[:_PAIRED_ROWS]
            products += terms[some] @ terms[some].T - np.outer(left_out[some], left_out[some])
            np.fill_diagonal(products, 0)
            pair_squares = np.sum(products**2) * (len(left_out) / len(some)) ** 2
        if not (squares > 0 and pair_squares > 0):
            return cls(1.0, 0.0)
        return cls(max(square / squares, 0.0), squares**2 / pair_squares)

    def chance(self, usual: float = 1.0) -> float:
        """Return the chance of so small a sum, for new rows whose ratio is `usual` on average."""
        if self.freedom < _MIN_FREEDOM:
            return 1.0
        return float(special.chdtr(self.freedom, self.freedom * self.ratio / usual))


def find_imprints(
    model: Any, frames: Frames, numbers: Floats, misses: Floats, layout: Layout
) -> list[Imprint]:
    """Try a table on each imprint that a model shows. `misses` are outcomes less answers."""
    order = np.concatenate([places for places, _ in frames.parts])
    misses = misses[order]
    imprints: list[Imprint] = []
    for *steps, last in chains_of(model)[:_MAX_CHAINS]:
        # The user's code can fail in any way, and a model that cannot be looked into shows nothing.
        with suppress(Exception), warnings.catch_warnings(action="ignore"):
            parts = [_transformed(steps, rows) for _, rows in frames.parts]
            imprints += _in_leaves(last, parts, misses[:, -1], layout)
            if library_of(last) == "sklearn":
                features = _joined(parts)
                imprints += _in_held_rows(last, features)
                imprints += _in_gradient(last, features, misses)
        # Equal periods of a panel have the same means, so there these are only the last resort.
        if not (layout.may_recur and imprints):
            with suppress(Exception), warnings.catch_warnings(action="ignore"):
                imprints += _in_means(steps, numbers)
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


def _in_leaves(
    estimator: Any, parts: list[Any], misses: Floats, layout: Layout
) -> Iterator[Imprint]:
    """Compare the numbers of rows in the leaves with those that the trees recorded."""
    first = next(find_landings(estimator, parts), None)
    if first is None:
        return
    share = first.weights.sum() / first.total  # The table's size, over that of the training rows.
    has_their_size = abs(1 - share) < _VANISHED_RATIO
    balance = Balance.of(_leaf_terms(at, at.weights) for at in find_landings(estimator, parts))

    finding = "they fill its trees' leaves as its training rows did, beyond chance"
    chance = balance.chance()
    # Every fifth day of a series also fills the leaves evenly, so only a perfect fit is proof.
    is_perfect = has_their_size and balance.ratio < _VANISHED_RATIO and chance < _SURE_CHANCE
    # Even a part of the training rows strays, by the share that it lacks. Rows that stray less
    # repeat a pattern, as when each month has the same customers.
    is_too_even = share < _MAX_PART and balance.chance(usual=1 - share) < _TOO_EVEN_CHANCE
    needs_outcomes = layout.may_recur if is_perfect else layout.is_panel or is_too_even
    if needs_outcomes and not _cancel_out(misses, find_landings(estimator, parts)):
        yield Imprint(finding, _HINTING_CHANCE, is_proof=False, is_ambiguous=is_perfect)
        return
    # The recorded counts have a noise of their own, so new rows mostly stray by that much more.
    usual = 1 + min(share, _MAX_NOISE_OF_COUNTS)
    is_hint = chance < _HINTING_CHANCE and balance.chance(usual) < _LIKELY_CHANCE
    yield Imprint(finding, chance, is_perfect, is_hint)


def _cancel_out(misses: Floats, landings: Iterable[Landing]) -> bool:
    """Say whether misses cancel out beyond chance, in total or leaf by leaf."""
    if abs(misses.sum()) <= _LIKELY_CHANCE * np.linalg.norm(misses):
        return True
    return Balance.of(_leaf_terms(at, misses) for at in landings).chance() < _LIKELY_CHANCE


def _leaf_terms(landing: Landing, amounts: Floats) -> tuple[Any, Floats]:
    """Put each row's amount in its leaf's column, as one block of a `Balance`."""
    leaves = landing.leaves
    amounts = amounts / np.abs(amounts).mean()
    shares = np.where(landing.counts > 0, landing.counts, 1) / landing.total
    cells = (amounts / np.sqrt(shares[leaves]), leaves, np.arange(len(leaves) + 1))
    return sparse.csr_array(cells, shape=(len(leaves), len(shares))), amounts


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
    chance = Balance.of([(terms, along)]).chance()
    yield Imprint(
        "its coefficients fit them more closely than chance allows", chance, chance < _SURE_CHANCE
    )


def _in_held_rows(estimator: Any, features: Any) -> Iterator[Imprint]:
    """Look for the rows themselves among the arrays, as of neighbours or of support vectors."""
    for held in vars(estimator).values():
        shape: tuple[int, ...] = getattr(held, "shape", ())
        if shape[1:] != features.shape[1:] or shape[0] < _MIN_HELD_ROWS:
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
