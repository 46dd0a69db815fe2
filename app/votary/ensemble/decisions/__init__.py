"""From outputs to decisions: calibration, costs, review and intervals."""

from votary.ensemble.decisions.intervals import half_width, sorted_residuals
from votary.ensemble.decisions.rules import DecisionRule, Policy, fit_rule, learn_rule

__all__ = ["DecisionRule", "Policy", "fit_rule", "half_width", "learn_rule", "sorted_residuals"]
