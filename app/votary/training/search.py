"""The quality 'best': fitting further members until they, or the time, run out."""

import time
from collections.abc import Collection, Iterator
from dataclasses import dataclass

from votary.options import TrainOptions
from votary.support.parallel import Executor
from votary.support.stopping import StopRequest
from votary.training.fitting import Fitting, Progress
from votary.training.roster import portfolio
from votary.training.roster.constrained import constrainable
from votary.training.roster.selection import select_further_members
from votary.training.roster.specs import MemberSpec, TableShape

_MAX_OPINIONS = 60_000_000  # Members x rows x outputs, which are all in memory at once.
_OPINION_ROWS = 60_000  # At most, counting the validation rows' shuffled copies.
_CHOOSING_SECONDS = 4e-6  # To shortlist and score, for one member, row and output.


@dataclass(frozen=True)
class Search:
    """The members to try after the roster's. Any quality but 'best' has none."""

    specs: dict[str, MemberSpec]

    @classmethod
    def plan(cls, options: TrainOptions, shape: TableShape, taken: Collection[str]) -> "Search":
        """Choose the members, but none whose name is taken."""
        if options.quality != "best":
            return cls({})
        size = portfolio.USUAL_SIZE if options.time_limit is None else portfolio.LARGEST_SIZE
        opinions = min(3 * shape.rows, _OPINION_ROWS) * max(shape.classes, 1)
        size = min(size, _MAX_OPINIONS // opinions)
        specs = select_further_members(
            options.members, shape, size, seed=options.seed, scale=options.scale
        )
        if shape.constrained:
            specs = constrainable(specs, by_name=())
        return cls({name: spec for name, spec in specs.items() if name not in taken})

    def run(
        self,
        fitting: Fitting,
        executor: Executor,
        progress: Progress,
        deadline: float,
        stop: StopRequest,
    ) -> None:
        """Add members to those that are fitted. Each is whole or absent, whenever the work ends."""
        if not self.specs:
            return
        job = fitting.job
        seconds_a_member = _CHOOSING_SECONDS * len(job.held_out) * job.schema.target.outputs
        started = time.time()

        def report(fits_done: int, fits_in_all: int) -> None:
            # The more members there are, the longer it will take to choose among them.
            end = deadline - seconds_a_member * len(fitting.fitted)
            if time.time() >= end:
                stop.end_optional_work()
            stop.check()
            share_of_time = (time.time() - started) / (end - started)
            progress(max(fits_done, round(share_of_time * fits_in_all)), fits_in_all)

        with stop.optional():
            fitting.run(self.specs, executor, report, deadline)

    def notes(self, stop: StopRequest) -> Iterator[str]:
        """Say so if the search was stopped."""
        if self.specs and stop.is_made:
            yield "The search for better members was stopped on request."
