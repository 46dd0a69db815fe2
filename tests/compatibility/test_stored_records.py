"""Real databases and spools of every format still give their records. Never regenerate them."""

import json
import shutil
from pathlib import Path

import pytest

from tests.database_fixtures import recording
from votary.records.migrations import MIGRATIONS
from votary.records.spool.lines import FORMAT

HERE = Path(__file__).parent


@pytest.mark.parametrize("number", range(1, len(MIGRATIONS) + 2))
def test_a_stored_database_gives_its_records_and_takes_more(number, tmp_path):
    stored = json.loads((HERE / f"records-{number}.json").read_text())
    database = str(shutil.copy(HERE / f"records-{number}.db", tmp_path))
    with recording(HERE / "format-1", database, model=None) as http:
        for model, expected in stored.items():
            for record in expected["records"]:
                assert http.get(f"/models/{model}/predictions/{record['id']}").json() == record
            http.post(f"/predict?model={model}", json={"instances": [record["row"]]})
            report = http.get(f"/models/{model}/monitor").json()
            assert report["rows"] == expected["rows"] + 1
            assert report["scored"] == report["served"]["rows"] == expected["labelled"]
            assert report["unmatched"] == expected.get("unmatched", 1)


@pytest.mark.parametrize("number", range(1, FORMAT + 1))
def test_a_stored_spool_is_written(number, sqlite):
    folder = Path(f"{sqlite}-spool")
    folder.mkdir()
    shutil.copy(HERE / f"spool.{number}.jsonl", folder)
    with recording(HERE / "format-1", sqlite, model=None) as http:
        for path, record in json.loads((HERE / f"spool.{number}.json").read_text()).items():
            assert http.get(path).json() == record
