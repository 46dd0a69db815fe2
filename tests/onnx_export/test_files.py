"""Whole models as files: what is written, what is said, and what is refused."""

import json
import re
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
import polars as pl
import pytest

import votary
from tests.onnx_export.running import answers
from tests.samples import customers, policies, reviews, tickets
from votary.ensemble.members.external import ExternalModel
from votary.ensemble.members.trees import SumOfTrees
from votary.ensemble.prediction import label_array
from votary.errors import InputError, TooLargeError
from votary.onnx_export import builder, export, table, trees
from votary.onnx_export.decisions import file_labels

ROOT = Path(__file__).parents[2]
WITH_FREE_TEXT = ("text", "sentences")
STORED = [
    path
    for path in sorted(ROOT.glob("tests/compatibility/format-*/*.json"))
    if path.stem not in WITH_FREE_TEXT
]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.onnx"


def assert_same_answers(model, path, rows):
    columns = rows.to_dict(as_series=False)
    found = answers(path, columns)
    expected = model.predict(rows)
    if expected.probabilities is None:
        np.testing.assert_allclose(found.pop("prediction"), expected.predictions, rtol=1e-9)
    else:
        assert found["prediction"].dtype == expected.predictions.dtype
        assert found.pop("prediction").tolist() == expected.predictions.tolist()
        np.testing.assert_allclose(found.pop("probabilities"), expected.probabilities, atol=1e-9)
    if expected.review is not None:
        assert found.pop("review").tolist() == expected.review.tolist()
    if expected.quantiles is not None:
        np.testing.assert_allclose(found.pop("quantiles").T, [*expected.quantiles.values()])
    assert not found
    assert all(len(output) == 0 for output in answers(path, dict.fromkeys(columns, ())).values())


@pytest.mark.parametrize("stored", STORED, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_every_stored_format_exports_as_standard_operators(stored, path):
    result = votary.load(stored.stem, stored.parent).export(path)
    assert result["largest_difference"] < 1e-9
    onnx.checker.check_model(path, full_check=True)
    assert {opset.domain for opset in onnx.load(path).opset_import} <= {"", "ai.onnx.ml"}


def test_costs_and_review(costed, unseen, path):
    costed.export(path)
    assert_same_answers(costed, path, unseen)
    assert set(answers(path, unseen.to_dict(as_series=False))["review"]) == {False, True}


def test_exposure_and_quantiles(path):
    model = votary.load("counts", ROOT / "tests/compatibility/format-3")
    model.export(path)
    assert model.predict(policies(1)).quantiles
    assert_same_answers(model, path, policies(300, seed=5))


def test_dates_crosses_and_the_words_of_many_names(train, path):
    def sample(rows, seed):
        shops = reviews(rows, seed)["shop"].str.replace("no.", f"branch {'y' * seed}z")
        return tickets(rows, seed).with_columns(shops, urgent=pl.col("urgent") == "yes")

    model = train(sample(400, 0), "urgent", members="sparse_linear,lightgbm", ignore=["note"])
    notes = " ".join(model.export(path, "soft_vote")["notes"])
    assert re.search(r"names \d\d rare values of column 'shop'", notes)
    model.export(path)
    assert_same_answers(model, path, pl.concat([sample(30, 0), sample(30, 1)]))


def test_percentages_as_small_as_trainings_are_read_in_their_unit(train, path):
    rates = np.arange(60) / 8
    rows = pl.DataFrame({"rate": [f"{rate}%" for rate in rates], "y": rates + np.sin(rates)})
    model = train(rows, "y", members="linear")
    model.export(path)
    found = answers(path, {"rate": rates})["prediction"]
    np.testing.assert_allclose(found, model.predict(rows).predictions)


def test_columns_may_be_named_like_outputs_and_inner_tensors(train, path):
    names = {"months": "prediction", "plan": "t0", "spend": "prediction_input", "region": "review"}
    rows = customers(80).rename(names).with_columns(churn=(pl.col("churn") == "yes") * 7)
    model = train(rows, members="linear", task="classification")
    [note] = model.export(path)["notes"]
    assert note.endswith("Its input is 'prediction_input_input'.")
    found = answers(path, {**rows.to_dict(), "prediction_input_input": rows["prediction"]})
    assert found["prediction"].tolist() == model.predict(rows).predictions.tolist()


@pytest.mark.parametrize(
    ("classes", "labels"),
    [((0.5, 2.0), [0.5, 2.0]), ((True, 2, "x"), ["true", "2", "x"]), ((2**64,), [str(2**64)])],
)
def test_labels_that_fit_no_other_tensor_are_texts(classes, labels):
    assert file_labels(label_array(classes)).tolist() == labels


def test_the_command_writes_a_file_that_describes_itself(command, models):
    result = command("export", "churn", "-o", "churn.onnx", "--combiner", "soft_vote")
    assert result.status == 0
    assert "from version 1 of churn: soft_vote over 4 members" in result.err
    assert re.search(r"holds the features of \d+ training rows, which member\s+'knn'", result.err)
    file = onnx.load("churn.onnx")
    said = {entry.key: entry.value for entry in file.metadata_props}
    assert (said["name"], said["version"], said["classes"]) == ("churn", "1", '["no", "yes"]')
    columns = json.loads(said["columns"])
    assert [column["input"] for column in columns] == [given.name for given in file.graph.input]
    assert columns[1]["categories"] == ["basic", "plus", "premium"]
    assert {(one.domain, one.version) for one in file.opset_import} == {("", 20), ("ai.onnx.ml", 3)}


def test_the_manuals_example(command):
    page = (ROOT / "docs" / "export.md").read_text()
    assert (
        command(*re.search(r"^votary (export .*?) +#", page, re.MULTILINE)[1].split()).status == 0
    )
    names = {}
    exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], names)
    expected = votary.load("churn").predict([[3, "basic", None, None]])
    assert names["labels"].tolist() == expected.predictions.tolist()
    np.testing.assert_allclose(names["probabilities"], expected.probabilities)


