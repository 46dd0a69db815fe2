"""From outputs to decisions: calibration, costs, cuts, review and intervals."""

from votary.ensemble.decisions.cuts import TUNED_METRICS, Threshold, Tilt
from votary.ensemble.decisions.decision import ClassDecision, Decision, ValueDecision
from votary.ensemble.decisions.intervals import Residuals
from votary.ensemble.decisions.rules import DecisionRule, Policy, fit_rule, learn_rule

__all__ = [
    "TUNED_METRICS",
    "ClassDecision",
    "Decision",
    "DecisionRule",
    "Policy",
    "Residuals",
    "Threshold",
    "Tilt",
    "ValueDecision",
    "fit_rule",
    "learn_rule",
]
