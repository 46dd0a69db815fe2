"""Bad rows, bad files and interrupted runs lose nothing."""

import errno
import gzip
import json
import os
from pathlib import Path

import polars as pl
import pytest
import xlsxwriter

from tests.samples import customers
from votary.batch import scoring, writing

HEADER = "id,months,plan,spend,region\n"


def write(path, rows=20, **lines):
    """Sound rows, apart from those given as `at_3="..."`."""
    body = (lines.get(f"at_{row}", f"{row:03},12,plus,60,north") for row in range(rows))
    Path(path).write_text(HEADER + "\n".join(body) + "\n")


def read(path):
    return pl.read_csv(path, infer_schema=False)


def files(folder="."):
    return sorted(path.name for path in Path(folder).iterdir())


def test_bad_rows_are_set_aside_with_their_cells_and_reasons(predict, small_chunks):
    write("in.csv", at_2="002,soon,plus,=1+1,north", at_15="015,12")
    result = predict("in.csv", "-o", "out.csv", "--json")

    assert result.status == 1
    assert read("out.csv")["id"].to_list() == [f"{n:03}" for n in range(20) if n not in (2, 15)]
    first, second = read("out.rejects.csv").rows()
    assert first[:-1] == ("2", "002", "soon", "plus", "'=1+1", "north")
    assert "Column 'months': 'soon' is not a number" in first[-1]
    assert "Column 'spend'" in first[-1]
    assert second[:3] == ("15", "015", "12")
    assert "Line 17 has 2 cells" in second[-1]
    summary = json.loads(result.out)
    assert (summary["scored"], summary["rejected"]) == (18, 2)
    assert summary["files"][0]["rejects"] == "out.rejects.csv"


def test_without_an_output_file_the_reasons_go_to_standard_error(predict):
    write("in.csv", rows=3, at_1="001,soon,plus,60,north")
    result = predict("in.csv")
    assert (result.status, len(result.out.splitlines()), files()) == (1, 3, ["in.csv"])
    assert "Row 1, column 'months': 'soon' is not a number" in result.err


@pytest.mark.parametrize("output", ["out.csv", "out.parquet"])
def test_a_file_of_only_bad_rows_fails(predict, output):
    write("in.csv", rows=1, at_0="000,soon,plus,60,north")
    assert predict("in.csv", "-o", output).status == 1
    written = read(output) if output.endswith("csv") else pl.read_parquet(output)
    assert written.shape == (0, 4)


def test_mended_rejects_can_be_scored_and_rejected_again(predict):
    write("in.csv", at_2="002,soon,plus,60,north", at_3="003,late,plus,60,north")
    predict("in.csv", "-o", "out.csv")
    Path("mended.csv").write_text(Path("out.rejects.csv").read_text().replace("soon", "3", 1))
    predict("mended.csv", "-o", "again.csv")
    assert read("again.csv")["id"].to_list() == ["002"]
    assert read("again.rejects.csv").select("_row", "row", "id").rows() == [("1", "3", "003")]


@pytest.mark.parametrize("line", ["002,12,60,north", "002,12,plus,60,5,north"])
def test_a_broken_line_is_rejected_again_until_it_is_mended(predict, line):
    write("in.csv", at_2=line)
    predict("in.csv", "-o", "out.csv")
    assert predict("out.rejects.csv", "-o", "again.csv").status == 1
    assert read("again.rejects.csv")["region"].str.count_matches("<mend>").to_list() == [1]
    cells = {"plan": pl.lit("plus"), "spend": 60, "region": pl.lit("north")}
    read("out.rejects.csv").with_columns(**cells).write_csv("mended.csv")
    assert predict("mended.csv", "-o", "again.csv").status == 0


def test_a_broken_json_line_and_a_list_are_rejected_again(predict):
    row = {"months": 12, "plan": "plus", "spend": 60, "region": "north"}
    lines = [json.dumps(row), '{"months": 1', json.dumps(row | {"spend": [1, 2]})]
    Path("in.jsonl").write_text("\n".join(lines))
    predict("in.jsonl", "-o", "out.csv")
    summary = json.loads(predict("out.rejects.csv", "-o", "again.csv", "--json").out)
    assert (summary["scored"], summary["rejected"]) == (0, 2)


