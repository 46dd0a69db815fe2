"""Tables as survey tools and statistical offices lay them out."""

import pytest

from tests.tables.made_up import codes, scored, trained, values_of, xlsx
from votary.tables import read_table

RECORDS = [[f"05US{n:03}", 20 + n, ("Basic", "Pro")[n % 2], "ab"[n // 6]] for n in range(12)]
NAMES = ["geo", "Q1", "Q2", "y"]
QUESTIONS = ["Geography", "How old are you?", "Which plan?", "Would you recommend us?"]
IMPORT_IDS = [f"{{ImportId:QID{n}}}" for n in range(4)]


def lines(*rows, separator=","):
    return "".join(separator.join(map(str, row)) + "\n" for row in rows).encode()


@pytest.mark.parametrize("write", [lines, lambda *rows: xlsx(s=rows)], ids=["csv", "xlsx"])
@pytest.mark.parametrize("labels", [[QUESTIONS], [QUESTIONS, IMPORT_IDS]])
def test_labels_under_the_header_are_skipped(labels, write):
    source = write(NAMES, *labels, *RECORDS)
    dataset = trained(source)
    assert dataset.schema.target.classes == ("a", "b")
    assert values_of("Q1", dataset) == list(range(20, 32))
    assert "of labels under the header: 'Geography'" in dataset.reading.notes[1]
    rows = scored(source, dataset).rows()
    assert (len(rows.values), codes(rows.warnings)) == (12, ["skipped_rows"])


@pytest.mark.parametrize(
    "first",
    [
        ["new", "refused", "Pro", "a"],
        ["new", 17, "Gold", "c"],
        ["new", "NaN", "Gold", "c"],
        ["new", "<18", "Gold", "c"],
        ["05US999", "refused", "", ""],
    ],
)
def test_an_odd_first_record_is_kept(first):
    assert len(read_table(lines(NAMES, first, *RECORDS))) == 13


@pytest.mark.parametrize("periods", [["January 2023", "February 2023"], ["2021 ", "2022 "]])
def test_periods_name_the_columns_between_a_group_row_and_numbered_notes(periods):
    items = [[f"Item {letter}", 90.5 + n, 80.5 - n] for n, letter in enumerate("ABCDEF")]
    notes = [[n, f"Note {n} says how the figures were gathered."] for n in range(1, 10)]
    top = [["Prices"], [], ["Geography", "Somewhere", "", ""], ["Product", *periods, "Kind"]]
    table = read_table(lines(*top, *([*item, "food"] for item in items), [], ["Notes:"], *notes))
    assert table.frame.columns == ["Product", *map(str.strip, periods), "Kind"]
    assert (len(table), table.faults) == (6, [])
