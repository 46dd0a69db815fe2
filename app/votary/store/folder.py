"""A store in a folder.

The versions' folders and CURRENT are the truth, because people copy and edit them by hand. The
rest of a model's state is in state.json. To change them all in one step, a writer first adds the
coming state to state.json, then makes the renames, and then drops the old state. Whoever finds both
states looks at the folder to see which one holds.
"""

import io
import os
import re
from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from votary.errors import StoreError, UnreachableError
from votary.store.backend import NAME, Snapshot, Transition, decode, encode, or_error
from votary.store.keys import KeyRing
from votary.store.state import Event, ModelState
from votary.support.files import move
from votary.support.locks import locked, scratch_folder

CURRENT = "CURRENT"
HISTORY = "HISTORY"  # The versions that have been current, oldest first.
HIGHEST = "HIGHEST"
STATE = "state.json"
KEYS = Path("@keys", "keys.json")  # No model can have this folder's name.
SHARED = "@shared"

_VERSION = re.compile(r"[1-9][0-9]{0,17}")
_ANNOUNCEMENT = "announcement.json"


@dataclass(frozen=True)
class _Journal:
    """The content of state.json."""

    state: ModelState
    coming: ModelState | None = None  # The result of a change that is under way, or was killed.


class Folder:
    """The back end for a local or mounted folder. Writers lock, and readers need not."""

    poll_seconds = 0.25

    def __init__(self, root: Path) -> None:
        self.root = root
        self._device: int | None = None  # Of the file system on which models were last seen.

    def snapshot(self) -> Snapshot:
        models = {}
        for name in sorted(_entries(self.root)):
            if NAME.fullmatch(name) and name != "lost+found":
                state = or_error(partial(self.state, name))
                if isinstance(state, StoreError) or state.versions:
                    models[name] = state
        self._check_mounted(has_models=bool(models))
        return Snapshot(models, or_error(self.keys))

    def state(self, name: str) -> ModelState:
        return self._read(name)[0]

    def change(self, name: str, transition: Transition, drafts: Path | None = None) -> ModelState:
        home = self.root / name
        with self.staging() as stage:
            home.mkdir(exist_ok=True)
            with locked(home):
                before, unfinished = self._read(name)
                after = transition(before)
                added = after.versions.keys() - before.versions.keys()
                arrivals = {number: (drafts or stage) / after.versions[number] for number in added}
                after = replace(after, versions=_in_own_folders(after.versions))
                for number in unfinished:
                    (home / str(number)).rename(stage / f"unfinished-{number}")
                _commit(home, stage, before, after, arrivals)
                return after

    @contextmanager
    def staging(self) -> Iterator[Path]:
        """Yield a hidden folder on the store's file system, from which a rename is atomic."""
        try:
            self.root.mkdir(parents=True, exist_ok=True)
            with scratch_folder(self.root, ".staging-") as stage:
                yield stage
        except OSError as error:
            raise StoreError(f"Cannot write to {self.root}: {error.strerror or error}.") from error

    def open(self, name: str, place: str, file: str) -> io.BufferedIOBase:
        return (self.root / name / place / file).open("rb")

    def fingerprint(self, name: str, place: str) -> Hashable:
        try:
            files = [(path, path.stat()) for path in sorted((self.root / name / place).iterdir())]
        except OSError as error:
            raise StoreError(f"Cannot read {error.filename}: {error.strerror}.") from error
        return tuple((path, stat.st_size, stat.st_ctime_ns) for path, stat in files)

    def shared_files(self) -> list[str]:
        return _entries(self.root / SHARED)

    def read_shared(self, checksum: str) -> bytes:
        return (self.root / SHARED / checksum).read_bytes()

    def write_shared(self, checksum: str, content: bytes) -> None:
        with self.staging() as stage:
            (self.root / SHARED).mkdir(exist_ok=True)
            (stage / checksum).write_bytes(content)
            move(stage / checksum, self.root / SHARED / checksum)

    def delete_shared(self, checksum: str) -> None:
        with self.staging() as stage, suppress(FileNotFoundError):
            (self.root / SHARED / checksum).rename(stage / checksum)

    def keys(self) -> KeyRing:
        content = _read_file(self.root / KEYS)
        return KeyRing() if content is None else decode(content, KeyRing, str(self.root / KEYS))

    def change_keys(self, transition: Callable[[KeyRing], KeyRing]) -> KeyRing:
        path = self.root / KEYS
        with self.staging() as stage:
            path.parent.mkdir(exist_ok=True)
            with locked(path.parent):
                ring = transition(self.keys())
                (stage / path.name).write_bytes(encode(ring))
                move(stage / path.name, path)
                return ring

    def check_writable(self) -> None:
        nearest = next(path for path in (self.root, *self.root.absolute().parents) if path.exists())
        if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
            raise StoreError(f"Cannot write to {self.root}: {nearest} is not a writable folder.")

    def _check_mounted(self, *, has_models: bool) -> None:
        """Tell a lost mount, which leaves no folder or another file system's, from a deletion."""
        try:
            device = self.root.stat().st_dev
        except OSError:
            device = None
        if has_models:
            self._device = device
        elif self._device not in (None, device):
            raise UnreachableError(f"The store {self.root} has vanished.")

    def _read(self, name: str) -> tuple[ModelState, set[int]]:
        """Return a model's state, and any versions that a killed change left in its folder."""
        home = self.root / name
        # A writer goes the opposite way, so the version that CURRENT names is always listed, and a
        # listed version is always announced.
        pointer = _read_file(home / CURRENT)
        listed = set(_numbers(_entries(home)))
        content = _read_file(home / STATE)
        current = _pointed_version(pointer)

        state = ModelState()
        unfinished: set[int] = set()
        if content is not None:
            journal = decode(content, _Journal, f"The {STATE} of model {name!r}")
            state, unfinished = _settle(journal, current, listed)
        if content is None or current != state.current:
            state = _follow_pointer(state, home, current, is_news=content is not None)

        fault = None
        if pointer is not None and current is None:
            fault = f"Model {name!r} has a damaged {CURRENT} file. `votary promote` rewrites it."
        highest = max([state.highest, *listed, *state.trail, *_read_numbers(home / HIGHEST)])
        versions = _in_own_folders(listed - unfinished)
        return replace(state, versions=versions, highest=highest, fault=fault), unfinished


