"""Rows that are no records: totals, footnotes, blanks, and those that a stray quote swallows."""

import numpy as np
import polars as pl
import pytest

from tests.tables.made_up import codes, scored, trained, xlsx
from votary.errors import InputError
from votary.tables import inspect, match, read_chunks, read_table
from votary.tables.totals import ends_with_sums

HEADER = "shop,kind,sales,y\n"
ROWS = [f"s{index % 4},{'ab'[index % 2]},{10.5 + index},{index % 3}\n" for index in range(12)]
BODY = HEADER + "".join(ROWS)
DATASET = trained(BODY.encode())


def blocks(total, *, above=False):
    parts = ((ROWS[at : at + 4], total.format(48 + 4 * at)) for at in (0, 4, 8))
    return HEADER + "".join(t + "".join(r) if above else "".join(r) + t for r, t in parts)


@pytest.mark.parametrize(
    "text",
    [
        blocks("Total,a,{},1\n"),
        blocks("Subtotal,,{},\n") + "Grand Total,,192,\n",
        blocks("North Total,,{},\n") + "Grand Total,,192,\nSource: tills\n",
        blocks("s1,Total,{},1\n", above=True),
        blocks('TOTAL:,,"${}.00",\n'),
        HEADER + "Total,,192,\n" + "".join(ROWS),
        BODY + "Source:,Own survey,,\nLast updated:,,2024,\n",
        BODY + "Figures are net, before tax, and may change, see page 3\n",
        BODY + "Figures are net, before tax\nAsk us, or not, at any time, by post, or by phone\n",
        BODY + "1,Estimated,from the tills,\n,* Provisional,,\n",
        BODY + ",,,\n" + '"---"\n"A note, long."\n' * 40,
    ],
)
def test_totals_and_footnotes_are_skipped_with_a_note(text):
    table = read_table(text.encode())
    assert table.frame.equals(read_table(BODY.encode()).frame)
    assert (table.faults, "footer row" in table.notes[-1]) == ([], True)


@pytest.mark.parametrize(
    "rows",
    [
        "Total Recall,a,3.5,1\ns1,b,4,0\n",
        "total,a,3.5,1\ns1,b,4,0\ns2,a,5,1\ntotal,b,7,2\n",
        "s9,c,..,..\n",
        "s9,a,not known,\n",
        "s1,,,\n",
        "Note: odd,c,3.5,1\n",
        "*NSYNC,,3.5,1\n",
    ],
)
def test_records_that_look_like_them_are_kept(rows):
    assert len(read_table((BODY + rows).encode())) == 12 + rows.count("\n")


def test_a_file_that_was_cut_short_is_not_taken_for_a_footnote():
    with pytest.raises(InputError, match="Line 14 has 2 cells"):
        inspect(read_table((BODY + "s9,c").encode()))


def test_a_total_is_not_scored():
    result = scored((BODY + "Total,,192,\n").encode(), DATASET)
    assert len(result.values) == 13
    assert [(fault.row, fault.code) for fault in result.faults] == [(12, "total_row")]
    losses = trained(b"loss,x,y\n" + b"total,1,a\npart,2,b\n" * 3)
    assert scored(b"loss,x\npart,1\ntotal,2\n", losses).faults == []


@pytest.mark.parametrize("rows", [5, 12])
@pytest.mark.parametrize(
    ("ending", "rejected"),
    [
        (",,192,\n", [12]),
        ("All,all,192,\n,,,\n", [12]),
        ("s1,a,193,1\n", []),
        ("s1,a,192,\n", [12]),
    ],
)
def test_nor_is_one_with_no_label_wherever_the_chunks_end(ending, rejected, rows, tmp_path):
    (path := tmp_path / "rows").write_text(BODY + ending)
    first_row = 0
    faults = []
    for chunk in read_chunks(path, schema=DATASET.schema, rows=rows):
        faults += match(chunk, DATASET.schema, first_row=first_row).faults
        first_row += len(chunk)
    assert [(fault.row, fault.code) for fault in faults] == [(row, "total_row") for row in rejected]
    assert scored(path, DATASET).faults == faults
    assert len(read_table(path)) == 13 - len(rejected)