def test_a_clean_run_removes_stale_rejects_and_keeps_permissions(predict):
    write("in.csv", at_2="002,soon,plus,60,north")
    predict("in.csv", "-o", "out.csv")
    Path("out.csv").chmod(0o600)
    write("in.csv")
    assert predict("in.csv", "-o", "out.csv").status == 0
    assert files() == ["in.csv", "out.csv"]
    assert Path("out.csv").stat().st_mode & 0o777 == 0o600


def test_strict_sets_aside_every_row_that_would_warn(predict, small_chunks):
    doubtful = {f"at_{row}": f"{row:03},12,gold{row},60,north" for row in range(1, 13)}
    write("in.csv", **doubtful, at_13="013,12,plus,1e9,north", at_14="014,12,n/a,,")
    lenient = predict("in.csv", "-o", "out.csv")
    assert lenient.status == 0
    assert "'gold1' was not seen in training" in lenient.err

    assert predict("in.csv", "-o", "out.csv", "--strict").status == 1
    rejects = pl.read_csv("out.rejects.csv")
    assert rejects["row"].to_list() == list(range(1, 14))
    assert "'gold12' was not seen" in rejects["reasons"][-2]
    assert "far outside the training range" in rejects["reasons"][-1]


def test_advice_names_flags_in_the_terminal_the_json_and_the_rejects(predict):
    Path("in").mkdir()
    write("in/comma.csv", at_2='002,12,plus,"777,777",north')
    with xlsxwriter.Workbook("in/months.xlsx") as workbook:
        pl.DataFrame({"author": ["Ann"], "year": [2024]}).write_excel(workbook, "Notes")
        customers(5).write_excel(workbook, "May")
        customers(5).write_excel(workbook, "June")
    result = predict("in", "-o", "out", "--json")

    comma, months = json.loads(result.out)["files"]
    for text in (result.err, comma["faults"][0]["message"], read("out/comma.rejects.csv")[0, -1]):
        assert "Or give --decimal" in text
    for text in (result.err, months["error"]):
        assert "--sheet May or --sheet June" in text


def test_strict_refuses_a_file_with_an_unknown_column(predict):
    customers(5).with_columns(colour=1).write_csv("in.csv")
    result = predict("in.csv", "-o", "out.csv", "--strict")
    assert (result.status, files()) == (2, ["in.csv"])
    assert "'colour'" in result.err
    assert predict("in.csv", "--strict", "--keep", "colour").status == 0


@pytest.mark.parametrize("output", ["a.rejects.csv", "link.csv", "hard.csv", "a.csv", "."])
def test_the_input_is_never_overwritten(predict, output):
    write("a.rejects.csv")
    Path("link.csv").symlink_to("a.rejects.csv")
    Path("hard.csv").hardlink_to("a.rejects.csv")
    before = Path("a.rejects.csv").read_text()
    result = predict("a.rejects.csv", "-o", output)
    assert result.status == 2
    assert "is an input" in result.err
    assert Path("a.rejects.csv").read_text() == before


def test_a_dash_is_standard_output_and_a_slash_makes_a_folder(predict):
    write("in.csv")
    assert predict("in.csv", "-o", "new/").status == 0
    assert predict("in.csv", "-o", "-").out == Path("new/in.csv").read_text()
    assert predict("in.csv", "-o", "~nobody's.csv").status == 0
    assert files() == ["in.csv", "new", "~nobody's.csv"]


@pytest.mark.parametrize("arguments", [["a" * 300], ["in.csv", "-o", "a" * 300]])
def test_a_path_that_the_system_refuses_gets_one_message(predict, arguments):
    result = predict(*arguments)
    assert (result.status, result.err) == (2, f"Error: File name too long: '{'a' * 300}'.\n")


