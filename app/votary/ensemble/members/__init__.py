"""Compiled members: fitted models as plain arrays, with the loops that score them.

Nothing here knows scikit-learn. `votary.training.exporters` makes these from its estimators.
"""

from dataclasses import fields
from typing import Any

from votary.ensemble.members.base import Member
from votary.ensemble.members.gaussian_process import GaussianProcess
from votary.ensemble.members.naive_bayes import NaiveBayes
from votary.ensemble.members.neighbours import Neighbours
from votary.ensemble.members.network import Network
from votary.ensemble.members.support_vectors import SupportVectorClassifier, SupportVectorRegressor
from votary.ensemble.members.trees import MedianOfTrees, SumOfTrees

__all__ = ["Member", "from_arrays", "to_arrays"]

# The keys, like each kind's field names, are part of the stored format.
KINDS: dict[str, type[Member]] = {
    "sum_of_trees": SumOfTrees,
    "median_of_trees": MedianOfTrees,
    "network": Network,
    "support_vector_classifier": SupportVectorClassifier,
    "support_vector_regressor": SupportVectorRegressor,
    "gaussian_process": GaussianProcess,
    "neighbours": Neighbours,
    "naive_bayes": NaiveBayes,
}


def to_arrays(member: Member) -> dict[str, Any]:
    """The member as arrays and built-in values, which unpickle without any class of ours."""
    kind = next(name for name, known in KINDS.items() if type(member) is known)
    return {"kind": kind} | {field.name: getattr(member, field.name) for field in fields(member)}


def from_arrays(stored: dict[str, Any]) -> Member:
    arrays = dict(stored)
    return KINDS[arrays.pop("kind")](**arrays)
