"""From outputs to decisions: calibration, costs, review and intervals."""

from votary.ensemble.decisions.intervals import Residuals
from votary.ensemble.decisions.rules import DecisionRule, Policy, fit_rule, learn_rule

__all__ = ["DecisionRule", "Policy", "Residuals", "fit_rule", "learn_rule"]
