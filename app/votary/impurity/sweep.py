"""The compiled loops of the split search.

They work with a group's *cost*, its size times its impurity, because costs add up over the
branches of a split. Entropy is in nats. Targets are float64 for both tasks, class indices or
values, so each kernel compiles once, and searching any numeric column compiles them all.
"""

import numpy as np

from votary.support.arrays import Floats, Integers, kernel

ENTROPY, GINI, ERROR, VARIANCE = range(4)
CODES = {"entropy": ENTROPY, "gini": GINI, "classification_error": ERROR, "variance": VARIANCE}

TIE = 1e-10  # Relative differences this small are rounding error, which depends on row order.


@kernel
def best_cut(cells: Floats, targets: Floats, measure: int, classes: int, min_leaf: int) -> int:
    """Return how many rows go left in the cheapest cut of sorted cells, or 0 if there is no cut.

    A cut parts unequal cells and leaves `min_leaf` rows on each side. The first tied cut wins.
    """
    rows = len(cells)
    costs = np.zeros(rows + 1)  # Of cutting after 0, 1, 2, ... rows.
    for step in (1, -1):  # Forwards for the left side's cost, then backwards for the right's.
        _add_running_costs(costs[::step], targets[::step], measure, classes)
    margin = TIE * costs[0]
    best = 0
    lowest = np.inf
    for cut in range(min_leaf, rows - min_leaf + 1):
        if costs[cut] < lowest - margin and cells[cut - 1] < cells[cut]:
            best = cut
            lowest = costs[cut]
    return best


@kernel
def _add_running_costs(costs: Floats, targets: Floats, measure: int, classes: int) -> None:
    """Add the cost of the first i rows to `costs[i]`, finding each from the last in one step."""
    counts = np.zeros(classes)
    terms = np.zeros(classes)  # Each class's part of the total, for entropy.
    total = 0.0
    mean = 0.0
    for row, target in enumerate(targets):
        size = row + 1.0
        if measure == VARIANCE:  # Welford's update of the sum of squared deviations.
            deviation = target - targets[0] - mean
            mean += deviation / size
            total += deviation * deviation * row / size
            costs[row + 1] += total
            continue
        label = int(target)
        counts[label] += 1
        count = counts[label]
        if measure == ENTROPY:  # The total is the sum of count * log(count).
            term = count * np.log(count)
            total += term - terms[label]
            terms[label] = term
            costs[row + 1] += size * np.log(size) - total
        elif measure == GINI:  # The total is the sum of squared counts.
            total += 2 * count - 1
            costs[row + 1] += size - total / size
        else:  # The total is the largest count.
            total = max(total, count)
            costs[row + 1] += size - total


@kernel
def mean_impurity(targets: Floats, bounds: Integers, measure: int, classes: int) -> float:
    """Return the size-weighted impurity of the groups `targets[bounds[i]:bounds[i + 1]]`.

    Each group is counted afresh, so the result is free of the error that a sweep gathers.
    """
    cost = 0.0
    counts = np.zeros(classes)
    for place in range(len(bounds) - 1):
        group = targets[bounds[place] : bounds[place + 1]]
        size = len(group)
        if measure == VARIANCE:
            cost += _squared_deviations(group)
            continue
        for target in group:
            counts[int(target)] += 1
        largest = 0.0
        for label, count in enumerate(counts):
            if count and measure == ENTROPY:
                cost += count * np.log(size / count)
            elif measure == GINI:
                cost += count * (size - count) / size
            largest = max(largest, count)
            counts[label] = 0
        if measure == ERROR:
            cost += size - largest
    return cost / len(targets)


@kernel
def _squared_deviations(targets: Floats) -> float:
    """Return the sum of the targets' squared deviations from their mean."""
    # Everything is measured from the first target, so that a large offset costs no precision.
    mean = 0.0
    total = 0.0
    for target in targets:
        mean += target - targets[0]
    mean /= len(targets)
    for target in targets:
        total += (target - targets[0] - mean) ** 2
    return total
