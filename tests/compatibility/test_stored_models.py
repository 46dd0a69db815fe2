"""Real models of every stored format still open and give their answers. Never regenerate them."""

import json
from pathlib import Path

import joblib
import numpy as np
import pytest

import votary
from votary.store import Store
from votary.store.arrays import KINDS, TEXT_MODEL
from votary.store.format import FORMAT

HERE = Path(__file__).parent
ANSWERS = sorted(HERE.glob("format-*/*.json"))
# A member that runs as it is.
OUTSIDE_THE_PROMISE = {"external", "frame_builder", "frame_column", "column_contract"}


@pytest.mark.parametrize("path", ANSWERS, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_a_stored_model_gives_its_stored_answers(path):
    stored, model = json.loads(path.read_text()), votary.load(path.stem, path.parent)
    for combiner, expected in stored["answers"].items():
        result = model.predict(stored["rows"], combiner, coverage=stored["coverage"])
        for field, values in expected.items():
            found = getattr(result, field)
            if field == "quantiles":
                assert list(found) == list(values)
                found = np.array(list(found.values()))
                values = list(values.values())
            if found.dtype == np.float64:
                np.testing.assert_allclose(found, values, rtol=1e-5, atol=1e-5)
            else:
                assert found.tolist() == values


def test_a_stored_model_keeps_its_metric_weights_constraints_and_importance():
    found = votary.load("constrained", HERE / "format-2").describe()
    assert (found["metric"], found["weight"], found["increasing"]) == ("mae", "share", ["area"])
    assert found["importance"][0]["name"] == "area"


def kinds_in(stored):
    if isinstance(stored, dict):
        yield stored.get("kind")
        stored = tuple(stored.values())
    if isinstance(stored, tuple | list):
        for part in stored:
            yield from kinds_in(part)


def test_the_current_format_has_a_model_with_every_kind_of_part():
    files = HERE.glob(f"format-{FORMAT}/*/1/members.joblib")
    found = {kind for file in files for kind in kinds_in(joblib.load(file))}
    assert found - {None} == {*KINDS, TEXT_MODEL} - OUTSIDE_THE_PROMISE


@pytest.mark.parametrize("name", ["members.joblib", "validation.joblib"])
def test_no_class_of_ours_or_of_scikit_learns_is_pickled(models, name):
    content = (models / "moons" / "1" / name).read_bytes()
    assert b"numpy" in content
    assert b"votary" not in content
    assert b"sklearn" not in content


def test_a_stored_history_opens():
    [event] = Store(HERE / "format-3").state("imported").events
    assert (event.action, event.version, event.current, event.gate) == ("import", 1, 1, "Passed.")
