"""Refitting a model's combiners on its newest outcomes, with its members as they are.

Refitting can hurt, as at a change of season. So it is first rehearsed: each of the last few blocks
of rows is answered by a refit on the rows before it, and compared with the model as it stands.
"""

from dataclasses import asdict, dataclass, replace

import numpy as np
from threadpoolctl import threadpool_limits

from votary.ensemble.combiners import COMBINERS, Validation
from votary.ensemble.ensemble import Ensemble
from votary.errors import InputError
from votary.evaluation.baselines import baseline_for
from votary.evaluation.evidence import Gain
from votary.evaluation.learned_rows import hash_rows
from votary.evaluation.measures import Estimate
from votary.evaluation.metrics import Metric, loss_of
from votary.evaluation.outcomes import LabelledRows, Outcomes
from votary.evaluation.scorer import Answers, Scorer
from votary.store import StoredModel
from votary.store.model import SAMPLE_ROWS, timestamp
from votary.support.arrays import Integers
from votary.support.text import figure
from votary.training.scoring.cross_fitting import ValidationDesign, fit_and_predict
from votary.training.scoring.leaderboard import Leaderboard
from votary.training.weights import normalised, weights_at

COMBINER = "stacking"  # The gain is in its intercept and its scale, which weights alone lack.
MIN_ROWS = 100
WINDOWS = (250, 500, 1000, 4000)  # How many of the newest rows a refit may be fitted on.
_JUDGED_ROWS = 500
_BLOCKS = 5
MAX_ROWS = max(WINDOWS) + _JUDGED_ROWS


@dataclass(frozen=True)
class Rehearsal:
    """How a refit did against the standing model, in one metric."""

    metric: Metric
    before: float
    after: float
    gain: Gain

    def __str__(self) -> str:
        outcome = "a gain beyond noise" if self.is_gain else "no gain beyond noise"
        if self.gain.shortfall:
            outcome = f"too few to judge, as {self.gain.shortfall}"
        return (
            f"the {self.metric.wording} is {figure(self.after, 4)} against "
            f"{figure(self.before, 4)} before: {outcome}"
        )

    @property
    def is_gain(self) -> bool:
        return self.gain.surely_exceeds(tries=len(WINDOWS))


@dataclass(frozen=True)
class Refit:
    """A model with refitted combiners, and the evidence for it."""

    model: StoredModel
    window: int  # How many of the newest rows its combiners are fitted on.
    judged: int  # How many of the newest rows the rehearsals are on.
    rehearsals: list[Rehearsal]  # In the model's metric, and then in its loss if that is another.
    summary: str

    @property
    def is_better(self) -> bool:
        """A refit lowers the loss. Where it has not, a gain in another metric is luck."""
        return all(rehearsal.is_gain for rehearsal in self.rehearsals)


