"""Votary turns a table into a prediction service.

The names in `__all__` are the public Python API. Every other module is internal.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from votary.errors import VotaryError

if TYPE_CHECKING:
    from votary import impurity
    from votary.ensemble.combining import combine
    from votary.ensemble.prediction import Prediction
    from votary.inspection.contributions import Explanation
    from votary.python.estimators import VotaryClassifier, VotaryRegressor
    from votary.python.model import Model, load
    from votary.python.rollouts import rollout
    from votary.python.training import from_fitted, train

__all__ = [
    "Explanation",
    "Model",
    "Prediction",
    "VotaryClassifier",
    "VotaryError",
    "VotaryRegressor",
    "combine",
    "from_fitted",
    "impurity",
    "load",
    "rollout",
    "train",
]

# Imported on first use, so that the command starts quickly and a server never loads scikit-learn.
_MODULES = {
    "Explanation": "inspection.contributions",
    "Model": "python.model",
    "Prediction": "ensemble.prediction",
    "VotaryClassifier": "python.estimators",
    "VotaryRegressor": "python.estimators",
    "combine": "ensemble.combining",
    "from_fitted": "python.training",
    "load": "python.model",
    "rollout": "python.rollouts",
    "train": "python.training",
}


def __getattr__(name: str) -> Any:
    if name == "impurity":
        return import_module("votary.impurity")
    if name in _MODULES:
        return getattr(import_module(f"votary.{_MODULES[name]}"), name)
    raise AttributeError(f"module 'votary' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
