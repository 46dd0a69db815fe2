"""Making a member that learned a logged or scaled target answer in the target's own unit."""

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
    """Build the inverse of a `TransformedTargetRegressor`'s transformation into its member."""
    if wrapper.func is np.log:
        if not (isinstance(member, Network | SumOfTrees) and member.link == "identity"):
            raise ValueError("only a network or a sum of trees can take a logged target")
        return replace(member, link="exp")
    if wrapper.transformer is None:
        return member
    scaler = wrapper.transformer_
    centre = float(scaler.mean_[0]) if scaler.with_mean else 0.0
    spread = float(scaler.scale_[0]) if scaler.with_std else 1.0
    if getattr(member, "link", None) == "exp":
        require(not centre, "a member with a log link cannot take a centred target")
        # To multiply the answer is to add to the score.
        return _rescaled(member, centre=math.log(spread), spread=1.0)
    return _rescaled(member, centre, spread)


def _rescaled(member: Member, centre: float, spread: float) -> Member:
    """Return a member whose score is `centre` plus `spread` times this member's score."""
    match member:
        case Network():
            weights = [*member.weights[:-1], member.weights[-1] * spread]
            biases = [*member.biases[:-1], member.biases[-1] * spread + centre]
            return replace(member, weights=weights, biases=biases)
        case SupportVectorRegressor():
            coefficients = member.coefficients * spread
            intercept = member.intercept * spread + centre
            return replace(member, coefficients=coefficients, intercept=intercept)
        case SumOfTrees():
            values = member.values * spread
            baseline = member.baseline * spread + centre * member.divisor
            impurities = None if member.impurities is None else member.impurities * spread**2
            return replace(member, values=values, baseline=baseline, impurities=impurities)
        case MedianOfTrees():
            return replace(member, values=member.values * spread + centre)
    raise ValueError("this estimator cannot take a scaled target")
