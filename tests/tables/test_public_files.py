"""Public files, read as their indexes say they should be."""

import csv

import pytest
from numpy.testing import assert_array_equal

import votary
from votary.tables import inspect, learn, match, read_table

pytestmark = pytest.mark.slow


def index(folder):
    with (folder / "INDEX.tsv").open(encoding="utf-8") as file:
        entries = list(csv.DictReader(file, delimiter="\t"))
    assert entries
    return entries


def check_messy_file(path, entry):
    table = read_table(path)
    reading = inspect(table)
    names = [column.name for column in reading.columns]

    def named(field):
        return [
            names[int(name[1:])] if name[0] == "#" else name for name in field.split("|") if name
        ]

    allowed = {
        **dict.fromkeys(named(entry["expected_numeric"]), ("numeric", "constant")),
        **dict.fromkeys(named(entry["expected_categorical"]), ("categorical", "constant")),
        **dict.fromkeys(named(entry["id_date_or_text"]), ("identifier", "date", "text")),
    }
    gaps = [pair.split("=") for pair in entry["expected_missing"].split("|") if pair]
    missing = {named(name)[0]: int(count) for name, count in gaps}
    assert reading.rows == int(entry["expected_rows"])
    assert set(names) == set(allowed)
    for column in reading.columns:
        assert column.type in allowed[column.name]
        assert (column.type == "constant") == (table.frame[column.name].n_unique() == 1)
        assert column.missing == missing.get(column.name, 0)

    dataset = learn(table, *named(entry["target"]))
    assert len(dataset.kept) == reading.rows
    rows = match(read_table(path, schema=dataset.schema), dataset.schema).rows()
    assert_array_equal(rows.values.numbers, dataset.values.numbers)
    assert {warning.code for warning in rows.warnings} <= {"assumed_encoding", "closing_blanks"}


def test_messy_files(shared, subtests):
    for entry in index(shared / "messy"):
        with subtests.test(entry["file"]):
            check_messy_file(shared / "messy" / entry["file"], entry)


def test_clean_tables_keep_every_column_that_varies(shared, subtests):
    paths = [*(shared / "tables").glob("*.csv"), *(shared / "impurity").glob("*.csv")]
    assert paths
    for path in sorted(paths):
        with subtests.test(path.name):
            table = read_table(path)
            dataset = learn(table, table.frame.columns[-1])
            constant = tuple(column.name for column in table.frame if column.n_unique() == 1)
            assert dataset.schema.left_out == constant
            assert len(dataset.kept) == len(path.read_text().splitlines()) - 1


def test_messy_files_train(shared, subtests):
    for entry in index(shared / "messy"):
        with subtests.test(entry["file"]):
            path, target = shared / "messy" / entry["file"], entry["target"]
            if target.startswith("#"):
                target = f"column_{int(target[1:]) + 1}"
            model = votary.train(path, target=target, members="tree", jobs=1)
            assert len(model.predict(path).predictions) == int(entry["expected_rows"])
