"""From outputs to decisions: calibration, costs, thresholds, review and intervals."""

from votary.ensemble.decisions.decision import ClassDecision, Decision, Threshold, ValueDecision
from votary.ensemble.decisions.intervals import Residuals
from votary.ensemble.decisions.rules import DecisionRule, Policy, fit_rule, learn_rule

__all__ = [
    "ClassDecision",
    "Decision",
    "DecisionRule",
    "Policy",
    "Residuals",
    "Threshold",
    "ValueDecision",
    "fit_rule",
    "learn_rule",
]
