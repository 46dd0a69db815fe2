"""Finding columns that give the target away, wholly or for a large part of the rows."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from votary.errors import Notice, Remedy, listed, quoted
from votary.schema import Column, Schema
from votary.support.arrays import Booleans, Floats, Integers, shares_below

_SAMPLE_ROWS = 4000
_MIN_ROWS = 40
_MIN_FILLED = 15  # Fewer filled cells could all be of one class by chance.
_USUAL_OUTCOME = 0.55  # An outcome of a larger share of the rows is the usual one.
_GAP = 0.25  # As a share of the range of a column's usual values.
_COMMON_VALUE = 0.2  # A target that has one value this often, such as 0, also has a rare class.
_MIN_PAIRED_ROWS = 100  # Many pairs are tried, and on fewer rows one could fit by chance.
_PAIRED_ROWS = 1000
_MOST_PAIRS = 300
_MOVE_TOGETHER = 0.7  # The rank correlation of two columns whose difference is tried.


@dataclass(frozen=True)
class _Bars:
    """What a column must reach to count as a leak."""

    explained: float  # The share of the target's variance that it explains, out of sample.
    purity: float  # The share of its filled cells that are of one class.
    reach: float  # The share of that class's rows, or of all rows, in which it is filled.
    luck: float  # How often some column may by chance be set only in rows of that class.


LEAK = _Bars(explained=0.95, purity=0.97, reach=0.3, luck=0.05)
_NEARLY_A_LEAK = _Bars(explained=0.85, purity=0.9, reach=0.2, luck=np.inf)


@dataclass(frozen=True)
class Leak:
    """A column, or a set of them, that is probably filled in after the outcome is known."""

    columns: tuple[str, ...]
    finding: str  # Completes "Column 'x' ...".
    is_difference: bool = False  # Whether two columns leak only as one less the other.

    def warning(self) -> Notice:
        subject = f"Column {quoted(self.columns[0])}"
        remedy = Remedy(
            "ignore", self.columns, "If it is not known at prediction time, train with {}."
        )
        if len(self.columns) > 1:
            part = "The difference" if self.is_difference else "Each"
            subject = f"{part} of the columns {listed(self.columns)}"
            remedy = Remedy("ignore", advice="Give {} any that is not known at prediction time.")
        return Notice.general(f"{subject} {self.finding}, which suggests a leak.", "leak", remedy)


def leaking_columns(
    schema: Schema,
    numbers: Floats,
    targets: NDArray[Any],
    groups: Integers | None = None,
    *,
    nearly: bool = False,
) -> Iterator[Leak]:
    """Yield each likely leak. `nearly` also yields the columns that only just fall short."""
    if len(targets) < _MIN_ROWS or len(schema.columns) == 1:
        return
    bars = _NEARLY_A_LEAK if nearly else LEAK
    random = np.random.default_rng(0)
    rows = random.permutation(len(targets))[:_SAMPLE_ROWS]
    if groups is not None:
        # Any trait of a person tells the target of their other rows, so people are held out whole.
        turns = random.permutation(groups.max() + 1)
        rows = rows[np.argsort(turns[groups[rows]], kind="stable")]
    classes = len(schema.target.classes)
    # Values count by their ranks, so that neither a long tail nor a unit can hide a copy of them.
    truth = np.eye(classes)[targets[rows]] if classes else shares_below(targets[rows])[:, None]
    events = dict(_events(schema, targets))

    leaking = []
    others = {}
    for place, column in enumerate(schema.columns):
        cells = numbers[:, place]
        finding = None
        if _gives_away(column, cells[rows], truth, bars):
            finding = "gives the target away almost by itself"
        finding = finding or _filled_for_one_class(column, cells, events, bars)
        finding = finding or _filled_for_one_of_many(schema, cells, targets, bars)
        finding = finding or _partial_copy(column, cells[rows], targets[rows], truth, bars)
        if finding:
            leaking.append(cells)
            yield Leak((column.name,), finding)
        else:
            others[column.name] = cells
    for event, happened in events.items():
        names = _set_in_turn(others, leaking, happened, bars)
        if names:
            yield Leak(names, f"is set almost only in rows {event}")
    ordered = [
        place
        for place, column in enumerate(schema.columns)
        if column.name in others and column.type in ("numeric", "date")
    ]
    paired = rows[:_PAIRED_ROWS]
    columns = [schema.columns[place] for place in ordered]
    yield from _differences(columns, numbers[paired][:, ordered], truth[:_PAIRED_ROWS])


def _events(schema: Schema, targets: NDArray[Any]) -> Iterator[tuple[str, Booleans]]:
    """Yield the outcomes that a column may be filled in after, each with the rows that have it."""
    classes = schema.target.classes
    if len(classes) == 2:
        for index, label in enumerate(classes):
            yield f"of class {quoted(label)}", targets == index
        return
    # Among many classes, one often has a mark of its own. So only the usual outcome is looked at.
    outcomes, counts = np.unique_counts(targets)
    usual = outcomes[counts.argmax()]
    least_share = 0.5 if classes else _COMMON_VALUE
    if least_share <= counts.max() / len(targets) < 1:
        label = classes[usual] if classes else float(usual)
        yield f"whose target is not {quoted(label)}", targets != usual


def _gives_away(column: Column, cells: Floats, truth: Floats, bars: _Bars) -> bool:
    """Say whether a column alone explains nearly all of the target, on rows held out for that."""
    held_out = len(cells) // 4
    guess = _by_category if column.levels else _by_neighbours
    guesses = guess(cells[held_out:], truth[held_out:], cells[:held_out])
    is_known = ~np.isnan(guesses[:, 0])
    if not held_out or is_known.mean() < 0.5:
        return False
    actual = truth[:held_out][is_known]
    if np.all(actual == actual[0]):  # There is nothing to explain, but for rounding.
        return False
    errors = np.mean((guesses[is_known] - actual) ** 2, axis=0)
    allowed = (1 - bars.explained) * actual.var(axis=0)
    # A column that settles whether a row is in the majority class leaks too, if not wholly.
    is_majority = (truth.mean(axis=0) > 0.5) & (truth.shape[1] > 1)
    return bool(errors.sum() < allowed.sum() or np.any(is_majority & (errors < allowed)))


def _differences(columns: list[Column], numbers: Floats, truth: Floats) -> Iterator[Leak]:
    """Find pairs whose difference gives the target away, as two dates do the length of a stay.

    Members learn a small gap between two large values only roughly, so their scores do not show it.
    """
    named: set[int] = set()
    for first, second in _close_pairs(numbers):
        if {first, second} <= named or columns[first].type != columns[second].type:
            continue
        with np.errstate(over="ignore"):
            gaps = numbers[:, first] - numbers[:, second]
        is_filled = np.isfinite(gaps)
        if is_filled.sum() < max(_MIN_PAIRED_ROWS, LEAK.reach * len(gaps)):
            continue
        if not _always_gives_away(columns[first], gaps[is_filled], truth[is_filled]):
            continue
        # A column that nearly settles the target alone does so with any small change too.
        if any(
            _gives_away(columns[place], numbers[:, place], truth, _NEARLY_A_LEAK)
            for place in (first, second)
        ):
            continue
        named |= {first, second}
        names = (columns[first].name, columns[second].name)
        yield Leak(names, "gives the target away", is_difference=True)


def _close_pairs(numbers: Floats) -> list[tuple[int, int]]:
    """List the pairs of columns that rise and fall together most closely."""
    ranks = np.zeros(numbers.shape)
    for place, cells in enumerate(numbers.T):
        is_filled = ~np.isnan(cells)
        ranks[is_filled, place] = shares_below(cells[is_filled]) - 0.5
    ranks /= np.maximum(np.linalg.norm(ranks, axis=0), 1e-9)
    correlations = np.triu(ranks.T @ ranks, k=1)
    pairs = np.argwhere(correlations >= _MOVE_TOGETHER)
    closest = np.argsort(-correlations[pairs[:, 0], pairs[:, 1]], kind="stable")[:_MOST_PAIRS]
    return [(first, second) for first, second in pairs[closest].tolist()]


def _always_gives_away(column: Column, cells: Floats, truth: Floats) -> bool:
    """Hold out each quarter in turn, as one can fit by luck. One may miss, at a class's edge."""
    misses = 0
    for quarter in range(4):
        turned = np.roll(np.arange(len(cells)), quarter * (len(cells) // 4))
        misses += not _gives_away(column, cells[turned], truth[turned], LEAK)
        if misses > 1:
            return False
    return True


def _filled_for_one_class(
    column: Column, cells: Floats, events: dict[str, Booleans], bars: _Bars
) -> str | None:
    """Find a column that is blank, or has one default, except in rows of one outcome."""
    is_blank = np.isnan(cells)
    for event, happened in events.items():
        if _marks(~is_blank, happened, bars.purity, bars.reach):
            return f"is filled almost only in rows {event}"
        if _marks(is_blank, happened, bars.purity, bars.reach):
            return f"is blank almost only in rows {event}"
        # An honest column often settles some rows, or the usual outcome. A value that is written
        # after an event marks most of the rows of an outcome that is not the usual one.
        if happened.mean() > _USUAL_OUTCOME:
            continue
        for way, is_marked in _traces(column, cells, happened):
            if _marks(is_marked, happened, bars.purity, 2 * bars.reach):
                return f"is {way} almost only in rows {event}"
    return None


def _traces(column: Column, cells: Floats, happened: Booleans) -> Iterator[tuple[str, Booleans]]:
    """Yield the ways in which an event may have overwritten a column, with the rows like that."""
    is_filled = ~np.isnan(cells)
    default = _commonest(cells[~happened])
    if not np.isnan(default):
        yield f"other than {quoted(column.show(default))}", is_filled & (cells != default)
    stamp = _commonest(cells[happened])
    if not np.isnan(stamp):
        yield quoted(column.show(stamp)), cells == stamp

    others = cells[is_filled & ~happened]
    if column.type not in ("numeric", "date") or not len(others):
        return
    # An honest signal shades from one outcome into the other, where a leak leaves a gap.
    low, high = np.quantile(others, [0.005, 0.995])
    gap = _GAP * (high - low)
    yield "far above its usual values", cells > high + gap
    yield "far below its usual values", cells < low - gap


def _set_in_turn(
    columns: dict[str, Floats], leaking: list[Floats], happened: Booleans, bars: _Bars
) -> tuple[str, ...]:
    """Find columns that share an outcome's rows between them, such as one for each reason.

    The commonest reason may be among the `leaking` columns, which have been named already.
    """
    if happened.mean() > _USUAL_OUTCOME:
        return ()
    names = []
    is_marked = np.zeros(len(happened), np.bool_)
    for name, cells in columns.items():
        is_set = _is_set(cells, happened)
        if _marks(is_set, happened, bars.purity, reach=0):
            names.append(name)
            is_marked |= is_set
        elif is_set.any() and happened[is_set].all():
            # A rare reason proves nothing, but belongs with the others if they are a leak.
            chance = len(columns) * happened.mean() ** is_set.sum()
            if chance < bars.luck:
                names.append(name)
    for cells in leaking:
        is_set = _is_set(cells, happened)
        if not np.any(is_set & is_marked):
            is_marked |= is_set
    return tuple(names) if _marks(is_marked, happened, bars.purity, 2 * bars.reach) else ()


def _is_set(cells: Floats, happened: Booleans) -> Booleans:
    """Mark the cells that hold other than the column's usual value before an outcome."""
    return np.asarray(~np.isnan(cells) & (cells != _commonest(cells[~happened])))


def _filled_for_one_of_many(
    schema: Schema, cells: Floats, targets: NDArray[Any], bars: _Bars
) -> str | None:
    """Find a column that is filled for only one of several classes."""
    is_filled = ~np.isnan(cells)
    if len(schema.target.classes) <= 2 or not is_filled.any():
        return None
    likeliest = np.bincount(targets[is_filled]).argmax()
    if not _marks(is_filled, targets == likeliest, bars.purity, bars.reach):
        return None
    return f"is filled almost only in rows of class {quoted(schema.target.classes[likeliest])}"


def _marks(is_marked: Booleans, happened: Booleans, purity: float, reach: float) -> bool:
    """Say whether some rows take in a share of an outcome's rows, and hardly any others."""
    marked = int(is_marked.sum())
    hits = int(np.sum(is_marked & happened))
    if marked < _MIN_FILLED or hits < reach * happened.sum():
        return False
    # A common class would fill most cells anyway, so the other rows must be as rare here as a
    # leak makes them, in proportion.
    others_by_chance = marked * (1 - happened.mean())
    is_pure = marked - hits <= (1 - purity) * others_by_chance
    return bool(is_pure and others_by_chance >= _MIN_FILLED / 2)


def _partial_copy(
    column: Column, cells: Floats, targets: NDArray[Any], truth: Floats, bars: _Bars
) -> str | None:
    """Find a column that gives the target away in the rows where it is filled, or copies it."""
    is_filled = ~np.isnan(cells)
    is_partial = max(bars.reach * len(cells), _MIN_ROWS) <= is_filled.sum() < len(cells)
    if is_partial and _gives_away(column, cells[is_filled], truth[is_filled], bars):
        return "gives the target away wherever it is filled"

    if truth.shape[1] > 1 or column.type != "numeric":
        return None
    by_chance = np.mean(cells == np.roll(targets, 1))
    copied = np.mean(cells == targets)
    # Counts and ratings often equal last period's, so only a varied target can show a copy.
    if by_chance < 1 - bars.purity and copied >= 1 - bars.reach:
        return f"equals the target in {100 * copied:.0f} % of the rows"
    return None


def _commonest(cells: Floats) -> float:
    if not len(cells):
        return np.nan
    values, counts = np.unique(cells[:_SAMPLE_ROWS], return_counts=True)
    return float(values[counts.argmax()])


def _by_neighbours(known: Floats, truth: Floats, new: Floats) -> Floats:
    """Guess the mean target of the nearest known value on either side. Gaps are a value."""
    known = np.nan_to_num(known, nan=np.inf)
    new = np.nan_to_num(new, nan=np.inf)
    values = np.unique(known)
    means = _by_category(known, truth, values)
    above = np.searchsorted(values, new).clip(max=len(values) - 1)
    below = np.where(values[above] == new, above, np.maximum(above - 1, 0))
    with np.errstate(invalid="ignore", over="ignore"):
        is_nearer_above = np.abs(values[above] - new) <= np.abs(new - values[below])
    return np.asarray(means[np.where(is_nearer_above, above, below)])


def _by_category(known: Floats, truth: Floats, new: Floats) -> Floats:
    """Guess each category's mean target, or NaN for a new category. Gaps are a category."""
    codes = np.unique(np.concatenate([known, new]), return_inverse=True)[1]
    known_codes = codes[: len(known)]
    sums = np.zeros((codes.max() + 1, truth.shape[1]))
    np.add.at(sums, known_codes, truth)
    counts = np.bincount(known_codes, minlength=len(sums))
    means = sums / np.where(counts, counts, np.nan)[:, None]
    return np.asarray(means[codes[len(known) :]])
