"""A later table is held to training's order of day and month, and to its zones."""

from datetime import UTC, datetime

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.tables.made_up import as_csv, codes, scored, trained, trained_on, values_of
from votary.api.protocols.dataframes import _as_date
from votary.errors import InputError

DAY_FIRST = trained(as_csv(x=["13/01/1970", "05/02/1970"], y=[0, 1]))


def test_a_table_in_the_other_order_is_refused():
    source = as_csv(x=["01/05/1970", "01/19/1970", "02/03/1970"])
    with pytest.raises(InputError, match=r"'01/19/1970' shows.*month first") as refusal:
        scored(source, DAY_FIRST)
    assert refusal.value.cause.remedy.option == "day_first"
    assert values_of("x", DAY_FIRST, scored(source, DAY_FIRST, day_first=False)) == [4, 18, 33]


@pytest.mark.parametrize("others", [["14/01/1970", "15/01/1970", "02/03/1970"], ["1970-01-05"] * 3])
def test_one_slip_spoils_only_its_row(others):
    assert [fault.row for fault in scored(as_csv(x=["01/19/1970", *others]), DAY_FIRST).faults] == [
        0
    ]


@pytest.mark.parametrize("trained_zone", ["", "+09:00", "Z"])
@pytest.mark.parametrize("zone", ["", "-03:30", " UTC"])
def test_a_time_whose_zone_comes_or_goes_is_refused(trained_zone, zone):
    dataset = trained(as_csv(x=[f"2024-05-01T0{h}:00:00{trained_zone}" for h in (1, 2)], y=[0, 1]))
    refused = bool(zone) != bool(trained_zone)
    cell, moment = f"2024-05-02 12:00{zone}", datetime(2024, 5, 2, tzinfo=UTC if zone else None)
    for table in as_csv(x=[cell] * 40), pl.DataFrame({"x": [moment] * 40}):
        result = scored(table, dataset)
        assert ["zone" in fault.message for fault in result.faults] == [True] * 40 * refused
        assert result.warnings == []
    assert dataset.schema.read_rows([dataset.schema.example()]).warnings == []


@pytest.mark.parametrize("zone", ["", "+09:00"])
def test_milliseconds_are_on_the_clock_of_training(zone):
    schema = trained(as_csv(x=[f"2024-05-01T0{h}:30{zone}" for h in (1, 2)], y=[0, 1])).schema
    cell = _as_date(20_000 * 86_400_000, schema.columns[0])
    assert schema.read_rows([[cell]]).values.numbers.tolist() == [[20_000]]


def test_a_day_may_be_its_midnight_in_utc():
    days = trained(as_csv(x=["1970-01-01", "1970-01-09"], y=[0, 1])).schema
    rows = days.read_rows([["1970-01-03T00:00:00Z"]])
    assert (rows.values.numbers[0, 0], codes(rows.warnings)) == (2, ["other_zone"])
    for cell in "1970-01-03T00:00:00+09:00", "1970-01-02T15:00:00Z":
        with pytest.raises(InputError, match="its day is in doubt"):
            days.read_rows([[cell]])


@pytest.mark.parametrize(
    ("zone", "refused"),
    [("UTC", [0]), ("+00:00", [0]), ("+05:30", [0, 2]), ("-03:30", [0, 2]), ("-05:00", [0, 2])],
)
def test_a_local_time_in_parquet_is_not_taken_for_another_day(zone, refused, tmp_path):
    days = trained(as_csv(x=["1970-01-01", "1970-01-09"], y=[0, 1]))
    seconds = [2 * 86_400 - 19_800, None, 2 * 86_400]
    pq.write_table(pa.table({"x": pa.array(seconds, pa.timestamp("s", zone))}), tmp_path / "x")
    assert [fault.row for fault in scored(tmp_path / "x", days).faults] == refused
    zoned = trained_on(["1970-01-01T01:00Z", "1970-01-09T02:00Z"])
    pq.write_table(
        pa.table({"x": pa.array([43_200], pa.timestamp("s", zone)), "z": [0]}), tmp_path / "x"
    )
    assert values_of("x", zoned, scored(tmp_path / "x", zoned).rows()) == [0.5]


def test_training_stops_if_only_some_times_have_a_zone():
    with pytest.raises(InputError, match="Only 1 of its 2 times have a zone"):
        trained_on(["2024-05-01T01:00Z", "2024-05-01T02:00"])
    dataset = trained_on(["2024-05-01T01:00Z", "2024-05-02"])
    assert codes(dataset.warnings) == ["other_zone"]
    assert dataset.schema.read_rows([["2024-05-01T01:00Z", 0], ["2024-05-01", 0]]).warnings == []


def test_a_spreadsheets_serial_is_named():
    [fault] = scored(as_csv(x=[44991]), DAY_FIRST).faults
    assert "spreadsheet's count of days" in fault.message


@pytest.mark.parametrize(
    ("name", "warned"),
    [("OrderDate", True), ("created_at", True), ("salary", False), ("updates", False)],
)
def test_serials_stay_numbers_and_training_says_so_if_they_are_named_like_dates(name, warned):
    dataset = trained(as_csv(**{name: [44924, 44587, 44924]}, y=[0, 1, 0]))
    assert values_of(name, dataset) == [44924, 44587, 44924]
    assert codes(dataset.warnings) == ["date_serials"] * warned
