"""Whatever the route and the format, each row gets its own answer, in order."""

import csv
import io
import json
from datetime import date

import polars as pl
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import votary
from votary.api import blocks

NOTES = ["mail broken", 'paya, "fine"', "printo\nbroken", "note", "hours,opened,team,note"]
CELLS = {
    "tickets": {
        "hours": st.floats(0, 40).map(lambda hours: round(hours, 1)),
        "opened": st.dates(date(2023, 1, 1), date(2024, 12, 1)).map(str),
        "team": st.sampled_from(["desk", "field", "cloud", "Total", "team"]),
        "note": st.sampled_from(NOTES),
    },
    "plans": {
        "plan": st.sampled_from(["basic", "plus", "premium"]),
        "region": st.sampled_from(["north", "south"]),
    },
    "area": {"area": st.integers(0, 200)},
}


@st.composite
def tables(draw):
    """A model's name and rows for it, with many gaps."""
    name = draw(st.sampled_from(list(CELLS)))
    cells = CELLS[name]
    row = st.fixed_dictionaries({key: st.none() | one for key, one in cells.items()})
    rows = draw(st.lists(row | st.just(dict.fromkeys(cells)), min_size=1, max_size=6))
    return name, [{key: row[key] for key in cells} for row in rows]


def arrays(rows):
    return [list(row.values()) for row in rows]


def columns(rows):
    return {key: [row[key] for row in rows] for key in rows[0]}


def as_json(build):
    return "application/json", lambda rows: json.dumps(build(rows))


def as_lines(build):
    return "application/jsonlines", lambda rows: "".join(f"{json.dumps(r)}\n" for r in build(rows))


def as_csv(header=True, gap="", **dialect):
    def write(rows):
        lines = [[gap if cell is None else cell for cell in row] for row in arrays(rows)]
        csv.writer(text := io.StringIO(), **dialect).writerows([list(rows[0])] * header + lines)
        return text.getvalue()

    return "text/csv", write


def as_parquet(rows):
    pl.DataFrame(rows).write_parquet(file := io.BytesIO())
    return file.getvalue()


def as_pandas_writes(rows):
    """Dates are milliseconds."""

    def convert(key, cell):
        is_date = key == "opened" and cell
        return (date.fromisoformat(cell) - date(1970, 1, 1)).days * 86_400_000 if is_date else cell

    return [{key: convert(key, cell) for key, cell in row.items()} for row in rows]


def as_r_writes(rows):
    """A gap has no key, except in a column that would otherwise be absent from every record."""
    empty = {key: None for key, cells in columns(rows).items() if set(cells) == {None}}
    return [{key: cell for key, cell in row.items() if cell is not None} | empty for row in rows]


def tensor(name, data, *shape):
    return {"name": name, "datatype": "BYTES", "shape": shape, "data": data}


PARQUET = "application/vnd.apache.parquet", as_parquet
NATIVE = {
    "objects": as_json(lambda rows: {"instances": rows}),
    "arrays": as_json(lambda rows: {"instances": arrays(rows)}),
    "JSON Lines": as_lines(list),
    "Parquet": PARQUET,
    "CSV file": as_csv(),
}
INVOCATIONS = {
    "records": as_json(lambda rows: {"dataframe_records": as_pandas_writes(rows)}),
    "records from R": as_json(lambda rows: {"dataframe_records": as_r_writes(rows)}),
    "split": as_json(
        lambda rows: {
            "dataframe_split": {"columns": list(rows[0]), "data": arrays(as_pandas_writes(rows))}
        }
    ),
    "arrays": as_json(lambda rows: {"instances": arrays(as_pandas_writes(rows))}),
    "columns": as_json(lambda rows: {"inputs": columns(as_pandas_writes(rows))}),
    "CSV": as_csv(),
    "CSV without a header": as_csv(header=False, lineterminator="\n"),
    "CSV from NumPy": as_csv(header=False, gap="nan"),
    "TSV": as_csv(delimiter="\t"),
    "JSON Lines": as_lines(as_r_writes),
    "JSON Lines of features": as_lines(lambda rows: [{"features": row} for row in arrays(rows)]),
    "Parquet": PARQUET,
}
TENSORS = {
    "one tensor": as_json(
        lambda rows: {"inputs": [tensor("x", arrays(rows), len(rows), len(rows[0]))]}
    ),
    "a tensor a column": as_json(
        lambda rows: {"inputs": [tensor(*entry, len(rows)) for entry in columns(rows).items()]}
    ),
}
ROUTES = {
    "/predict?model={}": NATIVE,
    "/explain?model={}": NATIVE,
    "/invocations?model={}": INVOCATIONS,
    "/v2/models/{}/infer": TENSORS,
}


