"""Export each table's default model, and run it on unseen rows with only ONNX Runtime and NumPy.

    python -m venv /tmp/runtime && /tmp/runtime/bin/pip install onnxruntime
    python benchmarks/export.py ../shared/data/tables ../shared/data/business \\
        --python /tmp/runtime/bin/python --rows 2500 --store /tmp/export-models

A quarter of each table is held out. A model in the store is reused if it has the table's name.
Times are medians of CPU time for one row, from the cells to the answer.
"""

import argparse
import json
import subprocess
import tempfile
import time
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import votary
from votary.onnx_export.check import TOLERANCE, expected_outputs, row_differences
from votary.schema import Column, DateColumn, NumericColumn, TextColumn, Values

RUNNER = Path(__file__).parent / "peers" / "onnx_rows.py"
TIMED_ROWS = 200


def tables(folders: list[Path]) -> Iterator[tuple[Path, str, str]]:
    """Yield each table's path, target and task."""
    for folder in folders:
        for entry in pd.read_csv(folder / "INDEX.tsv", sep="\t").to_dict("records"):
            yield (
                folder / entry.get("file", f"{entry.get('name')}.csv"),
                entry["target"],
                entry["task"],
            )


def clean_cells(column: Column, place: int, values: Values, raw: pd.Series) -> list[Any]:
    """Return a column as a caller must send it. Unseen categories stay as they were written."""
    numbers = values.numbers[:, place].tolist()
    if isinstance(column, NumericColumn):
        return numbers
    if isinstance(column, DateColumn):
        return ["" if np.isnan(number) else column.show(number) for number in numbers]
    return [
        column.show(number) if number >= 0 else values.texts.get(number, str(cell))
        for number, cell in zip(numbers, raw.fillna(""), strict=True)
    ]


def own_seconds(model: votary.Model, columns: list[list[Any]]) -> float:
    seconds = []
    for cells in list(zip(*columns, strict=True))[:TIMED_ROWS]:
        row = [None if cell != cell else cell for cell in cells]
        started = time.process_time()
        model.predict([row])
        seconds.append(time.process_time() - started)
    return float(np.median(seconds))


def measure(model: votary.Model, test: pd.DataFrame, python: str, work: Path) -> dict[str, Any]:
    ensemble = model._stored.ensemble
    values = model._read(test, strict=False).values
    columns = [
        clean_cells(column, place, values, test[column.name])
        for place, column in enumerate(ensemble.schema.columns)
    ]
    file, cells, answers = work / "model.onnx", work / "cells.json", work / "answers.npz"
    cells.write_text(json.dumps(columns))
    started = time.process_time()
    exported = model.export(file)
    export_seconds = time.process_time() - started
    subprocess.run([python, "-I", RUNNER, file, cells, answers], check=True)
    found = dict(np.load(answers))
    differences = row_differences(found, expected_outputs(ensemble, ensemble.graph(), values))
    runtime = float(np.median(found["seconds"]))
    own = own_seconds(model, columns)
    return {
        "rows": len(test),
        "members": len(exported["members"]),
        "difference": differences.max(),
        "wrong": np.count_nonzero(~(differences <= TOLERANCE)),
        "MB": exported["bytes"] / 1e6,
        "export s": export_seconds,
        "ONNX us": runtime * 1e6,
        "Votary us": own * 1e6,
        "ratio": runtime / own,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("folders", type=Path, nargs="+", help="Each has an INDEX.tsv.")
    parser.add_argument("--python", required=True, help="One with only onnxruntime and numpy.")
    parser.add_argument("--rows", type=int, help="The most rows to train on.")
    parser.add_argument("--store", type=Path, help="Where models are kept, and reused from.")
    parser.add_argument("--only", nargs="+", metavar="TABLE")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")

    results = {}
    with tempfile.TemporaryDirectory() as work:
        store = arguments.store or Path(work)
        for path, target, task in tables(arguments.folders):
            name = path.stem
            if arguments.only and name not in arguments.only:
                continue
            table = pd.read_csv(path, keep_default_na=False, na_values=[""])
            table = table.sample(frac=1, random_state=0).reset_index(drop=True)
            held_out = len(table) // 4
            if not (store / name).exists():
                training = table[held_out:][: arguments.rows]
                votary.train(training, target, task=task, jobs=1).save(name, store)
            model = votary.load(name, store)
            if any(isinstance(one, TextColumn) for one in model._stored.ensemble.schema.columns):
                print(f"{name}: has free text", flush=True)
                continue
            results[name] = measure(model, table[:held_out], arguments.python, Path(work))
            figures = ", ".join(f"{key} {value:.3g}" for key, value in results[name].items())
            print(f"{name}: {figures}", flush=True)
    summary = pd.DataFrame(results).T.agg(["min", "median", "max", "sum"])
    print(f"\n{len(results)} tables\n{summary.to_string(float_format='{:.3g}'.format)}")


if __name__ == "__main__":
    main()
