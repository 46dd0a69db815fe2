"""Folding the undoing of a target's transformation into the member that was fitted on it."""

import math
from dataclasses import replace

import numpy as np
from sklearn.preprocessing import StandardScaler

from votary.ensemble.members import Member
from votary.ensemble.members.network import Network
from votary.ensemble.members.support_vectors import SupportVectorRegressor
from votary.ensemble.members.trees import MedianOfTrees, SumOfTrees
from votary.support.arrays import require
from votary.training.exporters.base import Estimator, SettingRule

RULES = {
    "regressor": SettingRule(lambda inner: inner is not None, "a regressor"),
    "transformer": SettingRule(
        lambda scaler: scaler is None or type(scaler) is StandardScaler, "StandardScaler"
    ),
    "func": SettingRule(lambda function: function in (None, np.log), "numpy.log"),
    "inverse_func": SettingRule(lambda function: function in (None, np.exp), "numpy.exp"),
}


def undo_transformation(member: Member, wrapper: Estimator) -> Member:
    if wrapper.func is np.log:
        if not (isinstance(member, Network | SumOfTrees) and member.link == "identity"):
            raise ValueError("only a network or a sum of trees can take a logged target")
        return replace(member, link="exp")
    if (scaler := wrapper.transformer) is None:
        return member
    centre = float(wrapper.transformer_.mean_[0]) if scaler.with_mean else 0.0
    spread = float(wrapper.transformer_.scale_[0]) if scaler.with_std else 1.0
    if getattr(member, "link", None) == "exp":
        require(not centre, "a member with a log link cannot take a centred target")
        centre, spread = math.log(spread), 1.0
    return _rescaled(member, centre, spread)


def _rescaled(member: Member, centre: float, spread: float) -> Member:
    """The member whose score is `centre` plus `spread` times this one's."""
    match member:
        case Network(weights=[*weights, last_weights], biases=[*biases, last_biases]):
            weights, biases = (
                [*weights, last_weights * spread],
                [*biases, last_biases * spread + centre],
            )
            return replace(member, weights=weights, biases=biases)
        case SupportVectorRegressor(coefficients=coefficients, intercept=intercept):
            intercept = intercept * spread + centre
            return replace(member, coefficients=coefficients * spread, intercept=intercept)
        case SumOfTrees(values=values, impurities=impurities):
            baseline = member.baseline * spread + centre * member.divisor
            impurities = None if impurities is None else impurities * spread**2
            return replace(member, values=values * spread, baseline=baseline, impurities=impurities)
        case MedianOfTrees(values=values):
            return replace(member, values=values * spread + centre)
    raise ValueError("this estimator cannot take a scaled target")
