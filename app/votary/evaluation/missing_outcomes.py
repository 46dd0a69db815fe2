"""Whether the rows that have no outcome could overturn one version's lead over another.

The version that trails gets the benefit of two doubts. It may be right about a kind of row that
seldom gets an outcome, such as the loans that it declined. And where the known outcomes run above
or below its predictions, the missing ones may run the other way, as when a rule that neither
version knows of approves the safer loans. No record can tell that from a real change of level.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import scipy

from votary.ensemble.combiners.base import PROBABILITY_FLOOR
from votary.errors import counted
from votary.evaluation.evidence import Gain
from votary.evaluation.measures import mean_of
from votary.evaluation.outcomes import Outcomes
from votary.evaluation.scorer import Answers, Scorer
from votary.support.arrays import Booleans, Floats, Integers

_PERIODS = 10  # Rows are compared within these, since young rows have had less time for an outcome.
_MAX_CLASSES = 5  # Those on which the versions differ most are looked at.
_SMALLEST_TAIL = 4  # In rows. Each further tail that is looked at has twice as many.
_DRAWS = 2000  # The outcomes that are made up for the rows of a kind that seldom gets one.
_KEPT_LEAD = 0.8  # A lead stands if it keeps this share, or else is still beyond noise.
_TRIES = 17  # That is three standard errors, since a rollout asks again and again.
_MAX_TILT = 10.0  # In log odds. The missing outcomes are then next to all of one class.


@dataclass(frozen=True, eq=False)
class Coverage:
    """Which of some rows have an outcome."""

    is_labelled: Booleans
    # How many rows each unlabelled row here stands for, if they were sampled more thinly.
    unlabelled_weight: float = 1.0
    is_in_time_order: bool = True

    @cached_property
    def sizes(self) -> Floats:
        """How many rows each row stands for."""
        return np.where(self.is_labelled, 1.0, self.unlabelled_weight)

    @cached_property
    def periods(self) -> Integers:
        """Each row's period. Those before the first outcome and after the last have their own."""
        labelled = np.flatnonzero(self.is_labelled)
        places = np.arange(len(self.is_labelled)) - labelled[0]
        length = labelled[-1] - labelled[0] + 1
        return np.asarray(np.clip(places * _PERIODS // length, -1, _PERIODS) + 1)

    @cached_property
    def missing_share(self) -> float:
        """The share of the rows around a labelled row that have no outcome, on average."""
        shares = _mean_within(self.periods, self.is_labelled, self.sizes)
        return float(1 - shares[self.is_labelled].mean())

    def unseen_shares(self, statistics: list[Floats]) -> Floats:
        """Find the tails of some statistics in which outcomes are rarer than chance explains.

        Return the share of all rows that each unlabelled row in such a tail stands for.
        """
        periods = self.periods if self.is_in_time_order else np.zeros_like(self.periods)
        chances = _mean_within(periods, self.is_labelled, np.ones(len(periods)))
        due = self.sizes * _mean_within(periods, self.is_labelled, self.sizes)
        tail_sizes = _tail_sizes(len(periods))
        tries = 2 * len(statistics) * len(tail_sizes)
        lacking = np.zeros(len(periods))
        for tail in _tails(statistics, tail_sizes):
            found = self.is_labelled[tail].sum()
            expected = chances[tail]
            shortage = Gain(expected.sum() - found, float(expected @ (1 - expected)) ** 0.5)
            if shortage.surely_exceeds(tries=tries):
                lacking[tail] = np.maximum(lacking[tail], 1 - found / due[tail].sum())
        return np.asarray(np.where(self.is_labelled, 0, lacking) * due / due.sum())


def could_be_overturned(
    scorer: Scorer,
    answers: tuple[Answers, Answers],
    coverage: Coverage,
    scored: Integers,
    outcomes: Outcomes,
    usual_miss: float,
) -> bool:
    """Say whether the missing outcomes could take the lead from whichever version has it.

    The answers are to all the rows, and the outcomes are those of the rows `scored`. For a
    quantity, `usual_miss` is the RMSE on rows that nothing has chosen.
    """
    if coverage.is_labelled.all():
        return False
    gain = _gain(scorer, answers, scored, outcomes)
    if gain is None or gain.value == 0:
        return False
    trailer, leader = answers if gain.value > 0 else answers[::-1]

    unseen = coverage.unseen_shares(_statistics(trailer, leader))
    # The other unlabelled rows are hidden among labelled ones that look like them.
    hidden = max(coverage.missing_share - unseen.sum(), 0.0)
    weights = np.ones(len(outcomes)) if outcomes.weights is None else outcomes.weights
    shares = (1 - coverage.missing_share) * weights / weights.sum()
    if outcomes.are_classes:
        known = _with_hidden_classes(trailer.outputs[scored], outcomes, shares, hidden)
    else:
        known = _with_hidden_values(trailer.outputs[scored], outcomes, shares, hidden, usual_miss)
    rows, imagined = _with_unseen_rows(trailer.outputs, unseen, scored, known)
    left = _gain(scorer, (trailer, leader), rows, imagined)
    if left is None:
        return True
    return left.value < _KEPT_LEAD * abs(gain.value) and not left.surely_exceeds(tries=_TRIES)


def overturned_reason(coverage: Coverage) -> str:
    """Word the finding that the missing outcomes could overturn a lead, and what to do about it."""
    missing = round(coverage.sizes[~coverage.is_labelled].sum())
    return (
        f"The {counted(missing, 'row')} with no outcome could reverse the result, as when only "
        "approved loans get one. Get their outcomes. Or, if you know that they are missing by "
        "chance alone, choose the version yourself with `votary promote`."
    )


def _gain(
    scorer: Scorer, answers: tuple[Answers, Answers], rows: Integers, outcomes: Outcomes
) -> Gain | None:
    """Estimate the second version's gain on some rows, if they allow the measure."""
    before, after = (scorer.judge(given[rows], outcomes) for given in answers)
    if before is None or after is None:
        return None
    return scorer.gain(after, before, outcomes)


def _mean_within(periods: Integers, amounts: Booleans, weights: Floats) -> Floats:
    """Give each row the weighted mean of its period."""
    totals = np.bincount(periods, amounts * weights)
    return np.asarray(totals[periods] / np.bincount(periods, weights)[periods])


def _statistics(trailer: Answers, leader: Answers) -> list[Floats]:
    """List what each version says of each row, and how the two differ on it."""
    old = trailer.outputs
    new = leader.outputs
    statistics = []
    if old.shape[1] > 1:
        old = np.log(np.maximum(old, PROBABILITY_FLOOR))
        new = np.log(np.maximum(new, PROBABILITY_FLOOR))
        statistics.append((trailer.choices != leader.choices).astype(np.float64))
    differences = new - old
    for column in np.argsort(-np.abs(differences).mean(axis=0))[:_MAX_CLASSES]:
        statistics += [old[:, column], new[:, column], differences[:, column]]
    return statistics


def _tail_sizes(rows: int) -> list[int]:
    """List a half of the rows, a quarter, and so on."""
    halves = (rows >> halvings for halvings in range(1, rows.bit_length()))
    return [size for size in halves if size >= _SMALLEST_TAIL]


def _tails(statistics: list[Floats], sizes: list[int]) -> Iterator[Integers]:
    """Yield the rows with the lowest and the highest values of each statistic, ties included."""
    for statistic in statistics:
        for signed in (statistic, -statistic):
            order = np.argsort(signed)
            ordered = signed[order]
            for size in sizes:
                yield order[: np.searchsorted(ordered, ordered[size - 1], side="right")]


def _with_hidden_classes(
    outputs: Floats, known: Outcomes, shares: Floats, hidden: float
) -> Outcomes:
    """Have the labelled rows stand also for the hidden ones, which may favour one class."""
    truth = known.targets[:, None] == np.arange(outputs.shape[1])
    mean_misses = shares @ (truth - outputs)
    label = np.abs(mean_misses).argmax()
    sign = np.sign(mean_misses[label])
    misses = sign * (truth[:, label] - outputs[:, label])

    def weights(tilt: float) -> Floats:
        hidden_shares = scipy.special.softmax(np.log(shares) - tilt * sign * truth[:, label])
        return np.asarray(shares + hidden * hidden_shares)

    tilt = _MAX_TILT if _departure(misses, known) else 0.0
    if tilt and weights(tilt) @ misses < 0:
        tilt = scipy.optimize.brentq(lambda tilt: weights(tilt) @ misses, 0, _MAX_TILT)
    return replace(known, weights=weights(tilt))


def _with_hidden_values(
    outputs: Floats, known: Outcomes, shares: Floats, hidden: float, usual_miss: float
) -> Outcomes:
    """Move the labelled rows' values to the level that they may have with the hidden rows."""
    targets = known.targets
    departure = _departure(targets - outputs[:, 0], known)
    # No choice of rows can move the mean of their misses by more than this.
    most = usual_miss * np.sqrt(hidden / shares.sum())
    shift = -np.clip(departure, -most, most)
    moved = targets + shift
    if shift < 0 and targets.min() >= 0 and targets.any():  # A count or an amount stays one.
        moved = targets * max(1 + shift / np.average(targets, weights=shares), 0)
    return Outcomes(moved, shares * (1 + hidden / shares.sum()), known.groups)


def _departure(misses: Floats, known: Outcomes) -> float:
    """Return the mean of some misses, or 0 if noise explains it."""
    mean = mean_of(misses, known.weights)
    size = Gain(abs(mean.value), mean.standard_error(known.groups))
    return mean.value if size.surely_exceeds() else 0.0


def _with_unseen_rows(
    outputs: Floats, unseen: Floats, scored: Integers, known: Outcomes
) -> tuple[Integers, Outcomes]:
    """Add the unseen rows to the scored ones, with outcomes that bear the outputs out."""
    if not unseen.any():
        return scored, known
    assert known.weights is not None
    random = np.random.default_rng(0)
    drawn = random.choice(len(unseen), _DRAWS, p=unseen / unseen.sum())
    targets = outputs[drawn, 0]
    if known.are_classes:
        bounds = outputs[drawn, :-1].cumsum(axis=1)
        targets = np.sum(random.random((_DRAWS, 1)) > bounds, axis=1)
    groups = None
    if known.groups is not None:
        groups = np.concatenate([known.groups, known.groups.max() + 1 + np.arange(_DRAWS)])
    imagined = Outcomes(
        np.concatenate([known.targets, targets]),
        np.concatenate([known.weights, np.full(_DRAWS, unseen.sum() / _DRAWS)]),
        groups,
    )
    return np.concatenate([scored, drawn]), imagined
