"""The gate: whether a version may become current. Every promotion is decided here."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import TypeAlias

from votary.errors import NotFoundError, Notice, StoreError, UntrustedCodeError, VotaryError
from votary.evaluation.formatting import Score
from votary.evaluation.skill import has_lost_skill
from votary.inspection.changes import Change, Contract, Effect, find_changes
from votary.store import Store, StoredModel
from votary.workflows.new_leaks import new_leaks


@dataclass(frozen=True)
class Incumbent:
    """The current version, as far as it can be read. A promotion can replace a damaged one."""

    version: int
    contract: Contract | None
    model: StoredModel | None
    refusal: Notice | None = None  # Why it was not loaded, although it may be sound.

    @classmethod
    def of(cls, model: StoredModel) -> "Incumbent":
        return cls(model.version, Contract.of(model), model)

    @classmethod
    def read(cls, store: Store, name: str, *, load: bool = True) -> "Incumbent | None":
        """Read a model's current version, if it has one. Without `load`, only its manifest."""
        version = contract = model = refusal = None
        try:
            version = store.current(name)
            if version is not None:
                contract = Contract.from_manifest(store.manifest(name, version))
                model = store.load(name, version) if load else None
        except UntrustedCodeError as error:
            refusal = error.cause
        except (NotFoundError, StoreError):  # An outage is neither, and must not open the gate.
            pass
        return None if version is None else cls(version, contract, model, refusal)


@dataclass(frozen=True, kw_only=True)
class Evidence:
    """What a trial on labelled rows showed of a candidate against the current version."""

    statement: str
    is_better: bool
    objections: list[Notice] = field(default_factory=list)  # Why the rows settle nothing.
    judged_by: str | None = None
    scores: list[Score] | None = None  # The current version's, then the candidate's.
    warnings: list[Notice] = field(default_factory=list)


# Tries a candidate, the second argument, against the current version.
Trial: TypeAlias = Callable[[StoredModel, StoredModel], Evidence]


@dataclass(frozen=True)
class Decision:
    """What the gate says of a candidate."""

    against: int | None  # The version that is current.
    changes: list[Change] = field(default_factory=list)
    objections: list[Notice] = field(default_factory=list)
    evidence: Evidence | None = None

    @property
    def passes(self) -> bool:
        return not self.objections and (self.evidence is None or self.evidence.is_better)


def decide(
    incumbent: Incumbent | None,
    candidate: StoredModel,
    *,
    trial: Trial | None = None,
    forced: bool = False,
    as_canary: bool = False,
    code_needs_trust: bool = False,
) -> Decision:
    """Decide whether a candidate may replace the current version.

    It must do no silent harm. With a `trial`, as in a job that nobody watches, it must also win
    that trial, and break no caller. A `forced` promotion, which a person asks for by name, only
    learns what it changes. A canary answers beside the current version, so its answers must have
    the same form. It may refuse requests, since the current version then answers them.
    With `code_needs_trust`, nothing shows that the servers would run a member's own code.
    """
    if incumbent is None:
        walkover = Evidence(statement="There was no other version to beat.", is_better=True)
        return Decision(against=None, evidence=walkover if trial else None)
    changes = []
    if incumbent.contract is not None:
        changes = find_changes(incumbent.contract, Contract.of(candidate))
    if forced:
        return Decision(incumbent.version, changes)

    barred = {Effect.MISREADS}
    if as_canary:
        barred |= {Effect.BREAKS}
    if trial is not None:
        barred |= {Effect.BREAKS, Effect.REFUSES}
    objections = list(_contract_objections(incumbent.version, changes, barred))
    if incumbent.refusal is not None:
        objections.append(incumbent.refusal.prefixed("It cannot be judged. "))
    current = incumbent.model
    if current is not None:
        objections += _lost_skill(current, candidate)
        objections += new_leaks(current, candidate)
    if trial is None:
        return Decision(incumbent.version, changes, objections)

    if code_needs_trust and current is not None:
        objections += _new_code(current, candidate)
    evidence = _run_trial(trial, incumbent, candidate)
    return Decision(incumbent.version, changes, evidence.objections + objections, evidence)


def _run_trial(trial: Trial, incumbent: Incumbent, candidate: StoredModel) -> Evidence:
    failure = f"It cannot be compared with version {incumbent.version}"
    if incumbent.model is None:
        return Evidence(statement=f"{failure}, which cannot be loaded.", is_better=False)
    try:
        return trial(incumbent.model, candidate)
    except VotaryError as error:
        return Evidence(statement=f"{failure}.", is_better=False, objections=[error.cause])


def _contract_objections(
    current: int, changes: list[Change], barred: set[Effect]
) -> Iterator[Notice]:
    for change in changes:
        if change.effect in barred:
            statement = f"Unlike version {current}, it {change.description}."
            yield Notice.general(statement, "changed_contract")
    if any(change.effect in barred for change in changes):
        yield Notice.general("Update the callers before it is promoted.", "changed_contract")


def _lost_skill(current: StoredModel, candidate: StoredModel) -> Iterator[Notice]:
    """A model of shuffled labels can win a trial by luck, or because the target's level moved."""
    if has_lost_skill(current.skill, candidate.skill):
        statement = (
            "In validation it did no better than chance, beyond noise, and version "
            f"{current.version} did. Check that each row has its own target, and that the table "
            "has all its rows and columns."
        )
        yield Notice.general(statement, "no_skill")


def _new_code(current: StoredModel, candidate: StoredModel) -> Iterator[Notice]:
    if candidate.has_foreign_member and not current.has_foreign_member:
        statement = (
            f"Unlike version {current.version}, it has a member that runs as it is, which a server "
            "loads only if it trusts the bucket. Check that they all do before it is promoted."
        )
        yield Notice.general(statement, "untrusted_code")
