"""Telling from its scores that a version knows some rows, where their hashes cannot tell.

Rounding, or another visit of the same person, hides a row from the hashes. And the rows that an
imported member was fitted on were never hashed at all, so its lead counts only where rows that are
surely new to it bear that lead out.
"""

import math
from dataclasses import dataclass, replace

from votary.evaluation.evidence import Gain, tries_of_repeated_looks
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


@dataclass(frozen=True)
class ImportedLead:
    """An imported version's lead on some rows, and on those that are surely new to it.

    Those are its validation rows, and the records of cases that arose after it was imported.
    """

    on_all: Gain
    in_validation: Gain | None  # None if the rival cannot read those rows, or knows them.
    on_new_records: Gain | None = None
    new_size: float = 0.0  # How many independent rows the new records are worth.

    def is_shown_in_validation(self, tolerated: float) -> bool:
        """Say whether the validation rows show a lead by themselves, to within a tolerated loss."""
        gain = self.in_validation
        return gain is not None and gain.value > 0 and gain.surely_exceeds(-tolerated)

    def is_shown_by_records(self) -> bool:
        """Say whether new records show the lead, and the validation rows do not belie it.

        They would if old cases that were never recorded had been sent as new ones.
        """
        on_new = self.on_new_records
        if on_new is None:
            return False
        are_all_new = on_new == self.on_all
        tries = tries_of_repeated_looks(self.new_size)
        if not (are_all_new or on_new.surely_exceeds(tries=tries)):
            return False
        stated = self.in_validation
        if stated is None:
            return True
        noise = math.hypot(on_new.standard_error, stated.standard_error)
        return stated.value > 0 and on_new.value - stated.value <= noise

    def doubt(self, who: str) -> str:
        """Word the finding that the lead is not borne out, and what to do."""
        finding = "Its own validation rows do not bear its lead out"
        if self.in_validation is None:
            finding = (
                "Its own validation rows cannot settle that, since they are too few, or the other "
                "version has seen them or cannot read them"
            )
        return (
            f"{who} is imported, so it may have been fitted on some of these rows. {finding}. "
            "Import it again with more validation rows that neither version has seen, and that "
            "have the columns of both."
        )


def not_new_reason(who: str) -> str:
    """Word the finding that too few of a reweighting's rows are surely new to a member."""
    return (
        f"{who} is imported, so it may have been fitted on some of these rows. Reweight on the "
        "recorded outcomes, once there are enough of cases that arose after its import."
    )


def too_good_reason(who: str) -> str:
    """Word the finding that a version or a member seems to know the rows, and what to do."""
    return (
        f"{who} does far better on these rows than in its own validation, so it may have been "
        "fitted on them, on near copies or on the same people. Judge it only on rows that are new "
        "to it."
    )
