"""Starting, showing, stopping and deciding a rollout. Each change is one step of the store."""

from contextlib import closing
from dataclasses import dataclass, replace
from numbers import Real

from votary.errors import InputError, NotFoundError, Notice, Remedy, quoted
from votary.inspection.changes import Effect
from votary.store import Act, Challenger, ModelState, Store, StoredModel
from votary.store.versions import current_of, place_of
from votary.support.times import read_time
from votary.workflows.gate import Decision, Incumbent, decide
from votary.workflows.pairs import Pair
from votary.workflows.promote import Promotion
from votary.workflows.rollout.report import RolloutReport, described

_NEEDS_DATABASE = Remedy("database", advice="Name the servers' database with {}.")


@dataclass(frozen=True, kw_only=True)
class Order:
    """What a person asks of a rollout. With nothing set, that is only to see it."""

    version: int | None = None
    shadow: bool = False
    share: float | None = None
    force: bool = False
    stop: bool = False
    decide: bool = False
    database: str | None = None
    reason: str | None = None

    def __post_init__(self) -> None:
        is_canary = self.share is not None
        if sum([self.shadow, is_canary, self.stop, self.decide]) > 1:
            raise InputError("Ask for one thing: a shadow, a share, a stop or a decision.")
        starts = self.shadow or is_canary
        if starts and self.version is None:
            raise InputError("Name the version to try.")
        if self.version is not None and not starts:
            raise InputError(
                "A version is named only to start a shadow, or to give it a share of the requests."
            )
        if self.force and not is_canary:
            remedy = Remedy("force", advice="Leave out {}.")
            raise InputError("Only the start of a canary can be forced.", remedy=remedy)
        if is_canary and not (isinstance(self.share, Real) and 0 < float(self.share) <= 1):
            remedy = Remedy("share", advice="For a tenth of the requests, give {} 0.1.")
            message = f"A share is above 0 and at most 1, not {quoted(self.share)}."
            raise InputError(message, remedy=remedy)


class _OvertakenError(Exception):
    """The state that a step was decided on has changed meanwhile."""


def carry_out(store: Store, name: str, order: Order) -> RolloutReport:
    """Do what an order asks. If someone else changes the rollout first, begin again."""
    act = Act("rollout", order.reason)
    while True:
        state = store.state(name)
        if not state.versions:
            store.choose(name)
        try:
            if order.version is not None:
                return _start(store, name, state, order, act)
            if order.decide:
                return _decide(store, name, state, order.database, act)
            if order.stop:
                return _stop(store, _as_it_is(name, state), act)
            return _look(store, name, state, order.database)
        except _OvertakenError:
            continue


def _start(store: Store, name: str, state: ModelState, order: Order, act: Act) -> RolloutReport:
    """Start a rollout or change its terms. The same version keeps the evidence that it has."""
    challenger = store.load(name, order.version)  # Refuses a version that a server would refuse.
    current = _load_opponent(store, challenger, state)
    share = None if order.share is None else float(order.share)
    terms = Challenger(int(challenger.version), share)
    before = state.challenger
    if before and before.version == terms.version:
        terms = replace(terms, since=before.since)
    if terms == before:
        return _as_it_is(name, state)

    # A shadow tells no one, so the gate only says what it would change.
    is_judged = terms.role == "canary" and not order.force
    decision = decide(Incumbent.of(current), challenger, forced=not is_judged, as_canary=True)
    gate = Promotion(name, terms.version, decision).summary(forced=not is_judged)
    detail = f"Started {described(terms)}."
    if before and before.version != terms.version:
        detail += f" That ends the rollout of version {before.version}."

    def start(found: ModelState) -> ModelState:
        _check_unchanged(found, current.version, before)
        place_of(found, name, terms.version)  # It may have been deleted meanwhile.
        if not decision.passes:
            refused = f"Not started {described(terms)}."
            return found.recorded(act, terms.version, gate=gate, detail=refused)
        said = gate if terms.role == "canary" else None
        return found.with_challenger(terms).recorded(act, terms.version, gate=said, detail=detail)

    store.change(name, start)
    report = RolloutReport(model=name, current=current.version, terms=terms)
    if decision.passes:
        return replace(report, action="started", warnings=_warnings_at_start(decision))
    advice = Remedy("force", (True,), "{} starts it all the same.")
    way_out = Notice.general("It can still be a shadow.", "held_back", advice)
    return replace(report, action="refused", objections=[*decision.objections, way_out])


