"""Storing a version and making one current, always by way of the gate."""

import shlex
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from votary.errors import Notice, Wording, as_keywords
from votary.evaluation.formatting import Score
from votary.store import Store, StoredModel, check_name
from votary.workflows.continuity import in_step_with
from votary.workflows.gate import Decision, Incumbent, Trial, decide


@dataclass(frozen=True)
class Promotion:
    """What the gate decided about one stored version."""

    name: str
    version: int
    decision: Decision

    @property
    def promoted(self) -> bool:
        return self.decision.passes

    @property
    def warnings(self) -> list[Notice]:
        """The doubts about any trial, and what the promotion has changed for callers."""
        evidence = self.decision.evidence
        warnings = list(evidence.warnings) if evidence else []
        if self.promoted:
            start = f"Unlike version {self.decision.against}, version {self.version}"
            for change in self.decision.changes:
                warnings.append(Notice.general(f"{start} {change.description}.", "changed"))
        return warnings

    def reason(self, wording: Wording = as_keywords) -> str:
        """Say why the version is or is not current, and what to do about it."""
        decision = self.decision
        sentences = [decision.evidence.statement] if decision.evidence else []
        sentences += [notice.place + notice.worded(wording) for notice in decision.objections]
        if not self.promoted:
            command = shlex.join(["votary", "promote", self.name, str(self.version)])
            sentences.append(f"`{command}` makes it current all the same.")
        return " ".join(sentences) or "Nothing speaks against it."

    def to_json(self, wording: Wording = as_keywords) -> dict[str, Any]:
        evidence = self.decision.evidence
        scores: list[Score] | None = None
        if evidence and evidence.scores:
            # The candidate had no number yet when it was scored.
            current, candidate = evidence.scores
            scores = [current, candidate | {"version": self.version}]
        return {
            "promoted": self.promoted,
            "against": self.decision.against,
            "reason": self.reason(wording),
            "judged_by": evidence.judged_by if evidence else None,
            "scores": scores,
            "warnings": [notice.place + notice.worded(wording) for notice in self.warnings],
        }


@dataclass(frozen=True)
class SavedModel:
    """A version that has just been stored."""

    model: StoredModel
    store: Store
    promotion: Promotion | None  # None if it was not meant to become current.

    @property
    def is_current(self) -> bool:
        return self.promotion is not None and self.promotion.promoted

    @property
    def is_held_back(self) -> bool:
        return self.promotion is not None and not self.promotion.promoted


def save(
    store: Store,
    name: str,
    model: StoredModel,
    estimators: Mapping[str, Any] | None,
    *,
    promote: bool | None = None,
    trial: Trial | None = None,
) -> SavedModel:
    """Store a model as the next version of `name`, and make it current if the gate lets it.

    `promote` overrides the gate either way. If another version becomes current meanwhile, the gate
    decides again, against that one.
    """
    check_name(name)
    incumbent = Incumbent.read(store, name, load=promote is None)
    if incumbent and incumbent.contract:
        model = in_step_with(incumbent.contract.schema, model)
    model = replace(model, name=name, version=0)
    if promote is False:
        version, _ = store.publish(name, model, estimators, lambda current: False)
        return SavedModel(replace(model, version=version), store, None)

    forced = promote is True
    decision = decide(incumbent, model, trial=trial, forced=forced)

    def replaces(current: int | None) -> bool:
        return forced or (decision.passes and current == decision.against)

    version, is_current = store.publish(name, model, estimators, replaces)
    model = replace(model, version=version)
    while decision.passes and not is_current:
        decision = decide(Incumbent.read(store, name), model, trial=trial)
        is_current = decision.passes and store.promote_over(name, version, decision.against)
    return SavedModel(model, store, Promotion(name, version, decision))


def promote_version(store: Store, name: str, version: int) -> Promotion:
    """Make a stored version current, because a person asks for it."""
    model = store.load(name, version)  # Refuses a version that a server would refuse.
    while True:
        decision = decide(Incumbent.read(store, name, load=False), model, forced=True)
        if store.promote_over(name, version, decision.against):
            return Promotion(name, version, decision)


def roll_back(store: Store, name: str) -> Promotion:
    """Return to the version that was current before."""
    incumbent = Incumbent.read(store, name, load=False)
    model = store.rollback(name)
    return Promotion(name, model.version, decide(incumbent, model, forced=True))
