"""Impurity measures, and the rankings and trees that are built on them."""

from votary.impurity.features import Branch, Feature, Ranking
from votary.impurity.from_table import grow_tree, rank_features
from votary.impurity.measures import (
    classification_error,
    entropy,
    gain,
    gain_ratio,
    gini,
    split_information,
    variance,
)
from votary.impurity.node import Node
from votary.impurity.tree import PruningStep, Tree

__all__ = [
    "Branch",
    "Feature",
    "Node",
    "PruningStep",
    "Ranking",
    "Tree",
    "classification_error",
    "entropy",
    "gain",
    "gain_ratio",
    "gini",
    "grow_tree",
    "rank_features",
    "split_information",
    "variance",
]
