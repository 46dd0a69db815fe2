"""Rankings and trees of a user's table.

Polars and Numba are imported on first use, since the plain measures need neither.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from votary.errors import Wording, as_keywords
from votary.impurity.features import LeftOut, Ranking
from votary.impurity.options import (
    Base,
    Criterion,
    Missing,
    Prune,
    Pruning,
    SplitOptions,
    Splits,
    StoppingRules,
)
from votary.impurity.tree import Tree
from votary.schema import Task

if TYPE_CHECKING:
    from votary.tables import Dataset


def rank_features(
    table: object,
    target: str,
    *,
    task: Task | None = None,
    criterion: Criterion | None = None,
    splits: Splits = "multiway",
    missing: Missing = "category",
    base: Base | float = 2,
    categorical: Sequence[str] = (),
    numeric: Sequence[str] = (),
    ignore: Sequence[str] = (),
) -> Ranking:
    """Rank the columns of a path, a pandas or Polars frame or a list of dicts, best first.

    The criterion defaults to entropy for classification and to variance for regression.

    >>> rows = [{"sky": "sun", "play": "yes"}, {"sky": "rain", "play": "no"}] * 5
    >>> [(feature.name, feature.gain) for feature in rank_features(rows, "play").features]
    [('sky', 1.0)]
    """
    search = SplitOptions(criterion=criterion, splits=splits, missing=missing, base=base)
    data = _read(table, target, task, categorical=categorical, numeric=numeric, ignore=ignore)
    return ranking_of(data, search)


def grow_tree(
    table: object,
    target: str,
    *,
    task: Task | None = None,
    criterion: Criterion | None = None,
    splits: Splits = "multiway",
    missing: Missing = "category",
    base: Base | float = 2,
    max_depth: int | None = None,
    min_samples_leaf: int = 1,
    min_samples_split: int = 2,
    min_gain: float = 0.0,
    cp: float | None = None,
    prune: Prune | None = None,
    categorical: Sequence[str] = (),
    numeric: Sequence[str] = (),
    ignore: Sequence[str] = (),
) -> Tree:
    """Grow a decision tree, splitting each node on the column that ranks first there.

    `cp` prunes the splits that remove no more than that share of the root's error, and
    `prune="cv"` chooses it by cross-validation. With either, `pruning` lists the tree's sizes.

    >>> rows = [{"sky": "sun", "play": "yes"}, {"sky": "rain", "play": "no"}] * 5
    >>> len(grow_tree(rows, "play").tree.children)
    2
    """
    search = SplitOptions(
        criterion=criterion,
        splits=splits,
        missing=missing,
        base=base,
        min_samples_leaf=min_samples_leaf,
    )
    stopping = StoppingRules(
        max_depth=max_depth, min_samples_split=min_samples_split, min_gain=min_gain
    )
    pruning = Pruning(cp=cp, prune=prune)
    data = _read(table, target, task, categorical=categorical, numeric=numeric, ignore=ignore)
    return tree_of(data, search, stopping, pruning)


def ranking_of(data: "Dataset", search: SplitOptions, wording: Wording = as_keywords) -> Ranking:
    """Rank the columns of a table that has been read."""
    from votary.impurity.ranking import rank_columns
    from votary.impurity.splits import Splitter

    target = data.schema.target
    splitter = Splitter(target, data.targets, search)
    features = rank_columns(
        data.schema, data.values.numbers, data.targets, search, with_branches=True
    )
    return Ranking(
        target=target.name,
        task=target.task,
        criterion=splitter.criterion,
        unit=splitter.unit,
        n=len(data.targets),
        impurity=splitter.impurity(splitter.targets),
        features=features,
        left_out=_left_out(data, wording),
        notes=data.reading.worded_notes(wording),
    )


def tree_of(
    data: "Dataset",
    search: SplitOptions,
    stopping: StoppingRules,
    pruning: Pruning,
    wording: Wording = as_keywords,
) -> Tree:
    """Grow a tree on a table that has been read, and prune it if that is asked for."""
    from votary.impurity.growing import Grower, grow
    from votary.impurity.pruning import grow_pruned

    values = data.values.numbers
    if pruning.is_wanted:
        grower = Grower(data.schema, values, data.targets, search, stopping)
        tree = grow_pruned(grower, pruning)
    else:
        tree = grow(data.schema, values, data.targets, search, stopping)
    tree.left_out = _left_out(data, wording)
    tree.notes = data.reading.worded_notes(wording)
    return tree


def _read(table: object, target: str, task: Task | None, **overrides: Any) -> "Dataset":
    from votary.tables import ReadOptions, learn, read_table

    options = ReadOptions(**overrides)
    cells = read_table(table, options, target=target)
    return learn(cells, target, options, task=task, for_trees=True)


def _left_out(data: "Dataset", wording: Wording) -> list[LeftOut]:
    return [
        LeftOut(name, column.type, column.note(wording)) for name, column in data.left_out.items()
    ]
