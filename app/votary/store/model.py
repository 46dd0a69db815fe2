"""A version in memory: its ensemble, and the record of its training."""

from dataclasses import dataclass, fields, replace
from datetime import UTC, datetime
from functools import cached_property
from typing import Any, NotRequired, TypedDict, cast

from votary.ensemble.combiners.own_weights import Weights
from votary.ensemble.encoders.sentences import SentenceView
from votary.ensemble.ensemble import Ensemble
from votary.ensemble.text_model import TextModel
from votary.errors import Notice, Remedy
from votary.evaluation.formatting import Score, find_score
from votary.evaluation.joint_leaks import Reliance
from votary.evaluation.learned_rows import LearnedRows
from votary.evaluation.outcomes import Outcomes
from votary.evaluation.skill import Skill, skill
from votary.schema import Values
from votary.store.older import upgraded_warning
from votary.support.arrays import Floats, Integers

SAMPLE_ROWS = 1000  # How many of its validation rows a version keeps.


class TrainingRecord(TypedDict):
    """How a model came to be and how it scored. Predictions depend on none of it."""

    created: str
    options: dict[str, Any]
    data_hash: str
    libraries: dict[str, str]
    reading: dict[str, Any]
    rows: dict[str, int]  # Counts for "training", "validation" and perhaps "test".
    members: dict[str, dict[str, Any]]  # Each one's `estimator`, `scaling` and fitted `rows`.
    ranking: list[dict[str, Any]]  # Columns by information gain, best first.
    leaderboard: list[Score]
    verdict: list[str]
    notes: list[str]
    warnings: list[Notice]
    importance: NotRequired[list[dict[str, Any]]]  # Each column's, largest first.
    leaks: NotRequired[list[str]]  # The columns that probably give the target away.
    leaking_pairs: NotRequired[list[list[str]]]  # The columns whose difference does.
    real_targets: NotRequired[list[float]]  # The extremes that `keep_outliers` has let pass.
    skill: NotRequired[dict[str, float]]  # Of a reweighted version's members, when they were new.
    reweighted_from: NotRequired[int]  # The version whose members it has.
    members_created: NotRequired[str]  # When a reweighted version's members were made, or imported.
    validation_lead: NotRequired[dict[str, Any]]  # An import's, over the version that was current.


@dataclass(frozen=True, eq=False)
class StoredModel:
    """One version of a model, whether or not it has been saved yet."""

    ensemble: Ensemble
    record: TrainingRecord
    sample: (
        Values  # The values of the first validation rows, in random order. Stored texts are hashed.
    )
    learned: LearnedRows
    groups: Integers | None = None  # Of the validation rows.
    name: str = ""
    version: int = 0  # 0 until it is saved.

    @property
    def validation_outcomes(self) -> Outcomes:
        validation = self.ensemble.validation
        return Outcomes(validation.targets, validation.weights, self.groups)

    @property
    def stated_score(self) -> Score:
        """The default combiner's line of the leaderboard. It is empty if there is none."""
        board = self.record["leaderboard"]
        return find_score(board, "combiner", self.ensemble.default_combiner) or {}

    @property
    def imported_members(self) -> list[str]:
        """The members that were fitted elsewhere, on rows that are not known."""
        members = self.record["members"].items()
        return [name for name, member in members if member.get("rows") is None]

    @property
    def members_created(self) -> str:
        """When the members were made, or imported."""
        return self.record.get("members_created", self.record["created"])

    @property
    def has_foreign_member(self) -> bool:
        """Whether any member runs as it is."""
        pipelines = self.ensemble.pipelines.values()
        return not all(pipeline.member.is_compiled for pipeline in pipelines)

    @cached_property
    def sentence_views(self) -> list[SentenceView]:
        """The encoders that run a text model, one for each column that it reads."""
        pipelines = self.ensemble.pipelines.values()
        encoders = [encoder for pipeline in pipelines for encoder in pipeline.encoders]
        return [encoder for encoder in encoders if isinstance(encoder, SentenceView)]

    @property
    def text_model(self) -> TextModel | None:
        """The pretrained sentence encoder, if the version has one."""
        return self.sentence_views[0].model if self.sentence_views else None

    def texts_read_by(self, view: SentenceView, values: Values) -> list[float]:
        """List the fingerprints of the distinct texts that an encoder meets in some rows."""
        order = self.ensemble.order
        place = view.column if order is None else order.places[view.column]
        return values.fingerprints([place])

    def sample_outputs(self, combiner: str | None) -> Floats:
        """Return what the stored members answer for the sample's rows."""
        ensemble = self.ensemble
        if self.has_foreign_member and self.sample.texts:
            # Such a member would see stand-ins for the texts. In validation it saw the real ones.
            opinions = ensemble.validation.opinions[: len(self.sample)]
            return ensemble.combiner(combiner).combine(opinions)
        return ensemble.outputs(self.sample, combiner)

    @property
    def skill(self) -> Skill:
        """The members' lead over chance. The few rows of a reweighting would show it poorly."""
        inherited = self.record.get("skill")
        if inherited is not None:
            return Skill(**inherited)
        return skill(self.ensemble, self.validation_outcomes)

    @property
    def reliance(self) -> Reliance:
        importance = self.record.get("importance", [])
        return Reliance.of(self.ensemble, self.validation_outcomes, importance)

    def adjusted(
        self, combiner: str | None, weights: Weights, threshold: float | None
    ) -> "StoredModel":
        """Return the model with a caller's weights for a combiner, and a caller's threshold."""
        ensemble = self.ensemble
        if weights:
            ensemble = ensemble.with_weights(weights, combiner)
        if threshold is not None:
            ensemble = ensemble.with_threshold(threshold)
        if ensemble is self.ensemble:
            return self
        return replace(self, ensemble=ensemble)


def timestamp(precision: str = "seconds") -> str:
    """Return the present moment, as a record's `created` holds it."""
    return datetime.now(UTC).isoformat(timespec=precision)


def record_to_json(record: TrainingRecord) -> dict[str, Any]:
    """Write a record for a manifest. A warning keeps its remedy, for each front end to word."""
    return {**record, "warnings": [_warning_to_json(warning) for warning in record["warnings"]]}


def record_from_json(stored: dict[str, Any]) -> TrainingRecord:
    """Read the record in a manifest."""
    warnings = [_warning_from_json(warning) for warning in stored["warnings"]]
    return cast(TrainingRecord, stored | {"warnings": warnings})


def _warning_to_json(warning: Notice) -> dict[str, Any]:
    stored = {field.name: getattr(warning, field.name) for field in fields(warning) if field.init}
    stored["remedy"] = warning.remedy._asdict() if warning.remedy else None
    return stored


def _warning_from_json(stored: str | dict[str, Any]) -> Notice:
    if isinstance(stored, str):  # As in formats 1 and 2.
        return upgraded_warning(stored)
    remedy = stored["remedy"]
    if remedy is not None:
        remedy = Remedy(remedy["option"], tuple(remedy["values"]), remedy["advice"])
    return Notice(**stored | {"remedy": remedy})
