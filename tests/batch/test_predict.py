"""What `votary predict` writes for sound files."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import votary
from tests.samples import customers, houses

ANSWERS = ["prediction", "probability_no", "probability_yes"]


def with_ids(frame, name="id"):
    return frame.select(pl.int_range(pl.len()).cast(pl.String).str.zfill(3).alias(name), pl.all())


def read(path):
    return pl.read_csv(path, infer_schema=False)


@pytest.mark.parametrize("output", ["out.csv", "out.parquet"])
@pytest.mark.parametrize("writer", ["write_csv", "write_parquet", "write_ndjson"])
def test_rows_keep_their_order_and_ids(predict, models, small_chunks, writer, output):
    rows = with_ids(customers(30, seed=1))
    getattr(rows, writer)("in")
    result = predict("in", "-o", output, "--combiner", "stacking", "--jobs", 3)

    assert (result.status, result.out) == (0, "")
    assert "Warning" not in result.err
    written = read(output) if output.endswith("csv") else pl.read_parquet(output)
    expected = votary.load("churn", models).predict(rows.drop("id"), "stacking")
    assert written.columns == ["id", *ANSWERS]
    assert written["id"].equals(rows["id"])
    assert written["prediction"].to_list() == expected.predictions.tolist()
    np.testing.assert_allclose(written[:, 2:].cast(pl.Float64), expected.probabilities, atol=1e-12)
    assert sorted(path.name for path in Path().iterdir()) == ["in", output]


def test_standard_output_holds_only_the_table(predict, small_chunks):
    customers(20).write_csv("in.csv")
    assert predict("in.csv", "-o", "out.csv").status == 0
    assert predict("in.csv").out == Path("out.csv").read_text()


def test_identifiers_found_in_training_are_kept_whatever_their_name(predict, tmp_path):
    rows = customers(60).with_columns(account=pl.format("AC-{}", pl.int_range(pl.len())))
    votary.train(rows, "churn", members="tree", jobs=1).save("churn", tmp_path / "store")
    rows.head(1).with_columns(orderId=pl.lit("007"), paid=1, VALID=1).write_csv("in.csv")
    lines = predict("in.csv", "--models", "store").out.splitlines()
    assert lines[0].split(",") == ["account", "orderId", *ANSWERS]
    assert lines[1].startswith("AC-0,007,")


def test_keep_chooses_the_columns(predict):
    with_ids(customers(3)).write_csv("in.csv")
    kept = predict("in.csv", "--keep", " PLAN", "--keep", "churn", "--keep", "plan")
    assert kept.out.splitlines()[0].split(",") == ["plan", "churn", *ANSWERS]
    absent = predict("in.csv", "--keep", "name")
    assert (absent.status, absent.out) == (2, "")
    assert "There is no column 'name'" in absent.err


def test_a_kept_column_named_like_an_answer_is_not_lost(predict):
    customers(1).with_columns(Prediction=1, input_prediction=2).write_csv("in.csv")
    out = predict("in.csv", "--keep", "prediction", "--keep", "input_prediction").out
    header, row = (line.split(",") for line in out.splitlines())
    assert header == ["input_input_Prediction", "input_prediction", *ANSWERS]
    assert row[:2] == ["1", "2"]


def test_formulas_are_neutralised_in_csv_alone(predict):
    ids = ["=1+1", "@SUM(A1)", "-5"]
    customers(3).with_columns(id=pl.Series(ids)).write_csv("in.csv")
    predict("in.csv", "-o", "out.csv")
    predict("in.csv", "-o", "out.parquet")
    assert read("out.csv")["id"].to_list() == ["'=1+1", "'@SUM(A1)", "-5"]
    assert pl.read_parquet("out.parquet")["id"].to_list() == ids


def test_an_id_may_change_type_or_vanish_between_chunks(predict, small_chunks):
    ids = [*range(7), *"abcdefg", *[None] * 7]
    rows = customers(21).to_dicts()
    lines = (row | ({} if id is None else {"id": id}) for row, id in zip(rows, ids, strict=True))
    Path("in.jsonl").write_text("\n".join(map(json.dumps, lines)))
    assert predict("in.jsonl", "-o", "out.parquet").status == 0
    assert pl.read_parquet("out.parquet")["id"].to_list() == [*"0123456abcdefg", *[None] * 7]


def test_cells_that_csv_lacks_are_spelled_out(predict):
    customers(1).with_columns(id=pl.lit(b"\x01\xff"), tags=[1, 2]).write_parquet("in.parquet")
    out = predict("in.parquet", "--keep", "id", "--keep", "tags").out
    assert out.splitlines()[1].startswith('01ff,"[1, 2]",')


def test_intervals_and_contributions_are_columns(predict, models):
    houses(10, seed=1).write_csv("in.csv")
    predict("in.csv", "-o", "out.csv", "--coverage", 0.9, "--explain", model="houses")
    written = pl.read_csv("out.csv")
    reasons = ["base", "contribution_area", "contribution_kind", "contribution_age"]
    assert written.columns == ["prediction", "interval_low", "interval_high", *reasons]
    expected = votary.load("houses", models).predict("in.csv", coverage=0.9)
    np.testing.assert_allclose(written[:, 1:3], expected.intervals)
    np.testing.assert_allclose(written[reasons].sum_horizontal(), expected.predictions)


def test_review_is_a_column(predict, tmp_path):
    model = votary.train(customers(), "churn", members="linear", review=0.3, jobs=1)
    model.save("churn", tmp_path / "store")
    customers(30, seed=1).write_csv("in.csv")
    predict("in.csv", "-o", "out.csv", "--models", "store")
    assert pl.read_csv("out.csv")["review"].to_list() == model.predict("in.csv").review.tolist()


def test_file_options_apply(predict):
    rows = customers(5).drop("churn")
    rows.write_csv("plain.csv")
    rows.write_csv("odd.csv", separator="~", include_header=False, decimal_comma=True)
    odd = predict("odd.csv", "--separator", "~", "--no-header", "--decimal", ",")
    assert odd.out == predict("plain.csv").out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--combiner", "mean"], "There is no combiner 'mean'"),
        (["--version", 9], "has no version 9"),
        (["--coverage", 0.9], "Only regression has intervals"),
        (["--json"], "--json needs -o"),
        (["-o", "out.xlsx"], "does not write .xlsx"),
        (["-o", "in.csv/out.csv"], "Cannot write 'in.csv/out.csv'"),
    ],
)
def test_a_mistake_gets_one_message(predict, arguments, message):
    customers(3).write_csv("in.csv")
    result = predict("in.csv", *arguments)
    assert (result.status, result.out) == (2, "")
    assert message in result.err
    assert len(result.err.splitlines()) == 1


def test_a_pipe_can_feed_it_and_scikit_learn_is_never_imported(models):
    script = (
        "import atexit, sys; from votary.cli import main;"
        "atexit.register(lambda: print('sklearn' in sys.modules)); main()"
    )
    arguments = ["predict", "/dev/stdin", "--model=churn", f"--models={models}"]
    finished = subprocess.run(
        [sys.executable, "-c", script, *arguments],
        input=customers(3).write_csv(),
        capture_output=True,
        text=True,
        check=True,
    )
    assert finished.stdout.splitlines()[4:] == ["False"]