def refit_combiners(model: StoredModel, rows: LabelledRows) -> Refit:
    """Rehearse a refit, and make it. The rows are oldest first, and new to every member."""
    if len(rows) < MIN_ROWS:
        raise InputError(f"Reweighting needs {MIN_ROWS} labelled rows, and has {len(rows)}.")
    ensemble = model.ensemble
    rows = rows[-MAX_ROWS:]
    weights = rows.outcomes.weights
    if weights is not None:
        weights = normalised(weights)
    recent = ensemble.validation_on(rows.values, rows.outcomes.targets, weights)
    judged = np.arange(len(rows))[-min(_JUDGED_ROWS, len(rows) // 2) :]
    outcomes = rows.outcomes[judged]

    with threadpool_limits(1):
        outputs = ensemble.combiner(None).combine(recent.opinions[judged])
        standing = Answers(outputs, ensemble.choose(outputs))
        window, refitted = _best_window(ensemble, recent, judged)
        rehearsals = [
            _rehearsal(scorer, standing, refitted, outcomes) for scorer in _scorers(ensemble)
        ]
        summary = (
            f"Its combiners are fitted on the newest {window:,} labelled rows. On the newest "
            f"{len(judged):,}, each answered from earlier rows only, "
            f"{'; '.join(map(str, rehearsals))}."
        )
        # The stored rows are shuffled, so that any first few are a fair sample.
        kept = len(rows) - 1 - np.random.default_rng(0).permutation(window)
        validation = replace(recent[kept], weights=weights_at(recent.weights, kept))
        new_model = _with_validation(model, validation, rows[kept], summary)
    return Refit(new_model, window, len(judged), rehearsals, summary)


def _best_window(ensemble: Ensemble, recent: Validation, judged: Integers) -> tuple[int, Answers]:
    """Return the window whose refits have the least loss on the judged rows, and their answers."""
    windows = sorted({min(window, len(recent)) for window in WINDOWS})
    answers = {window: _rehearse(ensemble, recent, judged, window) for window in windows}
    truth = recent[judged]
    loss = loss_of(ensemble.schema.target).of
    best = min(
        windows,
        key=lambda window: loss(answers[window].outputs, truth.targets, truth.weights).value,
    )
    return best, answers[best]


def _rehearse(ensemble: Ensemble, recent: Validation, judged: Integers, window: int) -> Answers:
    """Answer each block of the judged rows by a refit on a window of the rows before it."""
    fit = COMBINERS[COMBINER].fit
    by_block = []
    for block in np.array_split(judged, _BLOCKS):
        earlier = recent[np.arange(block[0])[-window:]]
        by_block.append(fit_and_predict(fit, ensemble.policy, earlier, recent[block]))
    return Answers.concatenate(by_block)


def _scorers(ensemble: Ensemble) -> list[Scorer]:
    by_metric = Scorer.of(ensemble).by_metric()
    loss = loss_of(ensemble.schema.target)
    if by_metric.metric is loss:
        return [by_metric]
    return [by_metric, replace(by_metric, metric=loss)]


def _rehearsal(
    scorer: Scorer, standing: Answers, refitted: Answers, outcomes: Outcomes
) -> Rehearsal:
    def judge(answers: Answers) -> Estimate:
        estimate = scorer.judge(answers, outcomes)
        if estimate is None:
            raise InputError(
                f"The model is judged by its {scorer.metric.wording}, which cannot be measured on "
                f"the newest {len(outcomes):,} rows, as they lack a class. "
                "Give the rows in time order."
            )
        return estimate

    before = judge(standing)
    after = judge(refitted)
    gain = scorer.gain(after, before, outcomes)
    return Rehearsal(scorer.metric, before.value, after.value, gain)


def _with_validation(
    model: StoredModel, validation: Validation, rows: LabelledRows, summary: str
) -> StoredModel:
    """Make a version of the same members, whose combiners are fitted on other rows."""
    old = model.ensemble
    target = old.schema.target
    baseline = baseline_for(target, validation.targets, validation.weights, validation.exposures)
    design = ValidationDesign.of_one_fold(len(validation), rows.outcomes.groups)
    board = Leaderboard(list(old.pipelines), validation, design, target, baseline, old.policy)
    lowest = min(old.validation.targets.min(), validation.targets.min())
    ensemble = Ensemble(
        old.schema,
        old.pipelines,
        validation,
        COMBINER,
        policy=old.policy,
        residuals=board.residuals(never_negative=lowest >= 0),
        order=old.order,
        quantile_pipelines=old.quantile_pipelines,
    )

    record = model.record.copy()
    record["created"] = timestamp()
    record["members_created"] = model.members_created
    record.pop("validation_lead", None)
    record["rows"] = {"training": record["rows"]["training"], "validation": len(validation)}
    record["skill"] = asdict(model.skill)
    record["reweighted_from"] = model.version
    record["leaderboard"] = board.scores()
    record["verdict"] = [f"This has the members of version {model.version}.", summary]
    if record.get("importance") and "reweighted_from" not in model.record:
        note = f"Column importance is that of version {model.version}, before its reweighting."
        record["notes"] = [*record["notes"], note]
    sample = rows.values[:SAMPLE_ROWS].trimmed()
    learned = model.learned.with_combiner_rows(hash_rows(old.schema, rows.values))
    return StoredModel(ensemble, record, sample, learned, rows.outcomes.groups, model.name)
