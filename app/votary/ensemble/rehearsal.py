"""Compiling the members' and combiners' kernels on a spare core, while the members are fitted.

Run as a program, this scores a row with tiny members, which leaves their kernels in the cache.
"""

import os
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import numpy as np

from votary.ensemble.combiners import COMBINERS, Validation, combiners_for
from votary.ensemble.members import leaf_masks
from votary.ensemble.members.support_vectors import SupportVectorClassifier
from votary.ensemble.members.trees import NODE, SumOfTrees
from votary.support.child_process import end_with_parent
from votary.support.kernel_cache import awaits_compiling


@contextmanager
def compiling_ahead() -> Iterator[None]:
    """Rehearse in another process during a block, if this is a first run and a core is spare."""
    if os.cpu_count() == 1 or not awaits_compiling(leaf_masks.add_leaves):
        yield
        return
    # A kernel that the rehearsal does not reach is simply compiled when it is first called.
    command = [sys.executable, "-P", "-m", __name__]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.DEVNULL) as rehearsal:
        try:
            yield
        finally:
            rehearsal.kill()


def rehearse() -> None:
    """Call the default roster's kernels, in the order in which training needs them."""
    row = np.zeros((1, 1))
    nodes = np.array([(0.0, 0, 1), (np.inf, 0, 1), (np.inf, 0, 2)], NODE)
    first = np.zeros(1, np.int64)
    tree = SumOfTrees(nodes, first, np.ones((3, 2)), first, np.zeros(2), 1.0, "softmax")
    with_gaps = replace(tree, routes=np.zeros(3, np.uint32), sets=np.zeros((0, 2), np.bool_))
    with_gaps.predict(row)
    tree.walk(row)
    # A forest of a small table has few leaves, but may need the wider of the two kinds of mask.
    _chain(leaves=leaf_masks.MAX_LEAVES).predict(row)
    pair = np.ones((1, 2))
    SupportVectorClassifier(pair, 1.0, np.arange(3), pair, np.zeros(1), pair).predict(row)

    opinions = np.random.default_rng(0).dirichlet(np.ones(2), size=(10, 2))
    validation = Validation(opinions, np.arange(10) % 2)
    for name in combiners_for(validation.task):
        COMBINERS[name].fit(validation).combine(opinions)


def _chain(leaves: int) -> SumOfTrees:
    """Return a tree in which every split has a leaf on its left."""
    nodes = np.zeros(2 * leaves - 1, NODE)
    nodes["threshold"] = np.inf
    nodes["child"] = np.arange(len(nodes))
    splits = np.arange(0, len(nodes) - 1, 2)
    nodes["threshold"][splits] = splits
    nodes["child"][splits] = splits + 1
    first = np.zeros(1, np.int64)
    return SumOfTrees(nodes, first, np.ones((len(nodes), 1)), first, np.zeros(1), 1.0, "identity")


if __name__ == "__main__":
    threading.Thread(target=end_with_parent, daemon=True).start()
    rehearse()
