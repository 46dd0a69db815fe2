import fcntl
import os
import shutil
import stat
from functools import partial
from pathlib import Path

import pytest

from tests.damage import DAMAGE
from tests.storing import promote, publish, rollback
from votary.errors import InputError, NotFoundError, StoreError


def test_a_version_can_be_stored_without_becoming_current(store, model):
    assert publish(store, "m", model, None, promote=False) == 4
    assert publish(store, "new", model, None, promote=False) == 1
    assert (store.current("m"), store.current("new")) == (3, None)
    with pytest.raises(NotFoundError, match="no current version"):
        store.load("new")


def test_rollback_retraces_promotions_not_numbers(store):
    promote(store, "m", 1)
    promote(store, "m", 1)  # Changes nothing, so there is nothing more to undo.
    assert [rollback(store, "m") for _ in range(3)] == [3, 2, 1]
    with pytest.raises(InputError, match="no earlier"):
        rollback(store, "m")
    assert store.current("m") == 1


def test_a_version_that_was_rolled_back_is_not_returned_to(store, model):
    rollback(store, "m")
    assert publish(store, "m", model, None) == 4
    assert rollback(store, "m") == 2


@pytest.mark.parametrize("kind", DAMAGE)
def test_neither_promote_nor_rollback_takes_a_bad_version(store, kind):
    damage, reason = DAMAGE[kind]
    damage(store.root / "m" / "2")
    with pytest.raises(StoreError, match=f"Version 2 of model 'm'.*{reason}"):
        promote(store, "m", 2)
    with pytest.raises(StoreError, match=f"Cannot roll back to version 2.*{reason}"):
        rollback(store, "m")
    assert store.current("m") == 3


def test_a_deleted_current_version_is_not_replaced_unasked(store, model):
    shutil.rmtree(store.root / "m" / "3")
    assert publish(store, "m", model, None, promote=False) == 4
    assert rollback(store, "m") == 2


@pytest.mark.parametrize("content", [b"", b"two", b"0", b"\xff", b"9" * 5000])
def test_promote_mends_a_damaged_pointer_and_keeps_the_history(store, content):
    (store.root / "m" / "CURRENT").write_bytes(content)
    for use in (store.load, partial(rollback, store)):
        with pytest.raises(StoreError, match="damaged CURRENT"):
            use("m")
    promote(store, "m", 3)
    assert (store.current("m"), rollback(store, "m")) == (3, 2)


def test_a_pointer_written_by_hand_counts_as_a_promotion(store, model):
    publish(store, "m", model, None, promote=False)
    (store.root / "m" / "CURRENT").write_text("4")
    assert rollback(store, "m") == 3


@pytest.mark.parametrize("name", ["", ".", "../m", "a/b", ".hidden", "x" * 81])
def test_a_name_cannot_leave_the_store(store, model, name):
    with pytest.raises(InputError, match="cannot name a model"):
        publish(store, name, model, None)
    with pytest.raises(NotFoundError, match="Choose from 'm'"):
        store.load(name)


def test_strays_and_unreadable_folders_hide_no_model(store, monkeypatch):
    (store.root / ".gitkeep").touch()
    (store.root / "notes.txt").touch()
    for name in ("empty", "lost+found", "private"):
        (store.root / name).mkdir()
    iterdir = Path.iterdir

    def guarded(path):  # Permissions would not stop a test that runs as root.
        if path.name in ("lost+found", "private"):
            raise PermissionError(13, "Permission denied")
        return iterdir(path)

    monkeypatch.setattr(Path, "iterdir", guarded)
    assert store.names() == ["m", "private"]
    with pytest.raises(StoreError, match="private: Permission denied"):
        store.load("private")


@pytest.mark.parametrize("by_hand", [True, False])
@pytest.mark.parametrize("older_release", [True, False])
def test_a_number_is_never_used_twice(store, model, by_hand, older_release):
    home = store.root / "m"
    if older_release:
        (home / "HIGHEST").unlink()
        (home / "LOCK").unlink()
        (home / "state.json").unlink()
    rollback(store, "m")
    shutil.rmtree(home / "3") if by_hand else store.delete("m", 3)
    assert publish(store, "m", model, None, promote=False) == 4
    shutil.rmtree(home / "4") if by_hand else store.delete("m", 4)
    assert publish(store, "m", model, None) == 5


def test_the_count_outlasts_a_models_only_version(store, model):
    publish(store, "new", model, None, promote=False)
    store.delete("new", 1)
    assert store.names() == ["m"]
    assert publish(store, "new", model, None) == store.current("new") == 2


def test_rollback_passes_over_a_deleted_version(store):
    promote(store, "m", 2)
    store.delete("m", 3)
    assert (store.versions("m"), rollback(store, "m")) == ([1, 2], 1)


def test_writers_lock_only_what_nfs_shares(store, model, monkeypatch):
    locks, flock = [], fcntl.flock

    def record(file, operation):
        mode = fcntl.fcntl(file, fcntl.F_GETFL) & os.O_ACCMODE
        locks.append((stat.S_ISREG(os.fstat(file.fileno()).st_mode), mode != os.O_RDONLY))
        flock(file, operation)

    monkeypatch.setattr(fcntl, "flock", record)
    publish(store, "m", model, None)
    rollback(store, "m")
    assert set(locks) == {(True, True)}