def test_a_footnote_does_not_hide_it():
    [fault] = scored((BODY + ",,192,\nSource: tills,,,\n").encode(), DATASET).faults
    assert (fault.row, fault.code) == (12, "total_row")


def test_few_records_are_taken_for_sums_and_few_sums_for_records():
    random = np.random.default_rng(0)
    sizes = np.sort(np.ceil(random.lognormal(2, 2, (100_000, 15))))  # The largest comes last.
    accidents = sizes[sizes[:, -1] == sizes[:, :-1].sum(axis=1)]
    kinds = ["a", "b"] * 7
    mistaken = [ends_with_sums(pl.DataFrame({"k": [*kinds, "a"], "x": x})) for x in accidents]
    assert (len(accidents) > 50, sum(mistaken)) == (True, 0)
    for label in None, "All":
        for terms in random.lognormal(2, 1, (20, 14)).round(2):
            assert ends_with_sums(pl.DataFrame({"k": [*kinds, label], "x": [*terms, terms.sum()]}))


@pytest.mark.parametrize("gap", [1, 7])
def test_the_lines_between_stray_quotes_are_bad_rows(gap):
    rows = [
        row.replace(",a,", ',",').replace(",b,", ',",') if at in (2, 2 + gap) else row
        for at, row in enumerate(ROWS)
    ]
    source = (HEADER + "".join(rows)).encode()
    with pytest.raises(InputError, match=f"Lines 4 to {4 + gap} look like"):
        trained(source)
    result = scored(source, DATASET)
    assert [fault.row for fault in result.faults] == list(range(2, 3 + gap))
    assert result.values.numbers[3 + gap :, 2].tolist() == [10.5 + at for at in range(3 + gap, 12)]


def test_a_cell_of_several_lines_is_one_cell():
    address = 's1,"1 High St, Ayr, UK\nor, if out, next door",3,1\n'
    table = read_table((BODY + address).encode())
    assert (len(table), table.faults, table.warnings) == (13, [], [])
    table = read_table((BODY + address + 's1,"Flat,2,left\nAyr,KA7",3,1\n').encode())
    assert (len(table), table.faults, table.warnings) == (14, [], [])
    table = read_table((BODY + address + 's1,"a,3,1\ns2,b",4,0\n').encode())
    assert [fault.row for fault in table.faults] == [13, 14]


@pytest.mark.parametrize("units", [",,kg,", "-,-,$,-", ",,%,", "-,,-,"])
def test_a_row_of_a_single_unit_is_skipped(units):
    source = (HEADER + units + "\n" + "".join(ROWS)).encode()
    assert read_table(source).frame.equals(read_table(BODY.encode()).frame)
    rows = scored(source, DATASET).rows()
    assert (len(rows.values), codes(rows.warnings)) == (12, ["skipped_rows"])


@pytest.mark.parametrize("first", [",,NA,", "?,?,?,?", "s9,,,", "s1,,kg,"])
def test_a_first_row_of_gaps_is_not(first):
    assert len(read_table((HEADER + first + "\n" + "".join(ROWS)).encode())) == 13


@pytest.mark.parametrize("short", ["Carried over, see next page;;", "Carried over, see next page"])
def test_one_short_line_does_not_change_the_separator(short):
    lines = [f"shop {n % 3};-{n},95;EUR;{n % 2}" for n in range(12)]
    table = read_table("\n".join([*lines[:8], short, *lines[8:]]).encode())
    assert table.separator == ";"
    assert [fault.statement[:10] for fault in table.faults] == ["Line 9 has"]


def test_a_list_in_each_row_does_not_either():
    assert read_table(b"id,tags\n" + b"7,a|b|c|d\n" * 12).frame.columns == ["id", "tags"]


