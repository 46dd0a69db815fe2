"""The compiled loops of the split search.

They work with a group's *cost*, its size times its impurity, because costs add up over the
branches of a split. Entropy is in nats. Targets are float64 for both tasks, class indices or
values, so each kernel compiles once, and searching any numeric column compiles them all.
"""

import numpy as np

from votary.arrays import Floats, Integers, kernel

ENTROPY, GINI, ERROR, VARIANCE = range(4)
CODES = {"entropy": ENTROPY, "gini": GINI, "classification_error": ERROR, "variance": VARIANCE}

TIE = 1e-10  # Relative differences this small are rounding error, which depends on row order.


@kernel
def best_cut(cells: Floats, targets: Floats, measure: int, classes: int, least: int) -> int:
    """How many rows go left in the cheapest cut of sorted cells, or 0 if there is no cut.

    A cut parts unequal cells and leaves `least` rows on each side. The first of tied cuts wins.
    """
    rows = len(cells)
    heads = _running_costs(targets, measure, classes)
    tails = _running_costs(targets[::-1].copy(), measure, classes)
    margin = TIE * heads[rows]
    best, lowest = 0, np.inf
    for cut in range(least, rows - least + 1):
        cost = heads[cut] + tails[rows - cut]
        if cost < lowest - margin and cells[cut - 1] < cells[cut]:
            best, lowest = cut, cost
    return best


@kernel
def _running_costs(targets: Floats, measure: int, classes: int) -> Floats:
    """The cost of the first 0, 1, 2, ... rows, each found from the last in constant time."""
    costs = np.zeros(len(targets) + 1)
    counts, terms = np.zeros(classes), np.zeros(classes)
    total = 0.0
    for row, target in enumerate(targets):
        size = row + 1.0
        if measure == VARIANCE:  # Welford's update; the total is the mean, less the first target.
            step = target - targets[0] - total
            total += step / size
            costs[row + 1] = costs[row] + step * step * row / size
            continue
        label = int(target)
        counts[label] += 1
        count = counts[label]
        if measure == ENTROPY:  # The total is the sum of count * log(count).
            term = count * np.log(count)
            total += term - terms[label]
            terms[label] = term
            costs[row + 1] = size * np.log(size) - total
        elif measure == GINI:  # The sum of squared counts.
            total += 2 * count - 1
            costs[row + 1] = size - total / size
        else:  # The largest count.
            total = max(total, count)
            costs[row + 1] = size - total
    return costs


@kernel
def mean_impurity(targets: Floats, bounds: Integers, measure: int, classes: int) -> float:
    """The size-weighted impurity of the groups `targets[bounds[i]:bounds[i + 1]]`.

    It starts afresh in each group, so it is free of the error that a sweep gathers.
    """
    cost = 0.0
    counts = np.zeros(classes)
    for place in range(len(bounds) - 1):
        group = targets[bounds[place] : bounds[place + 1]]
        size = len(group)
        if measure == VARIANCE:
            cost += _running_costs(group, measure, classes)[size]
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