def predictions(response):
    assert response.status_code == 200, response.text
    answer = response.json()
    return answer["outputs"][0]["data"] if "outputs" in answer else answer["predictions"]


@pytest.fixture(scope="module")
def loaded(odd_models):
    return {name: votary.load(name, odd_models) for name in CELLS}


@pytest.mark.parametrize(("route", "form"), [(r, form) for r in ROUTES for form in ROUTES[r]])
@settings(max_examples=25)
@given(table=tables())
def test_each_row_gets_its_own_answer(odd_client, loaded, route, form, table):
    (name, rows), (media_type, write) = table, ROUTES[route][form]
    if form == "CSV file":  # The blank rows around a saved table are not part of it.
        rows = [row for row in rows if set(row.values()) != {None}]
        assume(rows)
    response = odd_client.post(
        route.format(name), content=write(rows), headers={"Content-Type": media_type}
    )
    expected = [loaded[name].predict([row]).predictions[0] for row in rows]
    assert predictions(response) == pytest.approx(expected)


@pytest.mark.parametrize("route", [route for route in ROUTES if "explain" not in route])
def test_rows_keep_their_order_and_numbers_across_blocks(odd_client, loaded, monkeypatch, route):
    monkeypatch.setattr(blocks, "BLOCK_CELLS", 700)
    rows = [{"area": row % 200 + 0.25} for row in range(3000)]
    expected = loaded["area"].predict(rows).predictions.tolist()
    url = f"{route.format('area')}{'&' if '?' in route else '?'}strict=true"
    for media_type, write in ROUTES[route].values():
        if media_type == "application/json":
            assert predictions(odd_client.post(url, content=write(rows))) == pytest.approx(expected)
            for cell in ("bad", 1e9):  # A fault, and a warning.
                content = write([*rows[:2500], {"area": cell}, *rows[2500:]])
                assert "Row 2500, column 'area'" in odd_client.post(url, content=content).text


@settings(max_examples=200)
@given(st.lists(st.sampled_from(["basic,", "plan,", ",", "north\n", "region\n", *'\n\r;"\0 '])))
def test_any_csv_gets_an_answer_a_line_or_a_refusal(odd_client, pieces):
    text, headers = "".join(pieces), {"Content-Type": "text/csv", "Accept": "text/csv"}
    response = odd_client.post("/invocations?model=plans", content=text, headers=headers)
    assert response.status_code in (200, 400, 422)
    if response.is_success:
        first, *others = text.rstrip("\r\n").splitlines()
        assert len(response.text.splitlines()) == len(others) + (first.strip() != "plan,region")


def test_a_mostly_blank_first_row_is_no_title(client):
    text = "23,basic,,\n3,plus,50,north\n4,plus,51,north\n5,plus,52,south\n"
    answer = client.post("/predict?model=churn", content=text, headers={"Content-Type": "text/csv"})
    assert len(predictions(answer)) == 4


@pytest.mark.parametrize("route", ["/predict?model=churn", "/invocations?model=churn"])
def test_a_row_of_totals_with_no_label_gets_no_answer(client, route):
    table = "months,plan,spend,region\n" + "3,basic,20.5,north\n" * 12 + "36,,246,\n"
    answer = client.post(route, content=table, headers={"content-type": "text/csv"})
    assert (answer.status_code, "Row 12: Its numbers are the totals" in answer.text) == (422, True)
