"""The steps of `against_release.py` that run under each tree's own code, by its documented API.

python either_tree.py train CACHE STORES TABLE CHURN
python either_tree.py compile CACHE STORES
python either_tree.py one-row CACHE STORES
"""

import json
import statistics
import sys
import time
from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd

import votary

ROUNDS = 7


def train(cache, stores, table, churn):
    booster = lightgbm.Booster(model_file=cache / "booster.txt")
    validation = pd.read_parquet(cache / "validation.parquet")
    votary.from_fitted({"booster": booster}, validation, "label").save("model", stores / "booster")
    for name, path in (("ensemble", table), ("churn", churn)):
        target = "churn" if name == "churn" else pd.read_csv(path).columns[-1]
        votary.train(path, target, jobs=1).save("model", stores / name)


def compile_kernels(cache, stores):
    """Load each model, so that no timed server has to compile."""
    for store in stores.iterdir():
        votary.load("model", store)


def one_row(cache, stores):
    """Print each runtime's microseconds for one row, as JSON."""
    import tl2cgen
    from onnx_asgi import open_session

    booster = lightgbm.Booster(model_file=cache / "booster.txt")
    model = votary.load("model", stores / "booster")
    session = open_session(cache / "booster.onnx")
    compiled = tl2cgen.Predictor(cache / "booster.so", nthread=1)
    doubles = np.load(cache / "rows.npy")
    singles = doubles.astype(np.float32)
    runtimes = {
        "Votary": (lambda row: model.predict(row).probabilities, doubles),
        "LightGBM": (lambda row: booster.predict(row, num_threads=1), doubles),
        "ONNX Runtime": (lambda row: session.run(["probabilities"], {"rows": row})[0], singles),
        "TL2cgen": (lambda row: compiled.predict(tl2cgen.DMatrix(row)), doubles),
    }
    for predict, rows in runtimes.values():
        answers = predict(rows).reshape(len(rows), -1)[:, -1]
        np.testing.assert_allclose(answers, booster.predict(doubles), rtol=0, atol=1e-5)

    times = {name: [] for name in runtimes}
    for _ in range(ROUNDS):
        for name, (predict, rows) in runtimes.items():
            alone = list(rows[:, None])
            started = time.perf_counter()
            for row in alone:
                predict(row)
            times[name].append(1e6 * (time.perf_counter() - started) / len(alone))
    print(json.dumps({name: statistics.median(rounds) for name, rounds in times.items()}))


if __name__ == "__main__":
    step = {"train": train, "compile": compile_kernels, "one-row": one_row}[sys.argv[1]]
    step(*map(Path, sys.argv[2:]))
