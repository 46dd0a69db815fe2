"""Reweighting: a new version with the same members, and combiners refitted on new outcomes."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from votary.batch.scoring import read_tables
from votary.errors import InputError, Notice, Wording, as_keywords, counted, quoted
from votary.evaluation.fair_sample import Sampling, unfair_sample_reason
from votary.evaluation.formatting import find_score
from votary.evaluation.learned_rows import hash_rows
from votary.evaluation.metrics import loss_of
from votary.evaluation.missing_outcomes import Coverage, could_be_overturned, overturned_reason
from votary.evaluation.outcomes import LabelledRows, Outcomes, unweighted_warning
from votary.evaluation.remembering import Retest, not_new_reason, too_good_reason
from votary.evaluation.repeats import with_found_groups
from votary.evaluation.scorer import Answers, Scorer
from votary.evaluation.wild_targets import find_wild_outcomes, wild_outcomes_remark
from votary.options import ReadOptions
from votary.schema import Values
from votary.store import Act, Store, StoredModel
from votary.store.format import read_pickled_estimators
from votary.support.arrays import Integers
from votary.support.text import figure
from votary.tables import Table
from votary.training.reweighting import MAX_ROWS, MIN_ROWS, Refit, refit_combiners
from votary.workflows.gate import Evidence
from votary.workflows.labelled import NewestRows, read_newest
from votary.workflows.promote import SavedModel, save


@dataclass(frozen=True)
class Reweighting:
    """A reweighted version, the evidence for it, and what became of it."""

    saved: SavedModel
    refit: Refit
    is_better: bool
    rows: NewestRows

    def to_json(self, wording: Wording = as_keywords) -> dict[str, Any]:
        rehearsal = self.refit.rehearsals[0]
        promotion = self.saved.promotion
        return {
            "model": self.saved.model.name,
            "version": self.saved.model.version,
            "window": self.refit.window,
            "judged": self.refit.judged,
            "before": rehearsal.before,
            "after": rehearsal.after,
            "better": self.is_better,
            "promotion": promotion.to_json(wording) if promotion else None,
        }


def reweight_on_file(
    store: Store, name: str, path: Path, options: ReadOptions, reason: str | None = None
) -> Reweighting:
    """Reweight a model's current version on a labelled file, whose rows are oldest first."""
    act = Act("reweight", reason)
    model = _load(store, name)
    tables = read_tables(path, options, model.ensemble.schema)
    return _reweight(store, model, act, tables, are_new=False)


def reweight_on_records(
    store: Store, name: str, database: str, reason: str | None = None
) -> Reweighting:
    """Reweight a model's current version on its recorded outcomes."""
    # SQLAlchemy is loaded only when a database is named.
    from votary.monitoring.replay import outcomes_table
    from votary.workflows.new_records import keep_new_records
    from votary.workflows.recorded import open_history, recent_records
    from votary.workflows.usable_outcomes import check_pairing

    act = Act("reweight", reason)
    model = _load(store, name)
    with open_history(database, name, {}) as history:
        check_pairing(history, model)
        schema = model.ensemble.schema
        recent = recent_records(history, schema, MAX_ROWS)
        new = []
        if model.imported_members and recent.records:
            new = keep_new_records(history, model, recent.records)
    are_new = sum(record.target is not None for record in new) >= MIN_ROWS
    tables = [outcomes_table(new, schema)] if are_new else recent.tables
    return _reweight(store, model, act, tables, recent.unlabelled_weight, are_new=are_new)


def _load(store: Store, name: str) -> StoredModel:
    model = store.load(name)
    store.check_writable()
    return model


