"""Python's garbage collector, tuned for the processes that are Votary's own."""

import atexit
import gc

# Imports and requests in flight make many objects, and hardly any garbage. Python 3.11 has 700.
_OBJECTS_BETWEEN_COLLECTIONS = 10_000


def collect_less_often() -> None:
    """Collect garbage at longer intervals, and not at the exit, which frees everything anyway."""
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)
