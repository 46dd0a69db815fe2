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
    methods_for,
)
from votary.ensemble.decisions import DecisionRule, Policy, QuantileStack, fit_quantiles, learn_rule
from votary.errors import InputError, listed, quoted


class CombinerSet(Mapping[str, FittedCombiner]):
    """The fitted combiners that a model serves, by name.

    Whatever `parameters`, `rules` and `stacks` lack is fitted. A stored model always gives
    `parameters`, however few. A combiner that is newer than that model, and cannot be a default, is
    fitted at its first use, so that adding a combiner never slows a start. Two threads may then
    both fit the combiner, to the same result.
    """

    def __init__(
        self,
        validation: Validation,
        policy: Policy | None,
        rules: Mapping[str, DecisionRule],
        parameters: Mapping[str, Parameters] | None,
        stacks: Mapping[str, QuantileStack],
    ) -> None:
        self._validation = validation
        self._policy = policy
        self._names = combiners_for(validation.task, monotone=validation.monotone)
        self.rules = dict(rules)
        self.stacks = dict(stacks)  # Each combiner's quantiles, if the model has any.
        self.ready: dict[str, FittedCombiner] = {}  # The combiners that are fitted so far.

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
        """Raise InputError unless the model serves a combiner of this name."""
        if name in self:
            return
        task = self._validation.task
        if name in combiners_for(task):
            fault = (
                f"The combiner {quoted(name)} cannot keep to this model's constraints, as its "
                "answer may fall when a member's rises."
            )
        else:
            fault = f"There is no combiner {quoted(name)} for this {task} model."
        raise InputError(f"{fault} Choose from {listed(self)}.")

    def weights(self) -> dict[str, list[float] | None]:
        """Return each combiner's weights. A combiner that has none gets None, and is not fitted."""
        methods = methods_for(self._validation.task)
        weights: dict[str, list[float] | None] = dict.fromkeys(self)
        for name in self:
            if methods[name].has_weights:
                weights[name] = self[name].parameters["weights"].tolist()
        return weights

    def rebuilt(self, name: str, parameters: Parameters) -> "CombinerSet":
        """Return a copy in which one combiner has other parameters, and a rule that suits them."""
        rebuilt = copy(self)
        rebuilt.ready = self.ready.copy()
        rebuilt.rules = self.rules.copy()
        rebuilt.rules.pop(name, None)
        rebuilt.stacks = self.stacks.copy()
        rebuilt.stacks.pop(name, None)
        rebuilt._add(name, COMBINERS[name].build(parameters, self._validation))
        return rebuilt

    def _add(self, name: str, fitted: FittedCombiner) -> None:
        """Make a combiner ready, with its rule and quantiles learned, and its calibration."""
        if self._policy is not None:
            if name not in self.rules:
                self.rules[name] = learn_rule(self._policy, fitted, self._validation)
            calibration = self.rules[name].calibration
            if calibration is not None:
                fitted = fitted.followed_by(calibration)
        if self._validation.levels and name not in self.stacks:
            self.stacks[name] = fit_quantiles(fitted, self._validation)
        self.ready[name] = fitted
