import json
import shutil
from pathlib import Path

import pytest

from tests.damage import truncate
from tests.storing import publish, rollback
from votary.store import Store
from votary.workflows.keys import add_key


def version_files(root):
    return {path.relative_to(root): path.read_bytes() for path in Path(root).glob("*/*/*.j*")}


@pytest.fixture
def source(store):
    """It has a rollback, a deleted version, a key, and a model of the first stored format."""
    rollback(store, "m")
    store.delete("m", 3)
    add_key(store, "app", ["predict"], [])
    shutil.copytree(
        Path(__file__).parents[1] / "compatibility/format-1/classic", store.root / "old"
    )
    return store


@pytest.fixture(params=["folder", "bucket"])
def destination(request, tmp_path):
    return request.getfixturevalue("bucket") if request.param == "bucket" else tmp_path / "copy"


def test_a_copy_there_and_back_is_the_same_store(command, source, destination, model):
    result = command("copy", destination, "--models", source.root)
    assert result.out.startswith("Copied 2 models and 1 key")
    assert command("copy", "back", "--models", destination, "--trust-code").status == 0
    back = Store("back")
    assert version_files(back.root) == version_files(source.root)
    assert back.backend.snapshot() == source.backend.snapshot()

    again = json.loads(command("copy", destination, "--models", source.root, "--json").out)
    assert (again["copied"], again["already_there"]) == ([], ["m", "old"])
    copy = Store(destination)
    assert (publish(copy, "m", model, None), rollback(copy, "m")) == (4, 2)
    before = copy.state("m")
    refusal = command("copy", destination, "--models", source.root)
    assert (refusal.status, "Nothing was copied" in refusal.err) == (2, True)
    assert copy.state("m") == before


def test_a_damaged_version_stops_its_model_whole(command, source):
    truncate("members.joblib", source.root / "m" / "2")
    result = command("copy", "copy", "--models", source.root)
    assert (result.status, "members.joblib fails its checksum" in result.err) == (2, True)
    assert (Store("copy").names(), len(Store("copy").backend.keys().valid)) == ([], 1)


def test_a_copy_does_not_make_a_buckets_code_trusted(command, store, bucket):
    command("copy", bucket, "--models", store.root)
    assert "left out" in command("copy", "back", "--models", bucket).out
    assert not list(Path("back").rglob("estimators.joblib"))
    assert Store("back").load("m").version == 3
    assert Store("back").state("m") == store.state("m")
