"""Which recorded outcomes are fit to learn from or decide by. This module imports SQLAlchemy."""

from dataclasses import dataclass

from votary.errors import InputError, counted
from votary.monitoring.assessment.earlier import fit_earlier_rows
from votary.monitoring.assessment.settled import find_settled, read_arrivals
from votary.monitoring.pairing import FIT_EARLIER, MOST_MISTIMED, RETIME, mistimed_reason
from votary.records import History
from votary.store import StoredModel
from votary.support.times import show_date

_SOONER = "Some kinds of outcome come sooner than others"


@dataclass(frozen=True)
class TrainingWindow:
    """The labelled records that a model can be trained on."""

    history: History
    waiting: int = 0  # The younger labelled records, which are left out.

    @property
    def note(self) -> str:
        """Why those records are left out."""
        return (
            f"{_SOONER}, so the {counted(self.waiting, 'outcome')} of the records from "
            f"{show_date(self.history.until)} on must wait for the rest."
        )


def check_pairing(history: History, model: StoredModel) -> None:
    """Refuse a window whose outcomes seem to have gone to the wrong predictions."""
    mistimed = history.share_mistimed(history.count_labelled())
    if mistimed > MOST_MISTIMED:
        raise InputError(f"{mistimed_reason(mistimed)}. {RETIME}")
    if fit_earlier_rows(history, model):
        raise InputError(FIT_EARLIER)


def training_window(history: History, model: StoredModel) -> TrainingWindow:
    """Leave out the records that are too young for every kind of outcome to have come.

    Their outcomes so far would teach a model that the quickest kind is commoner than it is.
    """
    check_pairing(history, model)
    arrivals = read_arrivals(history, model)
    newest = history.newest_labelled(1)
    if not (arrivals and newest and arrivals.depend_on_outcome()):
        return TrainingWindow(history)

    settled = find_settled(history, arrivals)
    start = history.since if settled is None else settled.until
    young = history.made_between(start, newest[0].time + 1)
    waiting = young.count_labelled()
    if waiting == young.count_made():
        return TrainingWindow(history)
    if settled is None or not settled.count_labelled():
        raise InputError(
            f"{_SOONER}, and no record is old enough for all kinds to have come. A model that "
            "learned from those so far would be wrong. Export all the records, or wait."
        )
    return TrainingWindow(settled, waiting)
