"""Running independent tasks on several cores."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import TypeVar

import joblib

_Result = TypeVar("_Result")


@dataclass(frozen=True)
class Workers:
    jobs: int | None = None  # Local cores; None for all.
    dask: str | None = None  # A scheduler's address.

    def run(self, tasks: Iterable[Callable[[], _Result]]) -> Iterator[_Result]:
        """Yield the tasks' results in order."""
        parallel = joblib.Parallel(n_jobs=self.jobs or -1, return_as="generator", batch_size=1)
        yield from parallel(joblib.delayed(task)() for task in tasks)
