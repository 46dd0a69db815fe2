"""Compiled members: fitted models as plain arrays, with the loops that score them.

Nothing here knows scikit-learn. `votary.training.exporters` makes these from its estimators.
"""

from votary.ensemble.members.base import Member
from votary.ensemble.members.calibrated import Calibrated
from votary.ensemble.members.external import ExternalModel
from votary.ensemble.members.gaussian_process import GaussianProcess
from votary.ensemble.members.naive_bayes import NaiveBayes
from votary.ensemble.members.neighbours import Neighbours
from votary.ensemble.members.network import Network
from votary.ensemble.members.relabelled import Relabelled
from votary.ensemble.members.support_vectors import SupportVectorClassifier, SupportVectorRegressor
from votary.ensemble.members.trees import MedianOfTrees, SumOfTrees

__all__ = ["KINDS", "Member"]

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
    "relabelled": Relabelled,
    "calibrated": Calibrated,
    "external": ExternalModel,
}