def test_members_without_a_say_are_left_out(command):
    result = command("export", "churn", "-o", "best.onnx", "--combiner", "best_member", "--json")
    said = json.loads(result.out)
    assert (said["members"], said["notes"]) == (["linear"], [])
    assert said["bytes"] == Path("best.onnx").stat().st_size
    arrays = map(onnx.numpy_helper.to_array, onnx.load("best.onnx").graph.initializer)
    assert sum(array.nbytes for array in arrays if array.dtype.kind == "f") < 10_000


def test_a_file_of_the_store_is_not_overwritten(own_models):
    with pytest.raises(InputError, match="is an input"):
        votary.load("churn", own_models).export(own_models / "churn" / "1" / "members.joblib")


def test_free_text_is_refused_with_a_way_round(command):
    stored = ROOT / "tests/compatibility/format-2"
    result = command("export", "text", "-o", "text.onnx", "--models", stored)
    assert result.status == 2
    assert "free text, which cannot be exported: 'review'. Train again with --ignore" in result.err
    assert not list(Path().iterdir())


def test_a_member_that_runs_as_it_is_is_refused_unless_it_has_no_say(models, path):
    model = votary.load("churn", models)._stored
    ensemble = model.ensemble
    foreign = replace(ensemble.pipelines["knn"], member=ExternalModel("knn", b"", "predict", 2, {}))
    pipelines = ensemble.pipelines | {"knn": foreign}
    mixed = type(ensemble)(ensemble.schema, pipelines, ensemble.validation, "soft_vote")
    with pytest.raises(InputError, match="Member 'knn' runs as it is") as refusal:
        export(replace(model, ensemble=mixed), path)
    assert not path.exists()
    offered = refusal.value.cause.remedy.values
    assert "best_member" in offered
    for combiner in offered:
        assert "knn" not in export(replace(model, ensemble=mixed), path, combiner).members


def wrong_at_thresholds(member, features, width):
    nodes = member.nodes.copy()
    is_split = np.isfinite(nodes["threshold"])
    nodes["threshold"][is_split] = np.nextafter(nodes["threshold"][is_split], -np.inf)
    return trees.sum_of_trees(replace(member, nodes=nodes), features, width)


def slightly_wrong(member, features, width):
    return trees.sum_of_trees(member, features, width) * 0.9999


@pytest.mark.parametrize("exporter", [wrong_at_thresholds, slightly_wrong])
def test_a_file_that_disagrees_is_not_written(exporter, plain, path, monkeypatch):
    path.write_bytes(b"earlier")
    monkeypatch.setitem(table.EXPORTERS, SumOfTrees, exporter)
    with pytest.raises(InputError, match="would differ from the model on"):
        plain.export(path, "soft_vote")
    assert [file.read_bytes() for file in path.parent.iterdir()] == [b"earlier"]


def test_a_file_near_the_limit_of_its_format_is_refused(models, path, monkeypatch):
    model = votary.load("churn", models)
    size = model.export(path, "soft_vote")["bytes"]
    monkeypatch.setattr(builder, "MAX_BYTES", 0.9 * size)
    with pytest.raises(TooLargeError, match="ONNX allows only 2 GB"):
        model.export(path, "soft_vote")


def test_a_missing_extra_is_named(plain, path, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnx", None)
    with pytest.raises(InputError, match="with its extra `onnx`"):
        plain.export(path)
