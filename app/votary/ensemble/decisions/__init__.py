"""From outputs to decisions: calibration, costs, cuts, review, intervals and quantiles."""

from votary.ensemble.decisions.cuts import TUNED_METRICS, Threshold, Tilt
from votary.ensemble.decisions.decision import ClassDecision, Decision, ValueDecision
from votary.ensemble.decisions.intervals import Residuals
from votary.ensemble.decisions.quantiles import QuantileStack, fit_quantiles
from votary.ensemble.decisions.rules import DecisionRule, Policy, fit_rule, learn_rule

__all__ = [
    "TUNED_METRICS",
    "ClassDecision",
    "Decision",
    "DecisionRule",
    "Policy",
    "QuantileStack",
    "Residuals",
    "Threshold",
    "Tilt",
    "ValueDecision",
    "fit_quantiles",
    "fit_rule",
    "learn_rule",
]
