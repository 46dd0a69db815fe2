"""What holds of a store wherever it is: in a folder, and in a bucket on a real S3 server."""

import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Barrier

import pytest

from tests.storing import promote, publish, rollback
from votary.errors import InputError
from votary.service.catalog import Catalog
from votary.store import Act, Challenger, Store

ODD_NAME = "Crédit (v2) + 1."


@pytest.fixture
def store(location, model):
    store = Store(location)
    for _ in range(2):
        publish(store, "m", model, {"stand-in": 1})
    return store


def story(store, name="m"):
    return [(event.action, event.version, event.current) for event in store.state(name).events]


def challenge(store, version):
    challenger = Challenger(version, share=0.1)
    store.change("m", lambda s: s.with_challenger(challenger).recorded(Act("rollout"), version))
    return challenger


def test_a_models_life(location, model):
    store = Store(location)
    assert store.names() == []
    assert [publish(store, ODD_NAME, model, None) for _ in range(3)] == [1, 2, 3]
    assert rollback(store, ODD_NAME) == 2
    store.delete(ODD_NAME, 3)
    with pytest.raises(InputError, match="is current"):
        store.delete(ODD_NAME, 2)
    assert publish(store, ODD_NAME, model, None, promote=False) == 4

    store = Store(location)
    assert (store.names(), store.versions(ODD_NAME)) == ([ODD_NAME], [1, 2, 4])
    assert store.load(ODD_NAME).version == 2
    assert story(store, ODD_NAME)[2:] == [
        ("train", 3, 3),
        ("rollback", 2, 2),
        ("delete", 3, 2),
        ("train", 4, 2),
    ]


def test_rival_writers_share_no_number_and_lose_no_change(location, model):
    start = Barrier(6)

    def write(writer):
        store = Store(location)
        start.wait()
        version = publish(store, "m", model, None)
        for _ in range(3):
            store.change("m", lambda state: state.recorded(Act("note"), version))
        return version

    with ThreadPoolExecutor(6) as pool:
        assert sorted(pool.map(write, range(6))) == [1, 2, 3, 4, 5, 6]
    state = Store(location).state("m")
    assert (state.trail, len(state.events)) == ((1, 2, 3, 4, 5, 6), 24)


def test_a_server_sees_a_challenger_until_any_promotion(store, model):
    catalog = Catalog(Store(store.root), None)
    promotions = [
        lambda: publish(store, "m", model, None),
        lambda: rollback(store, "m"),
        lambda: promote(store, "m", 3),
        lambda: store.delete("m", 1),
    ]
    for end in promotions:
        challenger = challenge(store, 1)
        publish(store, "m", model, None, promote=False)
        catalog.refresh()
        assert catalog.states["m"].challenger == challenger
        end()
        catalog.refresh()
        assert catalog.states["m"].challenger is None
        assert catalog.find("m").model.version == store.current("m")


def test_the_history_says_who_why_and_what_the_gate_said(command, location, monkeypatch):
    rows = [f"{x},{x > 30}" for x in range(60)]
    Path("good.csv").write_text("\n".join(["x,y", *rows]))
    rows = [f"{x},{x % 4 in (1, 2)}" for x in range(60)]
    Path("noise.csv").write_text("\n".join(["x,y", *rows]))
    monkeypatch.setenv("VOTARY_MODELS", location)
    monkeypatch.setenv("VOTARY_USER", "nightly")
    options = ["--target=y", "--name=m", "--members=linear", "--jobs=1"]
    assert command("train", "good.csv", *options, "--reason=First \x1b[2J try").status == 0
    assert command("train", "noise.csv", *options).status == 1
    monkeypatch.setenv("VOTARY_USER", "on-call")
    for line in ("promote m 2", "rollback m", "delete m 2"):
        assert command(*line.split(), "--reason", line).status == 0
    assert command("promote", "m", "1", "--reason", "x" * 1001).status == 2

    events = json.loads(command("history", "m", "--json").out)["events"]
    assert [
        [event[key] for key in ("user", "action", "version", "reason")] for event in events
    ] == [
        ["nightly", "train", 1, "First \x1b[2J try"],
        ["nightly", "train", 2, None],
        ["on-call", "promote", 2, "promote m 2"],
        ["on-call", "rollback", 1, "rollback m"],
        ["on-call", "delete", 2, "delete m 2"],
    ]
    assert events[1]["gate"].startswith("Held back. In validation it did no better than chance")
    shown = command("history", "m").out
    assert ("Held back" in shown, "\x1b" in shown) == (True, False)
    assert command("history", "other").status == 2


def test_a_folder_of_the_first_release_gains_a_history(tmp_path):
    released = Path(__file__).parents[1] / "compatibility" / "format-2" / "classic"
    home = shutil.copytree(released, tmp_path / "m")
    store = Store(tmp_path)
    assert (store.current("m"), story(store)) == (1, [])
    assert publish(store, "m", store.load("m"), None) == 2
    pointers = [(home / name).read_text() for name in ("CURRENT", "HISTORY", "HIGHEST")]
    assert pointers == ["2\n", "1\n2\n", "2\n"]

    challenge(store, 1)
    (home / "CURRENT").write_text("1")
    assert (store.state("m").challenger, store.state("m").events[-1].user) == (None, None)
    promote(store, "m", 2)
    assert story(store)[-2:] == [("promote", 1, 1), ("promote", 2, 2)]