@pytest.mark.parametrize("rows", [1, 2, 100])
@pytest.mark.parametrize(
    "content",
    [
        b"shop,kind,sales\n,,\ns1,a,11\n\n,,\n , ,\n,,\ns2,b,12\n,,\n,,\n,,\n",
        b",,\ns1,a,11\n,,\n,,\n,,\ns2,b,12\n,,\n",
        xlsx(
            s=[["shop", "kind", "sales"], [], ["s1", "a", 11], [], [], [], ["s2", "b", 12], [" "]]
        ),
    ],
    ids=["csv", "no header", "xlsx"],
)
def test_a_blank_row_above_a_filled_one_has_its_own_answer(content, rows, tmp_path):
    (path := tmp_path / "rows").write_bytes(content)
    chunks = read_chunks(path, schema=DATASET.schema, rows=rows)
    values = np.concatenate(
        [match(chunk, DATASET.schema).rows().values.numbers for chunk in chunks]
    )
    np.testing.assert_array_equal(values[:, 2], [np.nan, 11, np.nan, np.nan, np.nan, 12])
    assert set(codes(scored(content, DATASET).warnings)) <= {"assumed_order", "closing_blanks"}


@pytest.mark.parametrize(
    "text",
    [
        "Dear Ann\nThank you for the figures\nWe will read them soon\nYours\nBob\n",
        "Dear Ann,\n\nThanks, once more, for these.\nWe owe you 1,200 pounds.\n\nYours,\nBob\n",
        "Hello\nHere are the figures\n",
    ],
)
def test_a_letter_is_not_a_table(text):
    with pytest.raises(InputError, match="This is not a table"):
        trained(text.encode())


@pytest.mark.parametrize("separator", ",;")
@pytest.mark.parametrize("order", [1, -1], ids=["label first", "text first"])
@pytest.mark.parametrize(
    "text",
    [
        lambda n: f"Review {n} of the film" + ", and more; and more" * (n % 3),
        lambda n: f"Mail {n} starts here\n" + "and it goes on\nand on, as mail does\n" * 70,
        lambda n: f"Poem {n} starts here\n" + "the sun is up, the sky is blue\n" * 9 + "and ends",
    ],
    ids=["one line", "long", "verse"],
)
def test_quoted_prose_beside_a_label_is_a_table(text, order, separator):
    rows = [("y", "text"), *(("ab"[n % 2], f'"{text(n)}"') for n in range(12))]
    dataset = trained("\n".join(separator.join(row[::order]) for row in rows).encode())
    assert (len(dataset.targets), dataset.warnings) == (12, [])


@pytest.mark.parametrize("other", [3, 20])
def test_one_tick_is_no_total_of_another(other):
    rows = (f"{'Total Recall' if n == 7 else 'Up'},{int(n in (7, other))},a\n" for n in range(30))
    assert len(read_table(f"film,is_scifi,y\n{''.join(rows)}".encode())) == 30


@pytest.mark.parametrize("rows", [1, 2, 100])
def test_blank_rows_at_the_end_are_counted(rows, tmp_path):
    (path := tmp_path / "rows").write_text("shop,kind,sales\ns1,a,11\ns2,b,12\n,,\n,,\n,,\n\n")
    chunks = read_chunks(path, schema=DATASET.schema, rows=rows)
    [warning] = [warning for chunk in chunks for warning in chunk.warnings]
    assert "3 blank rows" in warning.message
    scored(path, DATASET).rows().check_strictly()


@pytest.mark.parametrize(
    "rows",
    ['u,"p,a\nv,q",b\n', '1,"p,0\n2,q,\n3,q",1\n', 'u, "p, a\n' + "v, q, b\n" * 3 + 'v, q", b\n'],
    ids=["only words", "a gap among numbers", "spaced"],
)
def test_stray_quotes_are_found_whatever_the_rows_hold(rows):
    source = "x,z,y\n" + "u,p,a\nv,q,b\n" * 3 + rows
    faults = read_table(source.encode()).faults
    assert [fault.row for fault in faults] == list(range(6, 6 + rows.count("\n")))
