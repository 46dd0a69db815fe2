"""Race an imported LightGBM model against the quickest ways to run it, in process and over HTTP.

    python benchmarks/booster.py

Needs Linux, two cores, wrk, gcc, and the packages onnxruntime, onnxmltools and tl2cgen. The model
has 500 trees of 31 leaves over 24 columns. Every contender's answers are checked against
LightGBM's before it is timed, and no call repeats the rows of the one before.
"""

import argparse
import os
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import lightgbm
import numpy as np
import onnxmltools
import pandas as pd
import servers
import tl2cgen
import treelite
from onnxmltools.convert.common.data_types import FloatTensorType
from peers.onnx_asgi import open_session
from serving import VARIED_ROWS, take_turns
from sklearn.datasets import make_classification
from threadpoolctl import threadpool_limits

import votary

COLUMNS = [f"x{number}" for number in range(24)]
TRAINING_ROWS, VALIDATION_ROWS = 20_000, 2000
ROUNDS = 15

Predict = Callable[[np.ndarray], np.ndarray]


def fit() -> tuple[lightgbm.Booster, pd.DataFrame, np.ndarray]:
    """Return the model, labelled rows to validate it, and other rows that it has not seen."""
    count = TRAINING_ROWS + VALIDATION_ROWS
    rows, labels = make_classification(
        count + VARIED_ROWS, len(COLUMNS), n_informative=16, flip_y=0.1, random_state=0
    )
    rows = rows.astype(np.float32).astype(float)  # So that ONNX Runtime sees the same numbers.
    table = pd.DataFrame(rows, columns=COLUMNS).assign(label=labels)
    training, validation = table[:TRAINING_ROWS], table[TRAINING_ROWS:count]
    settings = {"objective": "binary", "num_leaves": 31, "verbose": -1, "num_threads": 1}
    booster = lightgbm.train(settings, lightgbm.Dataset(training[COLUMNS], training["label"]), 500)
    return booster, validation, rows[count:]


def export_for_peers(booster: lightgbm.Booster, folder: Path) -> None:
    inputs = [("rows", FloatTensorType([None, len(COLUMNS)]))]
    exported = onnxmltools.convert_lightgbm(booster, initial_types=inputs, zipmap=False)
    (folder / "booster.onnx").write_bytes(exported.SerializeToString())
    trees = treelite.frontend.from_lightgbm(booster)
    settings = {"quantize": 1, "parallel_comp": 8}
    tl2cgen.export_lib(trees, "gcc", folder / "booster.so", params=settings)


def runtimes(booster: lightgbm.Booster, folder: Path) -> dict[str, tuple[Predict, type]]:
    """Each one's call, which ends in the second class's probability, and the type that it takes."""
    model, library = votary.load("booster", folder / "models"), folder / "booster.so"
    compiled, session = tl2cgen.Predictor(library, nthread=1), open_session(folder / "booster.onnx")
    return {
        "Votary": (lambda rows: model.predict(rows).probabilities, np.float64),
        "Its trees alone": (model._stored.ensemble.pipelines["booster"].member.predict, np.float64),
        "LightGBM": (lambda rows: booster.predict(rows, num_threads=1), np.float64),
        "ONNX Runtime": (
            lambda rows: session.run(["probabilities"], {"rows": rows})[0],
            np.float32,
        ),
        "TL2cgen": (lambda rows: compiled.predict(tl2cgen.DMatrix(rows)), np.float64),
    }


def microseconds_a_row(predict: Predict, rows: np.ndarray, size: int) -> float:
    batches = [rows[start : start + size] for start in range(0, len(rows) - size + 1, size)]
    started = time.perf_counter()
    for batch in batches:
        predict(batch)
    return 1e6 * (time.perf_counter() - started) / (len(batches) * size)


def in_process(booster: lightgbm.Booster, rows: np.ndarray, folder: Path) -> None:
    contenders, results = runtimes(booster, folder), {}
    for predict, dtype in contenders.values():
        answers = predict(rows.astype(dtype)).reshape(len(rows), -1)[:, -1]
        np.testing.assert_allclose(answers, booster.predict(rows), rtol=0, atol=1e-5)
    for size in (1, 32, 1000):
        rounds = [
            [
                microseconds_a_row(call, rows.astype(kind), size)
                for call, kind in contenders.values()
            ]
            for _ in range(ROUNDS)
        ]
        ours, _, *theirs = medians = list(map(statistics.median, zip(*rounds, strict=True)))
        results[size] = [*medians, min(theirs) / ours]
    print("## In process: µs a row, by rows in a call\n")
    print(pd.DataFrame(results, [*contenders, "times the best peer"]).round(2), flush=True)


def over_http(booster: lightgbm.Booster, rows: np.ndarray, folder: Path, seconds: int) -> None:
    second = booster.predict(rows[:1000])
    expected = np.column_stack([1 - second, second])
    ours = servers.votary(folder / "models", "")
    onnx, bare = servers.bare_onnx(folder / "booster.onnx", COLUMNS), servers.bare_uvicorn()
    shapes = {
        "arrays": rows.tolist(),
        "objects": pd.DataFrame(rows, None, COLUMNS).to_dict("records"),
    }
    for shape, sent in shapes.items():
        results = take_turns([ours, onnx, bare], sent, expected, folder, seconds)
        for peer in (onnx, bare):
            results[f"Votary / {peer.name}"] = results[ours.name] / results[peer.name]
        print(f"\n## Over HTTP, rows as {shape}\n")
        print(results.round(3).to_string(), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=4, help="of each load")
    seconds = parser.parse_args().seconds
    with tempfile.TemporaryDirectory() as name, threadpool_limits(1):
        folder = Path(name)
        booster, validation, rows = fit()
        model = votary.from_fitted({"booster": booster}, validation, "label")
        model.save("booster", folder / "models")
        export_for_peers(booster, folder)
        os.sched_setaffinity(0, {servers.CLIENT_CORE})  # wrk inherits it.
        in_process(booster, rows, folder)
        over_http(booster, rows, folder, seconds)


if __name__ == "__main__":
    main()
