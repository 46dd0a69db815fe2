"""Telling from its scores that a version knows some rows, where their hashes cannot tell.

Rounding, or another visit of the same person, hides a row from the hashes. And the rows that an
imported member was fitted on were never hashed at all.
"""

import math
from dataclasses import dataclass, replace

from votary.evaluation.evidence import Gain
from votary.evaluation.formatting import Score

_TOO_GOOD = 0.6  # A loss under this share of validation's is not to be believed of any version.


@dataclass(frozen=True)
class Retest:
    """A score in validation, and that of the same answerer on other rows."""

    stated: Score
    tested: Score

    def fall(self, loss: str) -> Gain:
        """Estimate by what share a loss is lower than in validation, or 0 if that is not known."""
        stated = self.stated.get(loss)
        tested = self.tested.get(loss)
        if not stated or tested is None:
            return Gain(0.0, 0.0)
        ratio = tested / stated
        error = math.hypot(ratio * self.stated[f"{loss}_se"], self.tested[f"{loss}_se"])
        return Gain(1 - ratio, error / stated)

    def is_too_good(self, other: "Retest", loss: str, *, is_imported: bool) -> bool:
        """Say whether a loss has fallen further than easier rows explain, as `other` shows them.

        An imported member may know any share of the rows, so any sure excess counts against it.
        So does a likely one, if that may be its whole lead.
        """
        fall = self.fall(loss)
        others_fall = other.fall(loss)
        if is_imported:
            excess = replace(fall, value=fall.value - max(others_fall.value, 0.0))
            if excess.value <= excess.standard_error:
                return False
            most = excess.value + excess.margin()
            may_be_its_whole_lead = self.tested[loss] >= (1 - most) * other.tested[loss]
            return may_be_its_whole_lead or excess.surely_exceeds()
        explained = others_fall.value if others_fall.surely_exceeds() else 0.0
        return fall.surely_exceeds() and 1 - fall.value < _TOO_GOOD * (1 - explained)


def is_borne_out(lead: Gain, in_validation: Gain) -> bool:
    """Say whether an import's lead is like the one on its validation rows, which it cannot know.

    Both are paired with the same rival, so this sees a far smaller share of known rows than a
    `Retest` does.
    """
    if in_validation.surely_exceeds():
        return True
    noise = math.hypot(lead.standard_error, in_validation.standard_error)
    return in_validation.value > 0 and lead.value - in_validation.value <= noise


def not_borne_out_reason(who: str) -> str:
    """Word the finding that an import leads only on rows that it may have been fitted on."""
    return (
        f"{who} is imported, and shows no such lead on its own validation rows, so it may have "
        "been fitted on some of these. Import it again with more, or newer, validation rows."
    )


def too_good_reason(who: str) -> str:
    """Word the finding that a version or a member seems to know the rows, and what to do."""
    return (
        f"{who} does far better on these rows than in its own validation, so it may have been "
        "fitted on them, on near copies or on the same people. Judge it only on rows that are new "
        "to it."
    )
