"""What "beyond noise" means, and when there is too little evidence to say.

Every comparison of scores in Votary is a `Gain`, so they all keep to these two rules.
"""

import math
from dataclasses import dataclass, replace

import numpy as np
import scipy

from votary.errors import counted
from votary.evaluation.measures import Estimate
from votary.evaluation.outcomes import Outcomes

# With fewer rows, or groups, a standard error is itself mostly noise.
MIN_ROWS = 30
# A score of classes rests on the rows of the rarer class. With a handful, it is luck.
MIN_RARER_ROWS = 10

# How often noise alone may pass for a gain: the chance of two standard errors, about 2.3 %.
_FALSE_GAINS = math.erfc(math.sqrt(2)) / 2
_ROUNDING = 1e-9  # Scores that differ by less than this share of their size are equal.
_LEAST_FREEDOM = 4  # With two or three periods, Student's factor would swamp any score.
_FALSE_SWINGS = 0.1  # How often steady periods may be taken to differ.
# How often noise may ever pass for a gain or a loss, however often one looks as the rows come in.
_FALSE_VERDICTS = 0.05
_TIGHTEST_SIZE = 1000  # The number of rows at which repeated looks cost the least.


@dataclass(frozen=True)
class Gain:
    """By how much one score is better than another, and how sure that is."""

    value: float
    standard_error: float
    degrees_of_freedom: float = math.inf
    shortfall: str | None = None  # Why the evidence is too thin to decide anything, if it is.

    def __neg__(self) -> "Gain":
        return replace(self, value=-self.value)

    def margin(self, tries: float = 1) -> float:
        """Return how far noise may carry the gain: two standard errors, or more on few rows.

        The best of several tries looks better than it is, so each try gets a share of the chance
        of a mistake. Four tries need 2.5 standard errors, and seventeen need 3.
        """
        errors = -scipy.special.stdtrit(self.degrees_of_freedom, _FALSE_GAINS / tries)
        return float(errors * self.standard_error)

    def surely_exceeds(self, bar: float = 0.0, *, tries: float = 1) -> bool:
        """Say whether the gain is above a bar beyond noise, on enough evidence."""
        return self.shortfall is None and self.value - self.margin(tries) > bar


def tries_of_repeated_looks(size: float) -> float:
    """Return the `tries` for a gain that is judged again and again, and now has so many rows.

    The margin is then that of a confidence sequence (Waudby-Smith et al., arXiv 2103.06476), which
    holds at all sizes at once: 3.0 to 3.5 standard errors from 200 rows to 50,000.
    """
    log_level = -2 * math.log(_FALSE_VERDICTS)
    information = max(size, 1) * (log_level + math.log(1 + log_level)) / _TIGHTEST_SIZE
    squared_errors = (1 + 1 / information) * (math.log(1 + information) + log_level)
    return _FALSE_GAINS / float(scipy.special.ndtr(-math.sqrt(squared_errors)))


def paired_gain(higher: Estimate, lower: Estimate | float, outcomes: Outcomes) -> Gain:
    """Estimate by how much one score exceeds another on the same rows, or exceeds a constant."""
    if not isinstance(lower, Estimate):
        lower = Estimate(lower, np.zeros(len(outcomes)))
    difference = higher - lower
    if math.isclose(higher.value, lower.value, rel_tol=_ROUNDING):
        difference = replace(difference, value=0.0)
    return Gain(
        value=float(difference.value),
        standard_error=difference.standard_error(outcomes.groups),
        degrees_of_freedom=_degrees_of_freedom(difference, outcomes),
        shortfall=shortfall(outcomes),
    )


def standard_error(estimate: Estimate, outcomes: Outcomes) -> float:
    """Return how far a score may be from that of new rows, which come from a new period.

    If the periods' scores differ by more than their rows explain, the next period's will too. That
    spread is added, as DerSimonian and Laird (1986) estimate it.
    """
    error = estimate.standard_error(outcomes.groups)
    if outcomes.periods is None or error == 0:
        return error
    periods = np.unique_inverse(outcomes.periods).inverse_indices
    sizes = np.bincount(periods, outcomes.weights)
    shares = sizes / sizes.sum()
    freedom = len(shares) - 1
    swing = np.sum(np.bincount(periods, estimate.influences) ** 2 / shares) / error**2
    if not freedom or swing <= scipy.special.chdtri(freedom, _FALSE_SWINGS):
        return error
    overlap = np.sum(shares**2)
    spread = error**2 * (swing - freedom) / (1 - overlap)
    # A few periods show the spread only roughly, and two standard errors must still cover it.
    doubt = scipy.special.stdtrit(max(freedom, _LEAST_FREEDOM), _FALSE_GAINS) ** 2 / 4
    return math.sqrt(error**2 + doubt * spread * (1 + overlap))


def shortfall(outcomes: Outcomes) -> str | None:
    """Say why some rows are too few to judge by, or return None if they are enough."""
    size = outcomes.effective_size()
    if round(size) < MIN_ROWS:
        return f"there {_amount(outcomes, '')}, and a verdict needs {MIN_ROWS}"
    if not outcomes.are_classes:
        return None
    commonest = np.bincount(outcomes.targets).argmax()
    rarer = outcomes[outcomes.targets != commonest]
    if round(rarer.effective_size()) < MIN_RARER_ROWS:
        amount = _amount(rarer, " outside the commonest class")
        return f"there {amount}, and a verdict needs {MIN_RARER_ROWS}"
    return None


def _amount(outcomes: Outcomes, which: str) -> str:
    """Word a count of rows, and what they are worth if groups or weights lower that."""
    verb = "is" if len(outcomes) == 1 else "are"
    amount = f"{verb} {counted(len(outcomes), 'row')}{which}"
    worth = round(outcomes.effective_size())
    if worth == len(outcomes):
        return amount
    cause = "weights" if outcomes.groups is None else "groups"
    return f"{amount}, which by their {cause} count as {worth:,}"


def _degrees_of_freedom(estimate: Estimate, outcomes: Outcomes) -> float:
    """Return Satterthwaite's degrees of freedom for an estimate's standard error.

    They are few when a few rows or groups make up most of the variance: heavy rows, those of a
    rare class, or the only ones that two versions disagree on.
    """
    variances = outcomes.by_group(estimate.influences) ** 2
    if not variances.any():
        return math.inf
    shares = variances / variances.sum()
    contributors = 1 / np.sum(shares**2)
    # Of n normal errors, n / 3 contribute by this count.
    units = outcomes.effective_size()
    return max(min(3 * contributors, units) - 1, 1.0)