def _reweight(
    store: Store,
    model: StoredModel,
    act: Act,
    tables: Iterable[Table],
    unlabelled_weight: float = 1.0,
    *,
    are_new: bool,
) -> Reweighting:
    """Reweight a version on some rows. With `are_new`, no imported member can know them."""
    ensemble = model.ensemble
    schema = ensemble.schema
    newest = read_newest(tables, schema, MAX_ROWS)
    wild = _blank_wild_outcomes(model, newest)
    counts, outcomes = newest.labels.known(schema.target)
    rows = LabelledRows(newest.values[counts], outcomes)
    if len(rows) < MIN_ROWS:
        shortage = f"Reweighting needs {MIN_ROWS} labelled rows, and has {len(rows)}."
        if newest.faults:
            rejected = counted(newest.rejected, "row")
            raise InputError(newest.faults[0].prefixed(f"{shortage} It cannot read {rejected}. "))
        raise InputError(shortage)
    warnings = newest.warnings + wild + unweighted_warning(outcomes, schema.weight)

    objections = []
    sampling = Sampling(
        ensemble.outputs(newest.values), counts, unlabelled_weight, outcomes.targets
    )
    if not sampling.per_unit(schema.exposures(newest.values)).is_fair():
        objections.append(Notice.general(unfair_sample_reason(len(rows)), "unfair_sample"))

    # Members that memorise look better than they are on the rows that they learned from.
    is_seen = model.learned.recognise(hash_rows(schema, rows.values), members_only=True)
    scored = np.flatnonzero(counts)
    remarks = []
    if is_seen.any():
        at_least = "" if model.learned.is_complete else "At least "
        finding = f"{at_least}{is_seen.sum():,} of the rows were in its training table"
        if model.learned.can_leave_out(is_seen, MIN_ROWS):
            rows = rows[~is_seen]
            scored = scored[~is_seen]
            remarks.append(f"{finding}, and are left out.")
        else:
            statement = f"{finding}. Give only rows from after training."
            objections.append(Notice.general(statement, "seen_rows"))

    rows = replace(rows, outcomes=with_found_groups(schema, rows.values, rows.outcomes))
    refit = refit_combiners(model, rows)
    if refit.is_better and not objections:
        objections += _remembering_members(model, refit)
        if model.imported_members and not (are_new or objections):
            who = f"Member {quoted(model.imported_members[0])}"
            objections.append(Notice.general(not_new_reason(who), "seen_rows"))
        coverage = Coverage(counts, unlabelled_weight)
        if _rests_on_missing_outcomes(model, refit, newest.values, coverage, scored, rows.outcomes):
            objections.append(Notice.general(overturned_reason(coverage), "unfair_sample"))
    evidence = Evidence(
        statement=" ".join([*remarks, refit.summary]),
        is_better=refit.is_better,
        objections=objections,
        judged_by=refit.rehearsals[0].metric.name,
    )
    estimators = read_pickled_estimators(store.find(model.name, model.version))
    trial = partial(_against_origin, model.version, evidence)
    saved = save(store, model.name, refit.model, estimators, act, trial=trial)
    is_better = refit.is_better and not objections
    return Reweighting(saved, refit, is_better, replace(newest, warnings=warnings))


def _blank_wild_outcomes(model: StoredModel, newest: NewestRows) -> list[Notice]:
    """Blank the outcomes that would spoil the combiners and their rehearsal, and say so."""
    ensemble = model.ensemble
    counts, outcomes = newest.labels.known(ensemble.schema.target)
    if outcomes.are_classes or not len(outcomes):
        return []
    answers = ensemble.outputs(newest.values[counts])
    is_wild = find_wild_outcomes(outcomes, answers, ensemble.validation.targets)
    if not is_wild.any():
        return []
    newest.labels.targets[np.flatnonzero(counts)[is_wild]] = np.nan
    where = f"The first is {figure(outcomes.targets[is_wild][0])}."
    return [Notice.general(wild_outcomes_remark(int(is_wild.sum()), where), "wild_target")]


def _remembering_members(model: StoredModel, refit: Refit) -> Iterator[Notice]:
    """Object to each imported member that seems to know the rows, and so would gain weight."""

    def retest(kind: str, name: str) -> Retest:
        boards = (version.record["leaderboard"] for version in (model, refit.model))
        return Retest(*(find_score(board, kind, name) or {} for board in boards))

    loss = loss_of(model.ensemble.schema.target).name
    baseline = retest("baseline", "baseline")
    for name in model.imported_members:
        if retest("member", name).is_too_good(baseline, loss, is_imported=True):
            yield Notice.general(too_good_reason(f"Member {quoted(name)}"), "seen_rows")


def _rests_on_missing_outcomes(
    model: StoredModel,
    refit: Refit,
    values: Values,
    coverage: Coverage,
    scored: Integers,
    outcomes: Outcomes,
) -> bool:
    """Say whether the unlabelled rows among those that a refit learned from could undo its gain."""
    window = slice(-refit.window, None)
    start = scored[window][0]
    recent = replace(coverage, is_labelled=coverage.is_labelled[start:])
    standing, refitted = (_answers(version, values[start:]) for version in (model, refit.model))
    scorer = Scorer(loss_of(model.ensemble.schema.target))
    rows = scored[window] - start
    usual_miss = model.stated_score.get("rmse") or 0.0
    return could_be_overturned(
        scorer, (standing, refitted), recent, rows, outcomes[window], usual_miss
    )


def _answers(model: StoredModel, values: Values) -> Answers:
    outputs = model.ensemble.outputs(values)
    return Answers(outputs, model.ensemble.choose(outputs))


def _against_origin(
    origin: int, evidence: Evidence, current: StoredModel, candidate: StoredModel
) -> Evidence:
    """The rehearsal says nothing of a version that was promoted meanwhile."""
    if current.version == origin:
        return evidence
    statement = f"It has the members of version {origin}, which is no longer the current one."
    return Evidence(statement=statement, is_better=False)
