"""What a rollout's command, function and route answer."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

from votary.errors import Notice, Wording, as_keywords
from votary.store import Challenger

if TYPE_CHECKING:
    from votary.workflows.rollout.race import Race

Status: TypeAlias = Literal["undecided", "better", "worse", "held_back"]
Action: TypeAlias = Literal["started", "refused", "stopped", "promoted"]


@dataclass(frozen=True, kw_only=True)
class RolloutReport:
    """A model's rollout, the evidence so far, and whatever has just been done to it."""

    model: str
    current: int | None  # The version that the challenger is, or was, tried against.
    terms: Challenger | None  # None if there is no rollout.
    action: Action | None = None
    race: "Race | None" = None  # None if the records were not read.
    objections: list[Notice] = field(default_factory=list)  # To a canary's start.
    warnings: list[Notice] = field(default_factory=list)

    @property
    def status(self) -> Status | None:
        """What the evidence says. A challenger that leads may still be held back by the gate."""
        if self.race is None:
            return None
        lead = self.race.standing.lead
        if lead != "worse" and self.race.decision.objections:
            return "held_back"
        return lead

    @property
    def headline(self) -> str:
        terms = self.terms
        if terms is None:
            return f"{self.model} has no rollout."
        version = f"Version {terms.version} of {self.model}"
        if self.action == "promoted":
            return f"{version} is better than version {self.current}, and is now current."
        if self.action == "refused":
            return f"{version} may not answer requests beside version {self.current}."
        if self.action == "stopped":
            worse = " is worse, and" if self.status == "worse" else ""
            return f"{version}{worse} is no longer tried. Version {self.current} stays current."
        return f"{version} is tried against version {self.current}, {described(terms)}."

    def reason(self, wording: Wording = as_keywords) -> str:
        """Say what the evidence shows, and what the gate objects to."""
        statements = []
        objections = self.objections
        if self.race is not None and self.race.decision.evidence is not None:
            statements.append(self.race.decision.evidence.statement)
            objections = self.race.decision.objections
        statements += [notice.place + notice.worded(wording) for notice in objections]
        return " ".join(statements)

    def all_warnings(self) -> list[Notice]:
        return self.warnings + (self.race.standing.warnings if self.race else [])

    def to_json(self, wording: Wording = as_keywords) -> dict[str, Any]:
        terms = self.terms
        return {
            "model": self.model,
            "current": terms.version if terms and self.action == "promoted" else self.current,
            "against": self.current if terms else None,
            "challenger": terms.version if terms else None,
            "role": terms.role if terms else None,
            "share": terms.share if terms else None,
            "since": terms.since if terms else None,
            "action": self.action,
            "status": self.status,
            "headline": self.headline,
            "reason": self.reason(wording),
            "race": _race_to_json(self.race) if self.race else None,
            "warnings": [notice.place + notice.worded(wording) for notice in self.all_warnings()],
        }


def described(terms: Challenger) -> str:
    """Word a challenger's part, such as "as a shadow"."""
    if terms.share is None:
        return "as a shadow"
    return f"as a canary for {100 * terms.share:g} % of requests"


def _race_to_json(race: "Race") -> dict[str, Any]:
    standing = race.standing
    contest = standing.contest
    gain = standing.gain
    return {
        "rows": race.rows,
        "labelled": race.labelled,
        "scored": contest.rows if contest else 0,
        "answered": race.live.answered,
        "shadowed": race.live.shadowed,
        "refused": race.refused,
        "changed": race.changed,
        "judged_by": race.judged_by,
        "scores": contest.scores if contest else None,
        "gain": gain.value if gain else None,
        "margin": gain.margin(standing.tries) if gain else None,
    }
