"""Functions of tensors that several exporters need, and that no one operator gives."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from votary.onnx_export.builder import Operand, Tensor, concatenate
from votary.support.arrays import Floats, Integers

_ERF_IS_ONE = 6.0  # From here on, to float64's precision.
_ERF_POINTS = 32


def fail_where(is_bad: Tensor, message: str) -> Tensor:
    """Return zeros, or stop the run if any is bad. Use the zeros, or the test may be pruned.

    ONNX has no assertion, but an index out of bounds is an error, and runtimes quote the name of
    the node that fails. The index is the value of `is_bad`, which may be a number that tells more.
    """
    zero = is_bad.builder.constant(np.zeros(1))
    indices = is_bad.astype(np.int64)
    return zero.apply("Gather", indices, name=f"{indices.name}: {message}")


def index_in(keys: Tensor, known: Mapping[str, int] | Integers, default: int) -> Tensor:
    """Return the number that a mapping gives each text, or each integer's place in an array."""
    table: dict[str, Any]
    if isinstance(known, Mapping):
        keys.builder.reserve(sum(len(text.encode()) + 10 for text in known))
        table = {"keys_strings": list(known), "values_int64s": list(known.values())}
    elif len(known):
        keys.builder.reserve(2 * known.nbytes)
        table = {"keys_int64s": known.tolist(), "values_int64s": list(range(len(known)))}
    else:  # The operator needs an entry.
        table = {"keys_int64s": [0], "values_int64s": [default]}
    return keys.apply("LabelEncoder", default_int64=default, **table)


def if_any(is_marked: Tensor, make: Callable[[], Sequence[Tensor]]) -> list[Tensor]:
    """Return the vectors that `make` gives, or without that work, empty ones if none is marked."""
    builder = is_marked.builder
    with builder.subgraph() as making:
        made = make()
    with builder.subgraph() as skipping:
        nothing = [part.like([]).apply("Identity") for part in made]
    results = [builder.new_tensor(part.dtype) for part in made]
    builder.node(
        "If",
        [is_marked.astype(np.float64).sum(0) > 0],
        results,
        then_branch=making.between([], made, [None]),
        else_branch=skipping.between([], nothing, [None]),
    )
    return results


def rolled(values: Tensor, by: int) -> Tensor:
    """Return each value's next one, or with -1 its previous one. The ends meet."""
    return concatenate([values.part(by, axis=0), values.part(0, by, axis=0)], axis=0)


def marked_places(is_marked: Tensor) -> list[Tensor]:
    """Return the rows and the columns of a matrix's marks, row by row."""
    places = is_marked.builder.new_tensor(np.int64)
    is_marked.builder.node("NonZero", [is_marked], [places])
    return [places.take(axis, axis=0) for axis in range(2)]


def clip(values: Tensor, low: ArrayLike, high: ArrayLike) -> Tensor:
    """Keep values within bounds. A gap stays a gap."""
    return (values < low).where(low, (values > high).where(high, values))


def in_order(parts: Sequence[Tensor], places: Sequence[Integers]) -> Tensor:
    """Join some groups of columns, and put each column in the place that it belongs in."""
    order = np.argsort(np.concatenate(places))
    joined = concatenate(parts)
    return joined if np.all(np.diff(order) > 0) else joined.take(order)


def by_group(groups: ArrayLike, make: Callable[[Any, Integers], Tensor]) -> Tensor:
    """Return a column for each entry of `groups`. `make` gives all of one group's at once."""
    kinds = np.unique(groups)
    places = [np.flatnonzero(groups == kind) for kind in kinds]
    return in_order(list(map(make, kinds.tolist(), places)), places)


def interpolate(values: Tensor, curves: Sequence[Floats]) -> Tensor:
    """Follow a (knots, 2) curve for each column. It is straight between knots, and level beyond."""
    most = max(map(len, curves))
    starts = np.full((len(curves), most), np.inf)
    # Each knot starts a piece: its value, its level, and the steps to the next knot's.
    pieces = np.zeros((len(curves), most, 4))
    for index, curve in enumerate(curves):
        starts[index, : len(curve)] = curve[:, 0]
        steps = np.vstack([np.diff(curve, axis=0), [1.0, 0.0]])
        pieces[index, : len(curve)] = np.hstack([curve, steps])
    inside = clip(values, starts[:, 0], [curve[-1, 0] for curve in curves])
    passed = (inside.new_axis(2) >= starts).astype(np.int64).sum(2)
    piece = (passed.at_least(1) + (np.arange(len(curves)) * most - 1)).pick(pieces.reshape(-1, 4))
    start, level, run, rise = (piece.take(field, axis=2) for field in range(4))
    return level + (inside - start) / run * rise


def sum_in_order(values: Tensor) -> Tensor:
    """Add along axis 1 from first to last, as Votary does, so that its exact ties stay ties."""
    return values.apply("CumSum", 1).take(-1)


def shares(scores: Tensor, width: int) -> Tensor:
    """Divide each row by its sum. All zeros give equal shares."""
    totals = scores.sum(1, keep=True)
    return (totals > 0).where(scores / totals, 1 / width)


def lowest(values: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """Return the lowest values along axis 1, rising, and their places. Ties keep their order."""
    builder = values.builder
    found = builder.new_tensor(values.dtype)
    places = builder.new_tensor(np.int64)
    builder.node("TopK", [values, [count]], [found, places], axis=1, largest=False)
    return found, places


def add_at(totals: Tensor, rows: Tensor, additions: Operand) -> Tensor:
    """Return the totals with something added to some rows, which may repeat."""
    return totals.apply("ScatterND", rows.new_axis(1), additions, reduction="add")


def erf(values: Tensor) -> Tensor:
    """Return the error function of a matrix, by quadrature: runtimes have `Erf` only in float32."""
    points, weights = np.polynomial.legendre.leggauss(_ERF_POINTS)
    ends = clip(values, -_ERF_IS_ONE, _ERF_IS_ONE)
    heights = ((ends * ends).new_axis(2) * -(((points + 1) / 2) ** 2)).exp()
    return ends * (heights * (weights / math.sqrt(math.pi))).sum(2)


def squared_distances(features: Tensor, points: Floats) -> Tensor:
    """Return (rows, points) for (features, points), from differences, a feature at a time."""
    builder = features.builder
    total, cells, coordinates = (builder.new_tensor(np.float64) for _ in range(3))
    with builder.subgraph() as body:
        differences = cells.new_axis(1) - coordinates
        new_total = total + differences * differences
    zeros = features.part(0, 1) * np.zeros(points.shape[1])
    return zeros.apply(
        "Scan",
        features.apply("Transpose"),
        points,
        body=body.between([total, cells, coordinates], [new_total], [None, points.shape[1]]),
        num_scan_inputs=2,
    )
