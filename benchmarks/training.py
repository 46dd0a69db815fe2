"""The time and memory that `votary train` takes, beside a default random forest.

    python benchmarks/training.py FILE --target COL [--members LIST] [--forest]
    python benchmarks/training.py --rows 1000000 [--columns 20] [--forest]

Without a file, a table of two classes is generated. Each side is a fresh process on all cores,
timed from its start to its exit. Memory is the peak, sampled over the whole process tree, of the
summed resident sizes, and of the summed proportional sizes, which count a shared page once.
Linux only.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
import polars as pl
import psutil

SAMPLE_SECONDS = 0.25
HEADINGS = ("seconds", "resident GB", "proportional GB")


def write_table(path: Path, rows: int, columns: int) -> None:
    """Normal columns of falling importance, with an interaction, a curve and noise."""
    random = np.random.default_rng(0)
    values = random.standard_normal((rows, columns))
    signal = values @ (1 / np.arange(1, columns + 1))
    signal += values[:, 0] * values[:, -1] + np.sin(3 * values[:, columns // 2])
    labels = np.where(signal + random.logistic(0, 0.5, rows) > 0, "yes", "no")
    table = pl.DataFrame(values, schema=[f"x{index}" for index in range(columns)])
    table.with_columns(y=labels).write_csv(path, float_precision=5)


def gigabytes(root: psutil.Process) -> np.ndarray:
    """The resident and the proportional size of a process and its descendants."""
    total = np.zeros(2)
    with suppress(psutil.Error):  # A process may end at any moment.
        for process in (root, *root.children(recursive=True)):
            memory = process.memory_full_info()
            total += memory.rss, memory.pss
    return total / 1e9


def measure(command: Sequence[str | Path]) -> np.ndarray:
    """A command's figures, in the order of HEADINGS."""
    started, peaks = time.perf_counter(), np.zeros(2)
    with subprocess.Popen(command, stdout=sys.stderr) as process:
        root = psutil.Process(process.pid)
        while process.poll() is None:
            peaks = np.maximum(peaks, gigabytes(root))
            time.sleep(SAMPLE_SECONDS)
    if process.returncode:
        raise SystemExit(f"{command[0]} failed with status {process.returncode}.")
    return np.array([time.perf_counter() - started, *peaks])


def show(name: str, cells: Iterable[object], style: str = ".2f") -> None:
    print(f"{name:8}" + "".join(f"{cell:>18{style}}" for cell in cells), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("file", type=Path, nargs="?")
    parser.add_argument("--target", default="y")
    parser.add_argument("--members", default="default")
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--columns", type=int, default=20)
    parser.add_argument("--forest", action="store_true", help="also fit the forest, once")
    options = parser.parse_args()

    with tempfile.TemporaryDirectory() as folder:
        file = options.file or Path(folder, "generated.csv")
        if options.file is None:
            write_table(file, options.rows, options.columns)
        models, program = Path(folder, "models"), Path(sys.executable).with_name("votary")
        flags = ["--target", options.target, "--members", options.members, "--models", models]
        ours = measure([program, "train", file, *flags])
        stored = sum(path.stat().st_size for path in models.rglob("*") if path.is_file())
        print(f"The stored model takes {stored / 1e6:.1f} MB.")
        show("", HEADINGS, style="")
        show("votary", ours)
        if options.forest:
            script = Path(__file__).parent / "peers" / "forest_fit.py"
            theirs = measure([sys.executable, script, file, options.target])
            show("forest", theirs)
            show("ratio", ours / theirs)


if __name__ == "__main__":
    main()
