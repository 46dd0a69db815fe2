import fcntl
import os
from pathlib import Path

import pytest

from votary.errors import InputError
from votary.support.files import atomic_replace, save


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def files():
    return sorted(path.name for path in Path().iterdir())


def test_a_failed_write_keeps_the_old_file(monkeypatch):
    def fail(_):
        raise OSError(28, "No space left on device")

    Path("a").write_bytes(b"old")
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(InputError, match="Cannot write 'a': No space"):
        save(b"new", Path("a"))
    assert (files(), Path("a").read_bytes()) == (["a"], b"old")


def test_a_link_is_followed_and_a_private_file_stays_private():
    Path("file").touch(0o600)
    Path("link").symlink_to("file")
    save(b"new", Path("link"))
    assert Path("file").read_bytes() == b"new"
    assert Path("file").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(
    ("path", "cause"),
    [(".", "Is a directory"), ("file/a", "Not a directory"), ("loop", "Too many levels")],
)
def test_a_place_that_cannot_hold_a_file_is_refused(path, cause):
    Path("file").touch()
    Path("loop").symlink_to("loop")
    with pytest.raises(InputError, match=cause):
        save(b"new", Path(path))
    assert files() == ["file", "loop"]


def test_a_killed_runs_draft_is_cleared_and_a_live_ones_is_not():
    with atomic_replace(Path("a")) as live:
        live.write_bytes(b"later")
        (abandoned := Path(".votary-draft-a-old")).mkdir()
        (abandoned / "draft").touch()
        save(b"sooner", Path("a"))
        assert files() == [live.parent.name, "a"]
    assert (files(), Path("a").read_bytes()) == (["a"], b"later")


def test_a_draft_that_is_cleared_before_it_is_locked_is_made_again(monkeypatch):
    flock = fcntl.flock

    def let_a_rival_in(file, operation):
        monkeypatch.setattr(fcntl, "flock", flock)
        save(b"rival", Path("a"))
        flock(file, operation)

    monkeypatch.setattr(fcntl, "flock", let_a_rival_in)
    save(b"mine", Path("a"))
    assert (files(), Path("a").read_bytes()) == (["a"], b"mine")