def _load_opponent(store: Store, challenger: StoredModel, state: ModelState) -> StoredModel:
    """Load the current version, and check that a challenger can be compared with it."""
    name = challenger.name
    version = current_of(state)
    if version is None:
        raise NotFoundError(f"Model {name!r} has no current version. Run `votary promote` first.")
    if version == challenger.version:
        raise InputError(f"Version {version} of model {name!r} is current, so it is no challenger.")
    current = store.load(name, version)
    Pair(current, challenger)
    return current


def _warnings_at_start(decision: Decision) -> list[Notice]:
    warnings = []
    for change in decision.changes:
        statement = f"Unlike version {decision.against}, it {change.description}."
        if change.effect is not Effect.SHIFTS:
            statement += " So only `votary promote` can make it current."
        warnings.append(Notice.general(statement, "changed"))
    return warnings


def _as_it_is(name: str, state: ModelState) -> RolloutReport:
    return RolloutReport(model=name, current=current_of(state), terms=state.challenger)


def _look(store: Store, name: str, state: ModelState, address: str | None) -> RolloutReport:
    """Report a rollout, with its race if there is a database to read."""
    report = _as_it_is(name, state)
    terms = report.terms
    if terms is None:
        return report
    if not address:
        notice = Notice.general("The evidence is in the records.", "no_database", _NEEDS_DATABASE)
        return replace(report, warnings=[notice])

    # SQLAlchemy is loaded only when a database is named.
    from votary.records import open_records
    from votary.workflows.rollout.race import judge_race

    current = store.load(name, report.current)
    challenger = store.load(name, terms.version)
    with closing(open_records(address)) as database:
        return replace(report, race=judge_race(database, current, challenger, terms))


def _stop(store: Store, report: RolloutReport, act: Act, gate: str | None = None) -> RolloutReport:
    terms = report.terms
    if terms is None:
        return report

    def stop(found: ModelState) -> ModelState:
        _check_unchanged(found, report.current, terms)
        detail = "Stopped, as it is worse." if gate else "Stopped."
        return found.with_challenger(None).recorded(act, terms.version, gate=gate, detail=detail)

    store.change(report.model, stop)
    return replace(report, action="stopped")


def _decide(
    store: Store, name: str, state: ModelState, address: str | None, act: Act
) -> RolloutReport:
    """Promote a challenger that is better, and stop one that is worse. Otherwise write nothing."""
    if not address:
        raise InputError("A decision needs the recorded outcomes.", remedy=_NEEDS_DATABASE)
    report = _look(store, name, state, address)
    terms = report.terms
    if terms is None or report.race is None:
        return report
    promotion = Promotion(name, terms.version, report.race.decision)
    if report.status == "worse":
        _check_pairing(store.load(name, report.current), address, terms)
        return _stop(store, report, act, promotion.summary())
    if not promotion.promoted:
        return report
    _check_pairing(store.load(name, terms.version), address, terms)

    def promote(found: ModelState) -> ModelState:
        _check_unchanged(found, report.current, terms)
        return promotion.applied(found, act)

    store.change(name, promote)
    changes = [warning for warning in promotion.warnings if warning.code == "changed"]
    return replace(report, action="promoted", warnings=changes)


def _check_pairing(leader: StoredModel, address: str, terms: Challenger) -> None:
    """Refuse to act on outcomes of other predictions, which favour the less certain version."""
    from votary.workflows.recorded import open_history
    from votary.workflows.usable_outcomes import check_pairing

    since = read_time(terms.since, "'since'")
    with open_history(address, leader.name, {"since": since}) as history:
        check_pairing(history, leader)


def _check_unchanged(state: ModelState, current: int | None, terms: Challenger | None) -> None:
    if (state.current, state.challenger) != (current, terms):
        raise _OvertakenError
