"""A model's state: its versions, the current one, any challenger, and its history.

A state is a value. A change is a function from one state to the next, which a back end applies in
one atomic step, so the history can never disagree with what happened.
"""

import getpass
import os
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import groupby
from typing import Literal, Self, TypeAlias

from votary.errors import InputError, Remedy
from votary.store.model import timestamp

MAX_REASON = 1000  # Characters. Servers read the whole history whenever a model changes.

Role: TypeAlias = Literal["shadow", "canary"]


@dataclass(frozen=True)
class Act:
    """What a person is doing to a model, and why, as its history will say."""

    action: str  # The command's name.
    reason: str | None = None

    def __post_init__(self) -> None:
        if self.reason is not None and len(self.reason) > MAX_REASON:
            raise InputError(
                f"A reason has at most {MAX_REASON:,} characters, not {len(self.reason):,}.",
                remedy=Remedy("reason", advice="Shorten {}."),
            )


@dataclass(frozen=True, kw_only=True)
class Event:
    """One entry of a model's history."""

    time: str
    user: str | None  # None for a change that was made by hand.
    action: str
    version: int | None
    reason: str | None = None
    current: int | None  # The version that was current afterwards.
    gate: str | None = None  # What the gate said, if it was asked.
    detail: str | None = None


@dataclass(frozen=True)
class Challenger:
    """A version that is being tried on live requests. Any promotion ends the trial."""

    version: int
    share: float | None = None  # Of the requests that it answers. A shadow has None.
    # To the microsecond, as records are, so that no earlier one counts.
    since: str = field(default_factory=partial(timestamp, "microseconds"))

    @property
    def role(self) -> Role:
        return "shadow" if self.share is None else "canary"


@dataclass(frozen=True, kw_only=True)
class ModelState:
    """All that can change about a model. The names of the fields are part of the stored format."""

    format: Literal[1] = 1
    versions: dict[int, str] = field(default_factory=dict)  # Where each one's files are kept.
    highest: int = 0  # The highest number ever given, which outlasts that version.
    current: int | None = None
    trail: tuple[int, ...] = ()  # The promotions that still stand, oldest first.
    challenger: Challenger | None = None
    events: tuple[Event, ...] = ()
    fault: str | None = None  # Why the current version is not known. A promotion mends that.

    def with_version(self, place: str) -> Self:
        """Add a version under the next number, which is then `highest`."""
        number = self.highest + 1
        return replace(self, versions=self.versions | {number: place}, highest=number)

    def without_version(self, version: int) -> Self:
        """Remove a version. Rollbacks then pass over it, and its trial as a challenger ends."""
        versions = {number: place for number, place in self.versions.items() if number != version}
        others = (number for number in self.trail if number != version)
        trail = tuple(number for number, _ in groupby(others))
        state = replace(self, versions=versions, trail=trail)
        if self.challenger and self.challenger.version == version:
            return state.with_challenger(None)
        return state

    def with_challenger(self, challenger: Challenger | None) -> Self:
        """Start, change or end the trial of a challenger."""
        return replace(self, challenger=challenger)

    def promoted(self, version: int) -> Self:
        """Make a version current."""
        if self.trail[-1:] == (version,):
            return self._with_trail(self.trail)
        return self._with_trail((*self.trail, version))

    def rolled_back(self) -> Self:
        """Undo the last promotion that still stands. There must be one before it."""
        return self._with_trail(self.trail[:-1])

    def recorded(
        self, act: Act, version: int | None, *, gate: str | None = None, detail: str | None = None
    ) -> Self:
        """Add an event to the history, as the last step of the change that it tells of."""
        event = Event(
            time=timestamp(),
            user=current_user(),
            action=act.action,
            version=version,
            reason=_encodable(act.reason) if act.reason else None,
            current=self.current,
            gate=gate,
            detail=detail,
        )
        return replace(self, events=(*self.events, event))

    def _with_trail(self, trail: tuple[int, ...]) -> Self:
        return replace(self, current=trail[-1], trail=trail, challenger=None, fault=None)


def current_user() -> str:
    """Return the name under which this process changes the store."""
    try:
        return _encodable(os.environ.get("VOTARY_USER") or getpass.getuser())
    except (KeyError, OSError):  # A container may run as a user who has no name.
        return f"uid {os.getuid()}"


def _encodable(text: str) -> str:
    """Replace the bytes of an argument that were no valid text, which JSON cannot hold."""
    return text.encode(errors="replace").decode()
