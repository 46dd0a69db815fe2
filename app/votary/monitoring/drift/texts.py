"""Drift in the vocabulary of a column of text, which is known only by the hashes of its terms."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from votary.ensemble.encoders.terms import opening_terms
from votary.monitoring.drift.comparison import Comparison, Sample
from votary.monitoring.drift.findings import DriftFinding, share_finding
from votary.monitoring.drift.proportions import Distribution, Proportions
from votary.support.arrays import Booleans, Floats, Integers

_MAX_ROWS = 2000
_COMMON_WORDS = 200


@dataclass(frozen=True, eq=False)
class _Terms:
    """The distinct terms of each row's text, end to end."""

    hashes: Integers
    rows: Integers  # The row of each hash.
    has_text: Booleans  # (rows,)

    @classmethod
    def of(cls, sample: Sample, place: int) -> "_Terms":
        cells = sample.cells(place)
        has_text = ~np.isnan(cells)
        texts = [sample.values.texts[cell] for cell in cells[has_text].tolist()]
        by_row = [opening_terms(text) for text in texts]
        hashes = np.concatenate([np.empty(0, np.int64), *by_row])
        rows = np.repeat(np.flatnonzero(has_text), [len(terms) for terms in by_row])
        is_first = (np.diff(hashes, prepend=0) != 0) | (np.diff(rows, prepend=-1) != 0)
        return cls(hashes[is_first], rows[is_first], has_text)

    def share_of(self, is_counted: Booleans) -> Floats:
        """Return the share of each row's terms that are counted, or NaN if it has no text."""
        counted = np.bincount(self.rows, is_counted, len(self.has_text))
        sizes = np.bincount(self.rows, minlength=len(self.has_text))
        return np.where(self.has_text, counted / np.maximum(sizes, 1), np.nan)

    def count(self, words: Integers) -> Proportions:
        """Count the texts that have each of some sorted hashes."""
        found = self.hashes[_among(self.hashes, words)]
        hits = np.bincount(words.searchsorted(found), minlength=len(words))
        return Proportions(hits.astype(np.float64), int(self.has_text.sum()))

    def has(self, word: int) -> Booleans:
        """Mark the rows that have a word."""
        return np.bincount(self.rows[self.hashes == word], minlength=len(self.has_text)) > 0


def vocabulary(comparison: Comparison, place: int, name: str) -> Iterator[DriftFinding]:
    """Report texts of words that training lacked, or else a word that is more or less common."""
    comparison = replace(comparison, new=comparison.new.first(_MAX_ROWS))
    new = _Terms.of(comparison.new, place)
    training = _Terms.of(comparison.training, place)
    if not (len(new.hashes) and len(training.hashes)):
        return
    finding = _unfamiliar_texts(comparison, place, name, new, training)
    finding = finding or _common_words(comparison, name, new, training)
    if finding:
        yield finding


def _unfamiliar_texts(
    comparison: Comparison, place: int, name: str, new: _Terms, training: _Terms
) -> DriftFinding | None:
    """Compare the share of a text's terms that no other author in the training sample used."""
    known, first_uses, codes, _ = np.unique_all(training.hashes)
    authors = _authors(comparison.training, place)[training.rows]
    other_authors = np.bincount(codes, authors != authors[first_uses][codes])
    usual_shares = training.share_of(other_authors[codes] == 0)
    new_shares = new.share_of(~_among(new.hashes, known))

    distribution = Distribution(usual_shares)
    distribution.add(new_shares)
    rose = comparison.gaps(distribution, new_shares, usual_shares) > 0
    index = distribution.widest(rose & distribution.is_above)
    if index is None:
        return None
    claim = "texts are rich in words that training lacked"
    return share_finding(
        "vocabulary", name, claim, distribution.observed, distribution.usual, index
    )


def _among(hashes: Integers, known: Integers) -> Booleans:
    """Mark the hashes that are among some sorted ones. `np.isin` would sort both again."""
    return np.asarray(known.searchsorted(hashes, "right") > known.searchsorted(hashes))


def _authors(training: Sample, place: int) -> Integers:
    """Number the rows so that those of one customer, and those with one text, have one number."""
    groups = training.recurrence.widest(len(training))
    texts = np.unique_all(training.cells(place))
    return groups[texts.indices][texts.inverse_indices]


def _common_words(
    comparison: Comparison, name: str, new: _Terms, training: _Terms
) -> DriftFinding | None:
    """Compare the share of the texts that have each common word, or pair of words."""
    hashes = np.concatenate([new.hashes, training.hashes])
    words, counts = np.unique_counts(hashes[hashes % 2 == 0])
    words = np.sort(words[np.argsort(-counts, kind="stable")[:_COMMON_WORDS]])
    observed = new.count(words)
    usual = training.count(words)
    moved = np.flatnonzero(observed.gaps(usual, comparison.checks))
    distances = np.abs(observed.shares - usual.shares)
    for index in moved[np.argsort(-distances[moved])].tolist():
        new_evidence = comparison.new.evidence(observed, new.has(words[index]))
        usual_evidence = comparison.training.evidence(usual, training.has(words[index]))
        if new_evidence.gaps(usual_evidence, comparison.checks)[index]:
            claim = "texts have one common word or phrase"
            return share_finding("vocabulary", name, claim, observed, usual, index)
    return None
