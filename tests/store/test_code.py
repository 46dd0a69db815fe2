"""A store runs no code of its own, unless it is trusted to."""

import hashlib
import io
import json
import pickle
import shutil
from datetime import date
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn.dummy import DummyRegressor
from sklearn.isotonic import IsotonicRegression

import votary
from votary.errors import StoreError, UntrustedCodeError
from votary.service.catalog import Catalog
from votary.store import Store
from votary.store.arrays import holds_code
from votary.store.plain_joblib import load_plain

STORED = Path(__file__).parents[1] / "compatibility"
ROWS = [{"x": x / 4, "y": x / 2 + x % 3} for x in range(40)]


class Touch:
    """Unpickling this makes a file."""

    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


def dumped(content):
    file = io.BytesIO()
    joblib.dump(content, file)
    return io.BytesIO(file.getvalue())


@pytest.fixture(scope="module")
def foreign():
    """A model whose member runs as it is."""
    curve = IsotonicRegression(out_of_bounds="clip").fit([0, 10], [1, 21])
    model = votary.from_fitted({"curve": curve}, ROWS, "y")
    assert model.describe()["compiled"] == {"curve": False}
    return model


@pytest.mark.parametrize("format", [1, 2, 3])
@pytest.mark.parametrize("file", ["members.joblib", "validation.joblib"])
@pytest.mark.parametrize("is_in_an_array", [False, True])
def test_another_pickle_with_a_mended_checksum_is_not_run(tmp_path, format, file, is_in_an_array):
    version = shutil.copytree(STORED / f"format-{format}" / "classic", tmp_path / "m") / "1"
    payload = Touch(tmp_path / "ran")
    joblib.dump(np.array([payload]) if is_in_an_array else payload, version / file)
    manifest = json.loads((version / "manifest.json").read_text())
    manifest["checksums"][file] = hashlib.sha256((version / file).read_bytes()).hexdigest()
    (version / "manifest.json").write_text(json.dumps(manifest))
    with pytest.raises(StoreError, match=f"{file} is refused"):
        Store(tmp_path).load("m")
    assert not (tmp_path / "ran").exists()


def test_plain_data_is_read_as_joblib_reads_it():
    grid = np.arange(6).reshape(2, 3)
    arrays = [grid, grid.T, grid[:, ::2], grid > 2, grid.astype(">f4"), np.array(["é", "ab"])]
    arrays += [np.empty((0, 3)), np.array(2.5)]
    arrays += [np.ones(2, np.dtype([("a", "i1"), ("b", "f8", (2,))], align=True))]
    values = [np.float32(1.5), np.str_("a"), np.str_(""), np.True_, b"x", {1}, date(2020, 1, 2)]
    values += [pd.Interval(0, 1), pd.Timestamp("2020-01-02", tz="UTC")]
    expected = joblib.load(dumped((arrays, values)))
    found = load_plain(dumped((arrays, values)))
    for ours, theirs in zip(found[0], expected[0], strict=True):
        np.testing.assert_array_equal(ours, theirs, strict=True)
        assert (ours.flags.f_contiguous, ours.flags.writeable) == (theirs.flags.f_contiguous, True)
    assert [(type(value), value) for value in found[1]] == [(type(v), v) for v in expected[1]]


@pytest.mark.parametrize(
    "content",
    [
        pickle.dumps(np.arange(3)),
        dumped(np.zeros(2, [("a", "O")])).getvalue(),
        dumped(np.arange(100)).getvalue()[:-50],
        dumped(DummyRegressor()).getvalue(),
    ],
)
def test_anything_else_is_refused(content):
    with pytest.raises(ValueError, match=r"^it "):
        load_plain(io.BytesIO(content))


def test_code_is_found_however_deep_it_lies():
    assert holds_code({"preprocessors": [{"kind": "preprocessor", "x": ({"kind": "external"},)}]})


def test_a_bucket_supplies_members_that_run_as_they_are_only_if_trusted(
    command, bucket, foreign, monkeypatch
):
    foreign.save("m", bucket)
    with pytest.raises(UntrustedCodeError, match="trust_code=True"):
        votary.load("m", bucket)
    assert "--trust-code" in command("models", "--models", bucket).err
    assert command("models", "--models", bucket, "--trust-code").err == ""
    catalog = Catalog(Store(bucket), None)
    catalog.refresh()
    assert "VOTARY_TRUST_CODE" in catalog.problems["m"]
    with pytest.warns(UserWarning, match="It cannot be judged"):
        foreign.save("m", bucket)

    monkeypatch.setenv("VOTARY_TRUST_CODE", "1")
    assert votary.load("m", bucket).predict([[5]]).predictions == pytest.approx([11], abs=0.5)


def test_a_trial_does_not_bring_the_first_code_into_a_bucket(bucket, foreign):
    table = [{"x": x, "y": 2.0 * x + 1} for x in range(60)]
    votary.train(table, "y", members="tree", jobs=1).save("m", bucket)
    with pytest.warns(UserWarning, match="only if it trusts the bucket"):
        foreign.save("m", bucket, promote_if_better=table)
    assert Store(bucket).current("m") == 1


def test_a_buckets_estimators_are_unpickled_only_if_trusted(bucket, models, tmp_path):
    votary.load("houses", models).save("m", bucket)
    untrusted = votary.load("m", bucket)
    with pytest.raises(UntrustedCodeError):
        _ = untrusted.estimators
    untrusted.save("m", tmp_path)
    assert not list(tmp_path.rglob("estimators.joblib")), "a folder would trust them"
    assert "tree" in votary.load("m", bucket, trust_code=True).estimators