def test_a_crash_does_not_exit_as_if_the_output_were_written(predict, monkeypatch):
    monkeypatch.setattr(scoring.FileResult, "count", lambda *_: 1 / 0)
    write("in.csv")
    result = predict("in.csv", "-o", "out.csv")
    assert (result.status, files()) == (3, ["in.csv"])
    assert "ZeroDivisionError" in result.err


def test_a_named_pipe_is_not_replaced(predict):
    write("in.csv")
    os.mkfifo("pipe")
    assert "is not a regular file" in predict("in.csv", "-o", "pipe").err
    assert Path("pipe").is_fifo()


def test_a_damaged_input_leaves_the_last_output(predict):
    Path("in.gz").write_bytes(gzip.compress(customers(500).write_csv().encode())[:-40])
    Path("out.csv").write_text("yesterday")
    result = predict("in.gz", "-o", "out.csv")
    assert (result.status, Path("out.csv").read_text()) == (2, "yesterday")
    assert "cut short" in result.err


def test_a_full_disk_midway_leaves_the_last_output(predict, small_chunks, monkeypatch):
    write_chunk = writing.CsvStream.write

    def fill_up(stream, frame):
        if "014" in frame["id"]:
            raise OSError(errno.ENOSPC, "No space left on device")
        write_chunk(stream, frame)

    monkeypatch.setattr(writing.CsvStream, "write", fill_up)
    write("in.csv")
    Path("out.csv").write_text("yesterday")
    result = predict("in.csv", "-o", "out.csv")
    assert result.status == 2
    assert "Cannot write 'out.csv': No space left on device." in result.err
    assert (files(), Path("out.csv").read_text()) == (["in.csv", "out.csv"], "yesterday")


@pytest.mark.parametrize("sound_chunks", [0, 2])
def test_a_failing_read_names_the_input(predict, small_chunks, monkeypatch, sound_chunks):
    read_chunks = scoring.read_chunks

    def fail(*arguments, **options):
        yield from list(read_chunks(*arguments, **options))[:sound_chunks]
        raise OSError(errno.EIO, "Input/output error")

    monkeypatch.setattr(scoring, "read_chunks", fail)
    write("in.csv")
    result = predict("in.csv", "-o", "out.csv")
    assert (result.status, files()) == (2, ["in.csv"])
    assert "Cannot read 'in.csv': Input/output error." in result.err


def test_a_folder_is_scored_file_by_file_past_a_broken_one(predict):
    Path("in").mkdir()
    write("in/a.csv")
    Path("in/b.csv").write_text("months,plan\n1,plus\n")
    customers(5).write_parquet("in/c.parquet")
    customers(6).write_ndjson("in/d.jsonl")
    Path("in/_SUCCESS").touch()
    result = predict("in", "-o", "new/out", "--json")

    assert (result.status, files("new/out")) == (1, ["a.csv", "c.parquet", "d.csv"])
    assert "in/b.csv was not scored. Column 'spend': The column is absent" in result.err
    summary = json.loads(result.out)
    assert [file["scored"] for file in summary["files"]] == [20, 0, 5, 6]
    assert (summary["scored"], summary["failed"]) == (31, 1)
    assert Path("new/out/a.csv").read_text() == predict("in/a.csv").out


@pytest.mark.parametrize(
    ("names", "arguments", "message"),
    [
        (["a.csv"], [], "--output must name a folder"),
        (["a.csv"], ["-o", "in/../in"], "would mix with the inputs"),
        (["a.csv"], ["-o", "out", "--combiner", "mean"], "There is no combiner"),
        (["a.csv", "a.txt"], ["-o", "out"], "Both 'a.csv' and 'a.txt'"),
        (["a.csv", "a.rejects.csv"], ["-o", "out"], "would be written to 'out/a.rejects.csv'"),
        ([], ["-o", "out"], "There are no files"),
    ],
)
def test_a_mistake_about_a_folder_stops_before_any_work(predict, names, arguments, message):
    Path("in").mkdir()
    for name in names:
        write(f"in/{name}")
    result = predict("in", *arguments)
    assert (result.status, files()) == (2, ["in"])
    assert message in result.err
