"""Grouping rows that are linked, directly or by way of other rows."""

import numpy as np
import scipy

from votary.support.arrays import Integers


def linked_sets(starts: Integers, ends: Integers, nodes: int) -> Integers:
    """Number each node by the set that some links join it to."""
    links = scipy.sparse.coo_array((np.ones(len(starts)), (starts, ends)), (nodes, nodes))
    _, components = scipy.sparse.csgraph.connected_components(links, directed=False)
    return np.asarray(components, dtype=np.int64)


def joined_groups(first: Integers, second: Integers | None) -> Integers:
    """Group the rows that are together in either grouping."""
    if second is not None:
        offset = first.max() + 1
        first = linked_sets(first, offset + second, offset + second.max() + 1)[first]
    return np.unique_inverse(first).inverse_indices
