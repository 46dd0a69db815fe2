"""Members on one fold, which train a round at a time so that the folds can stop together."""

from sklearn.linear_model import LogisticRegression, Ridge, TweedieRegressor
from sklearn.neural_network import MLPClassifier, MLPRegressor

from votary.training.exporters import Estimator
from votary.training.learners.base import Learner
from votary.training.learners.booster import BoosterLearner
from votary.training.learners.glm import GlmLearner, LinearLearner
from votary.training.learners.network import NetworkLearner
from votary.training.roster.specs import core_of

__all__ = ["Learner", "learner_for"]

_KINDS: dict[type, type[Learner]] = {
    MLPClassifier: NetworkLearner,
    MLPRegressor: NetworkLearner,
    TweedieRegressor: GlmLearner,
    LogisticRegression: LinearLearner,
    Ridge: LinearLearner,
}


def learner_for(estimator: Estimator) -> type[Learner]:
    """Return the kind of learner for a member that stops early."""
    return _KINDS.get(type(core_of(estimator)), BoosterLearner)
