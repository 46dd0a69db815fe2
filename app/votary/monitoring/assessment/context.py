"""What the steps of one assessment share."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import cache, partial

import numpy as np

from votary.evaluation.formatting import Score
from votary.evaluation.outcomes import Outcomes
from votary.evaluation.repeats import with_found_groups
from votary.evaluation.scorer import Scorer
from votary.evaluation.wild_targets import find_wild_outcomes
from votary.monitoring.assessment.samples import Sample, SampleReader
from votary.monitoring.estimate import ScoreEstimator
from votary.monitoring.report import Period, Report
from votary.monitoring.scores import mix_scores
from votary.records import History
from votary.store import StoredModel
from votary.support.arrays import Booleans

SAMPLED_ROWS = 10_000  # Ten times the sample of training rows that drift compares them with.
SCORED_ROWS = 20_000

_MAX_OPINIONS = 4_000_000  # Numbers held at once, for a model of many members and classes.


class Context:
    """A report that is being filled in, with the records and the version that it is about."""

    def __init__(
        self,
        report: Report,
        history: History,
        model: StoredModel,
        periods: list[range],
        by: str | None,
    ) -> None:
        self.report = report
        self.history = history
        self.model = model
        self.schema = model.ensemble.schema
        self.scorer = Scorer.of(model.ensemble)
        self.reader = SampleReader(model, by)
        self.estimator = cache(partial(ScoreEstimator, model))  # By the combiner's name.
        self.is_unweighted = False  # Whether the model has weights, and some records lack them.
        self._periods = periods  # The moments in each.

    def note(self, note: str) -> None:
        self.report.notes.append(note)

    def share_to_sample(self, rows: int) -> float:
        """Return the share of some rows that drift or an estimate looks at."""
        return min(SAMPLED_ROWS / max(rows, 1), 1.0)

    def share_to_score(self, rows: int) -> float:
        """Return the share of some labelled rows that are scored."""
        opinions_in_row = self.model.ensemble.validation.opinions[0].size
        most = min(SCORED_ROWS, _MAX_OPINIONS // opinions_in_row)
        return min(most / max(rows, 1), 1.0)

    def split(self, sample: Sample) -> Iterator[tuple[Period, slice]]:
        """Yield each period that has some of a sample's records, with their places."""
        for period, moments in zip(self.report.periods, self._periods, strict=True):
            first, end = np.searchsorted(sample.times, [moments.start, moments.stop]).tolist()
            if end > first:
                yield period, slice(first, end)

    def find_groups(self, pairs: Sample) -> None:
        """Group the rows that are one customer's, if no column or id has grouped them."""
        readable, outcomes = self.reader.counted(pairs[pairs.is_readable])
        found = with_found_groups(self.schema, readable.values, outcomes)
        if found is not outcomes:
            pairs.labels.groups[np.isin(pairs.serials, readable.serials)] = found.groups

    def is_wild(self, sample: Sample, outcomes: Outcomes) -> Booleans:
        """Mark the outcomes whose noise would hide all that the others show."""
        return find_wild_outcomes(outcomes, sample.outputs, self.validation.targets)

    @property
    def validation(self) -> Outcomes:
        """Validation's outcomes, weighted as the records are."""
        outcomes = self.model.validation_outcomes
        return replace(outcomes, weights=None) if self.is_unweighted else outcomes

    def expected(self, combiner: str) -> Score:
        """Return a combiner's line in the version's validation, or else the default's."""
        lines = self.reader.origin["scores"]
        if self.is_unweighted:
            lines = {
                line["name"]: line for line in self.report.expected if line["kind"] == "combiner"
            }
        return lines.get(combiner) or lines.get(self.report.combiner, {})

    def promised(self, sample: Sample) -> Score:
        """Average the validation scores of the versions and combiners that gave some answers."""
        promises = [None] * len(sample) if self.is_unweighted else sample.promises
        # Records of one version and combiner share one line.
        lines = {id(promise): promise for promise in promises}
        rows = Counter(zip(map(id, promises), sample.combiners, strict=True))
        chosen = [lines[key] or self.expected(combiner) for key, combiner in rows]
        return mix_scores(chosen, list(rows.values()))

    def estimated(self, sample: Sample, rows: Outcomes) -> Score:
        """Estimate some answers' scores, as those of the combiner that gave most of them."""
        own_combiners = Counter(sample.combiners[sample.is_own]).most_common(1)
        combiner = own_combiners[0][0] if own_combiners else self.report.combiner
        values = sample.values if sample.is_readable.all() else None
        estimate = self.estimator(combiner).estimate(
            sample.answers, values, weights=rows.weights, groups=rows.groups
        )
        return {"rows": len(rows)} | estimate.score
