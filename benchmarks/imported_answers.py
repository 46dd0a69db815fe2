"""Count how many generated models give their own answers once imported, and how many are refused.

    python -m benchmarks.imported_answers [--cases 250] [--first-seed 0]

The cases are those of tests/training/importing/generated.py. The exit status is 1 if any is wrong.
"""

import argparse
import sys
import tempfile
from pathlib import Path

from threadpoolctl import threadpool_limits

from tests.training.importing.generated import run_case
from tests.training.importing.light import in_this_process


def outcome_of(seed: int) -> tuple[str, str]:
    """Return what became of one case, and what was said of it."""
    with tempfile.TemporaryDirectory() as folder:
        try:
            return run_case(seed, Path(folder))
        except Exception as error:  # Whatever is neither the same answers nor a refusal is wrong.
            return "wrong", f"{error!r:.300} {getattr(error, '__notes__', '')}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=250)
    parser.add_argument("--first-seed", type=int, default=0)
    arguments = parser.parse_args()
    counts = dict.fromkeys(("compiled", "as it is", "refused", "wrong"), 0)
    with in_this_process(), threadpool_limits(1):
        for seed in range(arguments.first_seed, arguments.first_seed + arguments.cases):
            outcome, remark = outcome_of(seed)
            counts[outcome] += 1
            print(seed, outcome, " ".join(remark.split()), flush=True)
    print(counts)
    sys.exit(counts["wrong"] > 0)


if __name__ == "__main__":
    main()
