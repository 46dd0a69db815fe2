"""A model's combiners, each with the rule by which it follows the model's policy."""

from collections.abc import Iterator, Mapping
from copy import copy

from votary.ensemble.combiners import (
    COMBINERS,
    FittedCombiner,
    Parameters,
    Validation,
    candidates_for,
    combiners_for,
)
from votary.ensemble.decisions import DecisionRule, Policy, learn_rule
from votary.errors import InputError, listed, quoted


class CombinerSet(Mapping[str, FittedCombiner]):
    """Whatever `parameters` and `rules` lack is fitted.

    A stored model gives `parameters`, however few. A combiner that it predates, and that cannot
    be its default, waits for its first use, so that adding one never slows a start. Two threads
    may then both fit it, to the same result.
    """

    def __init__(
        self,
        validation: Validation,
        policy: Policy | None,
        rules: Mapping[str, DecisionRule],
        parameters: Mapping[str, Parameters] | None,
    ) -> None:
        self._validation, self._policy = validation, policy
        self._names = combiners_for(validation.task, monotone=validation.monotone)
        self.rules = dict(rules)
        self.ready: dict[str, FittedCombiner] = {}
        candidates = candidates_for(validation.task)
        for name in self._names:
            if parameters is not None and name in parameters:
                self._add(name, COMBINERS[name].build(parameters[name], validation))
            elif parameters is None or name in candidates:
                self._add(name, COMBINERS[name].fit(validation))

    def __getitem__(self, name: str) -> FittedCombiner:
        if name not in self.ready and name in self._names:
            self._add(name, COMBINERS[name].fit(self._validation))
        return self.ready[name]

    def __contains__(self, name: object) -> bool:
        return name in self._names

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)

    def check_name(self, name: str) -> None:
        if name in self:
            return
        task = self._validation.task
        fault = f"There is no combiner {quoted(name)} for this {task} model."
        if name in combiners_for(task):
            fault = (
                f"The combiner {quoted(name)} cannot keep to this model's constraints, as its "
                "answer may fall when a member's rises."
            )
        raise InputError(f"{fault} Choose from {listed(self)}.")

    def weights(self) -> dict[str, list[float] | None]:
        """Each combiner's, or None if it has none. Only those that have some need be fitted."""
        task = self._validation.task
        return {
            name: self[name].parameters["weights"].tolist()
            if COMBINERS[name].tasks[task].has_weights
            else None
            for name in self
        }

    def rebuilt(self, name: str, parameters: Parameters) -> "CombinerSet":
        """A copy in which one combiner has other parameters, and a rule that suits them."""
        other = copy(self)
        other.ready, other.rules = self.ready.copy(), self.rules.copy()
        other.rules.pop(name, None)
        other._add(name, COMBINERS[name].build(parameters, self._validation))
        return other

    def _add(self, name: str, fitted: FittedCombiner) -> None:
        if self._policy is not None:
            if name not in self.rules:
                self.rules[name] = learn_rule(self._policy, fitted, self._validation)
            calibration = self.rules[name].calibration
            if calibration is not None:
                fitted = fitted.followed_by(calibration)
        self.ready[name] = fitted
