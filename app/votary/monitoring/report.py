"""What the monitor answers. The fields are the keys of its JSON."""

from dataclasses import dataclass, field
from typing import Literal, TypeAlias

from votary.evaluation.formatting import Score
from votary.monitoring.drift import DriftFinding
from votary.monitoring.level import LevelOff
from votary.monitoring.quantile_shares import ShareOff
from votary.schema import Label

Status: TypeAlias = Literal["ok", "alarm", "too_few", "unreadable"]


@dataclass(kw_only=True)
class Period:
    """The records that were made in one stretch of time."""

    start: str
    end: str
    rows: int
    labelled: int
    versions: list[int] = field(default_factory=list)  # Those that answered, in order of arrival.
    served: Score | None = None
    promised: Score | None = None
    estimated: Score | None = None
    scored: int = 0
    leaderboard: list[Score] = field(default_factory=list)


@dataclass(frozen=True)
class Delay:
    """The seconds from a prediction to its outcome."""

    median: float
    p90: float


@dataclass(kw_only=True)
class Report:
    """How a model is doing in a window of time."""

    status: Status = "too_few"
    headline: str = ""
    lately: str | None = None  # The start of the latest stretch, if that gave the status.
    model: str
    version: int  # The version that rows are replayed through, and whose training they meet.
    combiner: str  # Its default.
    judged_by: str
    flagged: list[Label]  # The classes that precision, recall and the flag rate are about.

    rows: int = 0
    labelled: int = 0
    unmatched: int = 0
    mostly_unmatched: bool = False  # Whether those are most outcomes, and records go without.
    mistimed: float = 0.0  # The share of outcomes whose given time is just before a prediction.
    fit_earlier: bool = False  # Whether outcomes fit their ids' earlier rows better than their own.
    delay: Delay | None = None

    # The answers that were given, by whichever version. Each line also has its `rows`.
    served: Score | None = None
    promised: Score | None = None  # Validation's scores, of the versions that gave them.
    worse: bool = False
    total_off: bool = False  # Whether counts or amounts add up to other than was predicted.
    level_off: LevelOff | None = None  # For other models, a mean or a share that has moved.
    too_few: str | None = None  # Why `worse` could not be judged, if there are outcomes.
    fair_sample: bool = True
    outweighing: int = 0  # Wild outcomes that the scores leave out, though they may be real.
    basis: str | None = None  # Which records the verdict rests on, if not simply the window's.
    estimated: Score | None = None
    estimated_worse: bool = False
    quantiles_worse: bool = False  # Whether the replay's pinball loss is above validation's.
    quantiles_off: list[ShareOff] = field(default_factory=list)  # In the replay too.
    groups: dict[str, Score] = field(default_factory=dict)
    group_columns: list[str] = field(default_factory=list)  # Those that have only a few values.

    # The replay through `version`.
    read: int = 0  # The rows behind `drift`.
    unreadable: int = 0  # Those that the version cannot read.
    drift: list[DriftFinding] = field(default_factory=list)
    scored: int = 0  # The rows behind `leaderboard`.
    leaderboard: list[Score] = field(default_factory=list)
    expected: list[Score]

    periods: list[Period] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def finds_fault(self) -> bool:
        """Whether the outcomes show the served answers to be wrong."""
        return self.worse or self.total_off or self.level_off is not None
