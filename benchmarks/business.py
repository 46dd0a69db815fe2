"""Compare Votary's default model with AutoGluon on mid-size business tables.

    python benchmarks/business.py TABLES [--only NAME ...] [--quality fast|best]
                                  [--autogluon ENV/bin/python] [--store DIR]

The folder's INDEX.tsv gives each `file`, `target` and `task`. AutoGluon's figures come from
peers/autogluon_business.json, or for the quality best from peers/autogluon_best.json, which
--autogluon measures anew and rewrites. Each side has one core.
"""

import argparse
import json
import statistics
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from accuracy import Split, outputs_of, run_autogluon, score
from sklearn.model_selection import train_test_split
from threadpoolctl import threadpool_limits

import votary

TRAINING_ROWS = 6000
PEERS = Path(__file__).parent / "peers"
USUAL_PEER = PEERS / "autogluon_business.json", ("--seconds=120", "--network")
BEST_PEER = PEERS / "autogluon_best.json", ("--seconds=600", "--best")
# Settings may be chosen on these tables, and on no others.
TUNED_ON = {
    *("employee_salaries", "videogame_sales", "sms_spam", "bank_marketing"),
    *("lending_club", "king_county", "flight_delays", "car_claims"),
}


def splits(folder: Path) -> Iterator[Split]:
    for entry in pd.read_csv(folder / "INDEX.tsv", sep="\t").itertuples():
        table = pd.read_csv(folder / entry.file, keep_default_na=False, na_values=[""])
        table[entry.target] = table.pop(entry.target)
        train, test = train_test_split(
            table,
            train_size=min(TRAINING_ROWS, len(table) * 3 // 4),
            random_state=0,
            stratify=table[entry.target] if entry.task == "classification" else None,
        )
        yield Split(Path(entry.file).stem, entry.task, 0, train, test.reset_index(drop=True))


def loss(split: Split, outputs: pd.DataFrame) -> float:
    return score(split, outputs)["rmse" if split.task == "regression" else "log_loss"]


def measure_votary(split: Split, quality: str, store: Path | None) -> dict[str, float]:
    started = time.process_time()
    model = votary.train(split.train, split.target, task=split.task, quality=quality, jobs=1)
    with tempfile.TemporaryDirectory() as folder:
        model.save("model", folder)
        seconds = time.process_time() - started
        size = sum(path.stat().st_size for path in Path(folder).rglob("*") if path.is_file())
        if store is not None:
            model.save(split.table, store, promote=True)
        model = votary.load("model", folder)
    row_seconds = []
    with threadpool_limits(1):
        for row in json.loads(split.test_rows.head(500).to_json(orient="records")):
            started = time.perf_counter()
            model.predict(row)
            row_seconds.append(time.perf_counter() - started)
    return {
        "loss": loss(split, outputs_of(model, split)),
        "core_s": seconds,
        "MB": size / 1e6,
        "row_ms": 1000 * statistics.median(row_seconds),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", type=Path)
    parser.add_argument("--only", nargs="+", metavar="NAME")
    parser.add_argument("--autogluon", type=Path, help="the Python of AutoGluon's environment")
    parser.add_argument("--quality", default="standard")
    parser.add_argument("--store", type=Path, help="keep the models here")
    options = parser.parse_args()

    peer_file, peer_flags = BEST_PEER if options.quality == "best" else USUAL_PEER
    peer = json.loads(peer_file.read_text())
    results = {}
    for split in splits(options.tables):
        if options.only and split.table not in options.only:
            continue
        if options.autogluon:
            outputs, timing = run_autogluon(options.autogluon, split, *peer_flags)
            peer[split.table] = {"loss": loss(split, outputs), **timing}
            peer_file.write_text(json.dumps(peer, indent=1) + "\n")
        ours = measure_votary(split, options.quality, options.store)
        theirs = peer.get(split.table, {"loss": np.nan, "row_ms": np.nan})
        results[split.table] = ours | {
            "loss_ratio": ours["loss"] / theirs["loss"],
            "row_times_faster": theirs["row_ms"] / ours["row_ms"],
        }
        print(split.table, {k: round(v, 4) for k, v in results[split.table].items()}, flush=True)

    table = pd.DataFrame(results).T
    tuned = table.index.isin(TUNED_ON)
    for title, part in ("Tuned on", table[tuned]), ("Held out", table[~tuned]), ("All", table):
        if len(part):
            ratio = np.exp(np.log(part["loss_ratio"]).mean())
            print(f"\n## {title}: loss ratio {ratio:.3f}, {part['MB'].mean():.1f} MB on average")
            print(part.round(4).to_string() if title != "All" else "")


if __name__ == "__main__":
    main()