def _commit(
    home: Path, stage: Path, before: ModelState, after: ModelState, arrivals: dict[int, Path]
) -> None:
    """Take a model's folder from one state to the next, by the steps that `_settle` expects."""
    # All that needs disk space is written before anything is renamed.
    _write_numbers(stage / HIGHEST, [after.highest])
    _write_numbers(stage / HISTORY, after.trail)
    _write_numbers(stage / CURRENT, after.trail[-1:])
    (stage / _ANNOUNCEMENT).write_bytes(encode(_Journal(before, after)))
    (stage / STATE).write_bytes(encode(_Journal(after)))

    move(stage / HIGHEST, home / HIGHEST)
    move(stage / _ANNOUNCEMENT, home / STATE)
    for number, draft in arrivals.items():
        move(draft, home / str(number))
    if after.current != before.current:
        move(stage / CURRENT, home / CURRENT)
    for number in before.versions.keys() - after.versions.keys():
        (home / str(number)).rename(stage / str(number))  # At once, so that no server sees half.
    move(stage / HISTORY, home / HISTORY)
    move(stage / STATE, home / STATE)


def _settle(
    journal: _Journal, current: int | None, listed: set[int]
) -> tuple[ModelState, set[int]]:
    """Return the state that holds, and the listed versions of a change that has not happened."""
    before = journal.state
    after = journal.coming
    if after is None:
        return before, set()
    added = after.versions.keys() - before.versions.keys()
    removed = before.versions.keys() - after.versions.keys()
    awaits_pointer = after.current != before.current and current == before.current
    if awaits_pointer or added - listed or removed & listed:
        return before, added & listed
    return after, set()


def _follow_pointer(
    state: ModelState, home: Path, current: int | None, *, is_news: bool
) -> ModelState:
    """Take in a CURRENT that a person or Votary 1.0 wrote, which counts as a promotion."""
    trail = _read_numbers(home / HISTORY)
    if current is None:
        return replace(state, current=None, trail=tuple(trail))
    # Votary 1.0, if it was killed, left a spare entry at the end of HISTORY.
    while current in trail and trail[-1] != current:
        trail.pop()
    state = replace(state, trail=tuple(trail)).promoted(current)
    if not is_news:
        return state
    event = Event(
        time=_time_of_change(home / CURRENT),
        user=None,
        action="promote",
        version=current,
        current=current,
        detail=f"{CURRENT} was changed by hand, or by an older Votary.",
    )
    return replace(state, events=(*state.events, event))


def _in_own_folders(numbers: Iterable[int]) -> dict[int, str]:
    return {number: str(number) for number in sorted(numbers)}


def _pointed_version(pointer: bytes | None) -> int | None:
    text = (pointer or b"").decode(errors="replace").strip()
    return int(text) if _VERSION.fullmatch(text) else None


def _numbers(entries: Iterable[str]) -> list[int]:
    return [int(entry) for entry in entries if _VERSION.fullmatch(entry)]


def _read_numbers(path: Path) -> list[int]:
    content = _read_file(path) or b""
    return _numbers(content.decode(errors="replace").split())


def _write_numbers(path: Path, numbers: Iterable[int]) -> None:
    path.write_text("".join(f"{number}\n" for number in numbers))


def _time_of_change(path: Path) -> str:
    try:
        moment = datetime.fromtimestamp(path.stat().st_mtime, UTC)
    except OSError as error:
        raise StoreError(f"Cannot read {path}: {error.strerror}.") from error
    return moment.isoformat(timespec="seconds")


def _read_file(path: Path) -> bytes | None:
    try:
        return path.read_bytes()
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError as error:
        raise StoreError(f"Cannot read {path}: {error.strerror}.") from error


def _entries(folder: Path) -> list[str]:
    try:
        return [path.name for path in folder.iterdir()]
    except (FileNotFoundError, NotADirectoryError):
        return []
    except OSError as error:
        raise StoreError(f"Cannot read {folder}: {error.strerror}.") from error
