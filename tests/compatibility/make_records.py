"""Write the test data of the newest formats of records and spools.

Never keep what this writes for a released format.

python -m tests.compatibility.make_records
"""

import json
import shutil
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path
from unittest.mock import patch

from tests.database_fixtures import recording
from tests.samples import customers, houses
from votary.records import Database, erase_ids
from votary.records.migrations import MIGRATIONS
from votary.records.spool.lines import FORMAT
from votary.service import recorder

HERE = Path(__file__).parent
TABLES = {"classic": customers(60, seed=11), "regression": houses(60, seed=11)}
OPTIONS = {"classic": "threshold=0.3", "regression": "combiner=mean"}


def fill(http, model, table):
    """Record a large request, an id with two outcomes, reasons, and outcomes that come first."""
    rows = table[:, :-1].to_dicts()
    targets = table[:, -1].to_list()

    def post(path, **body):
        separator = "&" if "?" in path else "?"
        http.post(f"{path}{separator}model={model}", json=body).raise_for_status()

    post("/feedback", ids=["early", "mistyped"], targets=targets[:2])
    post("/predict", instances=rows, ids=list(range(len(rows))))
    post("/feedback", ids=[7, 8], targets=targets[7:9])
    post(f"/predict?{OPTIONS[model]}", instances=rows[:3], ids=[7, "early", "erased"])
    post("/feedback", ids=[7, 7], targets=targets[1::-1])
    post("/explain", instances=rows[:1], ids=["é-8"])


def make_spool():
    """Keep what a server had in its spool when it answered some requests."""
    with (
        tempfile.TemporaryDirectory() as scratch,
        patch.object(recorder, "FLUSH_SECONDS", 1000),
        recording(HERE / "format-1", f"{scratch}/records.db", model=None) as http,
    ):
        for model, table in TABLES.items():
            rows = table[:, :-1].to_dicts()
            one = {"instances": rows[:1], "ids": ["é-8"]}
            http.post(f"/explain?model={model}&{OPTIONS[model]}", json=one).raise_for_status()
            arrays = {"instances": table[:2, :-1].rows(), "ids": [7, 8]}
            http.post(f"/predict?model={model}", json=arrays).raise_for_status()
        [file] = Path(scratch).glob("records.db-spool/*")
        shutil.copyfile(file, HERE / f"spool.{FORMAT}.jsonl")
        paths = [f"/models/{model}/predictions/{id}" for model in TABLES for id in ("é-8", 7, 8)]
        stored = {path: http.get(path).raise_for_status().json() for path in paths}
    text = json.dumps(stored, indent=1, ensure_ascii=False)
    (HERE / f"spool.{FORMAT}.json").write_text(text + "\n")


def make_database():
    database = HERE / f"records-{len(MIGRATIONS) + 1}.db"
    database.unlink(missing_ok=True)
    stored = {}
    with recording(HERE / "format-1", str(database), model=None) as http:
        for model, table in TABLES.items():
            fill(http, model, table)
            with closing(Database(str(database))) as opened:
                erase_ids(opened, model, ["erased"])
            report = http.get(f"/models/{model}/monitor").json()
            paths = (f"/models/{model}/predictions/{id}" for id in (7, 8, 9, "early", "é-8"))
            stored[model] = {key: report[key] for key in ("rows", "labelled", "unmatched")}
            stored[model]["records"] = [http.get(path).json() for path in paths]
    with closing(sqlite3.connect(database)) as connection:
        connection.execute("VACUUM")
    text = json.dumps(stored, indent=1, ensure_ascii=False)
    database.with_suffix(".json").write_text(text + "\n")


if __name__ == "__main__":
    make_database()
    make_spool()
