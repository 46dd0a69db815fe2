"""Write the test data of the newest records format. Never run this for a released format.

python -m tests.compatibility.make_records
"""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

from tests.database_fixtures import recording
from tests.samples import customers, houses
from votary.records import Database, erase_ids
from votary.records.migrations import MIGRATIONS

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


def main():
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
    main()
