"""Running independent tasks on several cores."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

import joblib

_Result = TypeVar("_Result")


def run_tasks(tasks: Iterable[Callable[[], _Result]], jobs: int | None) -> Iterator[_Result]:
    """Yield the tasks' results in order. `jobs` defaults to every core."""
    parallel = joblib.Parallel(n_jobs=jobs or -1, return_as="generator", batch_size=1)
    yield from parallel(joblib.delayed(task)() for task in tasks)
