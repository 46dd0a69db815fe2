"""Storing a version and making one current, always by way of the gate."""

import shlex
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from votary.errors import InputError, NotFoundError, Notice, StoreError, Wording, as_keywords
from votary.evaluation.formatting import Score
from votary.store import Act, ModelState, Store, StoredModel, check_name
from votary.store.format import Estimators
from votary.store.texts import with_hashed_texts
from votary.store.versions import current_of, place_of
from votary.workflows.continuity import in_step_with
from votary.workflows.gate import Decision, Incumbent, Trial, decide
from votary.workflows.own_validation import with_validation_lead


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
        sentences = self._findings(wording)
        if not self.promoted:
            command = shlex.join(["votary", "promote", self.name, str(self.version)])
            sentences.append(f"`{command}` makes it current all the same.")
        return " ".join(sentences) or "Nothing speaks against it."

    def applied(self, state: ModelState, act: Act, *, forced: bool = False) -> ModelState:
        """Carry out the decision on a model's state, and write it in the history."""
        if self.promoted:
            place_of(state, self.name, self.version)  # It may have been deleted meanwhile.
            state = state.promoted(self.version)
        return state.recorded(act, self.version, gate=self.summary(forced=forced))

    def summary(self, *, forced: bool = False) -> str:
        """Say what the gate said, for the history, which gives no advice on options."""
        outcome = "Passed." if self.promoted else "Held back."
        if forced:
            outcome = "Not judged, since it was asked for by name."
        warnings = [notice.place + notice.statement for notice in self.warnings]
        return " ".join([outcome, *self._findings(lambda _: None), *warnings])

    def _findings(self, wording: Wording) -> list[str]:
        decision = self.decision
        sentences = [decision.evidence.statement] if decision.evidence else []
        return sentences + [notice.place + notice.worded(wording) for notice in decision.objections]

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
    estimators: Estimators,
    act: Act,
    *,
    promote: bool | None = None,
    trial: Trial | None = None,
    validation: object = None,
) -> SavedModel:
    """Store a model as the next version of `name`, and make it current if the gate lets it.

    `promote` overrides the gate either way. If another version becomes current meanwhile, the gate
    decides again, against that one. `validation` is an import's validation table.
    """
    check_name(name)
    is_measured = validation is not None and bool(model.imported_members) and not promote
    incumbent = Incumbent.read(store, name, load=promote is None or is_measured)
    if incumbent and incumbent.contract:
        model = in_step_with(incumbent.contract.schema, model)
    if is_measured and incumbent and incumbent.model:
        model = with_validation_lead(model, incumbent.model, validation)
    model = replace(with_hashed_texts(model), name=name, version=0)
    if promote is False:
        state = store.publish(name, model, estimators, lambda new: new.recorded(act, new.highest))
        return SavedModel(replace(model, version=state.highest), store, None)

    forced = promote is True
    judge = partial(decide, trial=trial, forced=forced, code_needs_trust=not store.is_folder)
    decision = judge(incumbent, model)

    def admit(state: ModelState) -> ModelState:
        nonlocal decision
        if state.current != decision.against:
            rival = Incumbent.read(store, name, load=not forced)
            decision = judge(rival, model)
        return Promotion(name, state.highest, decision).applied(state, act, forced=forced)

    version = store.publish(name, model, estimators, admit).highest
    return SavedModel(replace(model, version=version), store, Promotion(name, version, decision))


def promote_version(store: Store, name: str, version: int, reason: str | None = None) -> Promotion:
    """Make a stored version current, because a person asks for it."""
    act = Act("promote", reason)
    model = store.load(name, version)  # Refuses a version that a server would refuse.
    attempts = []

    def promote(state: ModelState) -> ModelState:
        attempts.append(_forced(store, model))
        return attempts[-1].applied(state, act, forced=True)

    store.change(name, promote)
    return attempts[-1]


def roll_back(store: Store, name: str, reason: str | None = None) -> Promotion:
    """Return to the version that was current before."""
    act = Act("rollback", reason)
    attempts = []

    def undo(state: ModelState) -> ModelState:
        promotion = _forced(store, _load_previous(store, name, state))
        attempts.append(promotion)
        gate = promotion.summary(forced=True)
        return state.rolled_back().recorded(act, promotion.version, gate=gate)

    store.change(name, undo)
    return attempts[-1]


def _forced(store: Store, model: StoredModel) -> Promotion:
    incumbent = Incumbent.read(store, model.name, load=False)
    return Promotion(model.name, model.version, decide(incumbent, model, forced=True))


def _load_previous(store: Store, name: str, state: ModelState) -> StoredModel:
    if current_of(state) is None or len(state.trail) < 2:
        raise InputError(f"Model {name!r} has no earlier current version to return to.")
    previous = state.trail[-2]
    try:
        return store.load(name, previous)
    except (NotFoundError, StoreError) as error:
        raise error.prefixed(
            f"Cannot roll back to version {previous}; `votary promote` can make another one "
            "current. "
        ) from error
