"""Which models and versions there are, and which version is current."""

import errno
import os
import re
from collections.abc import Callable, Hashable, Iterator, Mapping
from contextlib import contextmanager
from itertools import chain, groupby
from pathlib import Path
from typing import Any

from votary.errors import InputError, NotFoundError, Remedy, StoreError, listed, quoted
from votary.store import format
from votary.store.model import StoredModel
from votary.support.files import check_not_url, move
from votary.support.locks import LOCK, locked, scratch_folder

CURRENT = "CURRENT"
HISTORY = "HISTORY"  # The versions that have been current, oldest first.
HIGHEST = "HIGHEST"  # The highest number ever given, which outlasts that version's folder.

_NAME = re.compile(r"\w[\w .+()-]{0,79}")
_VERSION = re.compile(r"[1-9][0-9]{0,17}")


def check_name(name: str) -> str:
    """Return a model's name, or raise if it could not be a folder's."""
    if not _NAME.fullmatch(name):
        advice = (
            "Give {} up to 80 letters, digits, spaces and _ . + - ( ), starting with a letter or "
            "a digit."
        )
        raise InputError(f"{quoted(name)} cannot name a model.", remedy=Remedy("name", (), advice))
    return name


class Store:
    """A folder of models, each with its numbered versions."""

    def __init__(self, root: str | os.PathLike[str] | None = None) -> None:
        self.root = Path(root or os.environ.get("VOTARY_MODELS") or "models")
        check_not_url(self.root, "The store, a folder of models,")

    def names(self) -> list[str]:
        return sorted(name for name in _entries(self.root) if self._is_model(name))

    def versions(self, name: str) -> list[int]:
        entries = _entries(self.root / name) if _NAME.fullmatch(name) else []
        return sorted(int(entry) for entry in entries if _VERSION.fullmatch(entry))

    def current(self, name: str) -> int | None:
        """Return the version to serve, or None if none has been promoted."""
        try:
            text = (self.root / name / CURRENT).read_text(errors="replace").strip()
        except FileNotFoundError:
            return None
        except OSError as error:
            raise StoreError(f"Cannot read {error.filename}: {error.strerror}.") from error
        if not _VERSION.fullmatch(text):
            raise StoreError(
                f"Model {name!r} has a damaged {CURRENT} file. `votary promote` rewrites it."
            )
        return int(text)

    def choose(self, name: str | None) -> str:
        """Return the named model or, with no name, the only one."""
        names = self.names()
        if name is None and len(names) == 1:
            return names[0]
        if name is None and names:
            remedy = Remedy("model", advice="Choose one with {}.")
            raise InputError(f"There are several models: {listed(names)}.", remedy=remedy)
        if name is None or name not in names:
            wanted = "" if name is None else f" {quoted(name)}"
            advice = f"Choose from {listed(names)}" if names else "Run `votary train` first"
            raise NotFoundError(f"There is no model{wanted} in {self.root}. {advice}.")
        return name

    def folder(self, name: str, version: int | None = None) -> Path:
        """Return the folder of a version, or of the current one."""
        versions = self.versions(name) or self.versions(self.choose(name))
        if version is None:
            version = self.current(name)
        if version is None:
            raise NotFoundError(
                f"Model {name!r} has no current version. "
                f"Choose from {listed(versions)} with `votary promote`."
            )
        if version not in versions:
            raise NotFoundError(
                f"Model {name!r} has no version {quoted(version)}. Choose from {listed(versions)}."
            )
        return self.root / name / str(version)

    def load(self, name: str, version: int | None = None) -> StoredModel:
        return format.read(self.folder(name, version))

    def manifest(self, name: str, version: int | None = None) -> dict[str, Any]:
        """Read all that can be known of a version without loading it."""
        return format.read_manifest(self.folder(name, version))

    def fingerprint(self, name: str, version: int) -> Hashable:
        """Return a value that changes if a version is replaced, repaired or still being copied."""
        folder = self.folder(name, version)
        try:
            files = [(path.name, path.stat()) for path in sorted(folder.iterdir())]
        except OSError as error:
            raise StoreError(f"Cannot read {error.filename}: {error.strerror}.") from error
        return version, *((file, stat.st_size, stat.st_ctime_ns) for file, stat in files)

    def files(self, name: str) -> list[Path]:
        """List every file that the store keeps for a model."""
        home = self.root / name
        stored = (path for number in self.versions(name) for path in home.glob(f"{number}/*"))
        return [home / CURRENT, home / HISTORY, home / HIGHEST, *stored]

    def check_writable(self) -> None:
        """Fail now, not after minutes of training."""
        nearest = next(path for path in (self.root, *self.root.absolute().parents) if path.exists())
        if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
            raise StoreError(f"Cannot write to {self.root}: {nearest} is not a writable folder.")

    def publish(
        self,
        name: str,
        model: StoredModel,
        estimators: Mapping[str, Any] | None,
        replaces: Callable[[int | None], bool],
    ) -> tuple[int, bool]:
        """Store the next version, and return its number and whether it has become current.

        `replaces` is asked, under the lock, whether it is to replace the version now current.
        """
        home = self.root / check_name(name)
        with self._staging() as stage:
            draft = stage / "draft"
            (draft / "1").mkdir(parents=True)
            format.write(draft / "1", model, estimators)
            if not home.exists() and _create_model(draft, home, promote=replaces(None)):
                return 1, replaces(None)
            with locked(home):
                version = self._highest(name) + 1
                promote = replaces(self._current_if_sound(name))
                # All that needs disk space is written before anything is renamed.
                _write_numbers(stage / HIGHEST, [version])
                if promote:
                    _write_pointers(stage, [*self._history(name), version])
                _move_pointers(stage, home, HIGHEST)
                move(draft / "1", home / str(version))
                if promote:
                    _move_pointers(stage, home, HISTORY, CURRENT)
                return version, promote

    def promote_over(self, name: str, version: int, current: int | None) -> bool:
        """Make a version current, unless `current` has been replaced meanwhile."""
        with self._changing(name) as stage:
            unchanged = self._current_if_sound(name) == current
            if unchanged:
                self._make_current(stage, name, version)
            return unchanged

    def rollback(self, name: str) -> StoredModel:
        """Undo the last promotion that still stands, and return the version now current."""
        self.current(self.choose(name))  # Without a sound CURRENT there is no "before".
        with self._changing(name) as stage:
            history = self._history(name)[:-1]
            if not history:
                raise InputError(f"Model {name!r} has no earlier current version to return to.")
            try:
                model = self.load(name, history[-1])
            except (NotFoundError, StoreError) as error:
                raise StoreError(
                    f"Cannot roll back to version {history[-1]}; `votary promote` can make "
                    f"another one current. {error}"
                ) from error
            _write_pointers(stage, history)
            _move_pointers(stage, self.root / name, CURRENT, HISTORY)
            return model

    def delete(self, name: str, version: int) -> None:
        """Remove a version that is not current. Rollbacks then pass over it."""
        self.folder(name, version)
        with self._changing(name) as stage:
            folder = self.folder(name, version)
            if version == self.current(name):
                raise InputError(
                    f"Version {version} of model {name!r} is current. "
                    "Run `votary promote` or `votary rollback` first."
                )
            others = (entry for entry in self._history(name) if entry != version)
            _write_numbers(stage / HISTORY, [entry for entry, _ in groupby(others)])
            _move_pointers(stage, self.root / name, HISTORY)
            folder.rename(stage / "deleted")  # At once, so that no server sees half of it.

    @contextmanager
    def _staging(self) -> Iterator[Path]:
        """Yield a hidden folder on the store's file system, so that a crash loses nothing."""
        try:
            self.root.mkdir(parents=True, exist_ok=True)
            with scratch_folder(self.root, ".staging-") as stage:
                yield stage
        except OSError as error:
            raise StoreError(f"Cannot write to {self.root}: {error.strerror or error}.") from error

    @contextmanager
    def _changing(self, name: str) -> Iterator[Path]:
        """Lock a model, and yield a staging folder."""
        with self._staging() as stage, locked(self.root / name):
            # An older release kept no such file, and a version may have been copied in.
            _write_numbers(stage / HIGHEST, [self._highest(name)])
            _move_pointers(stage, self.root / name, HIGHEST)
            yield stage

    def _make_current(self, stage: Path, name: str, version: int) -> None:
        self.folder(name, version)  # It may have been deleted meanwhile.
        history = self._history(name)
        _write_pointers(stage, history if history[-1:] == [version] else [*history, version])
        _move_pointers(stage, self.root / name, HISTORY, CURRENT)

    def _current_if_sound(self, name: str) -> int | None:
        """Return the current version. A damaged pointer names none, so a promotion mends it."""
        try:
            return self.current(name)
        except StoreError:
            return None

    def _highest(self, name: str) -> int:
        recorded = (_read_numbers(self.root / name / file) for file in (HIGHEST, HISTORY, CURRENT))
        return max(chain([0], self.versions(name), *recorded))

    def _is_model(self, name: str) -> bool:
        try:
            return bool(self.versions(name))
        except StoreError:  # It may be one, and must not hide the others.
            return name != "lost+found"

    def _history(self, name: str) -> list[int]:
        """Return the history up to the current version.

        CURRENT alone decides. The two files are replaced in the order that leaves, after a
        crash between them, only a spare entry at the end of HISTORY, which is dropped here.
        """
        history = _read_numbers(self.root / name / HISTORY)
        try:
            current = self.current(name)
        except StoreError:
            return history
        if current not in history:
            return [*history, current] if current else []
        while history[-1] != current:
            history.pop()
        return history


def _entries(folder: Path) -> list[str]:
    try:
        return [path.name for path in folder.iterdir()]
    except (FileNotFoundError, NotADirectoryError):
        return []
    except OSError as error:
        raise StoreError(f"Cannot read {folder}: {error.strerror}.") from error


def _create_model(draft: Path, home: Path, *, promote: bool) -> bool:
    """Make a draft the model's whole folder in one rename, unless a rival gets there first."""
    (draft / LOCK).touch()
    _write_numbers(draft / HIGHEST, [1])
    if promote:
        _write_pointers(draft, [1])
    try:
        move(draft, home)
    except OSError as error:
        if error.errno not in (errno.ENOTEMPTY, errno.EEXIST):
            raise
        return False
    return True


def _read_numbers(path: Path) -> list[int]:
    entries = path.read_text(errors="replace").split() if path.exists() else []
    return [int(entry) for entry in entries if _VERSION.fullmatch(entry)]


def _write_numbers(path: Path, numbers: list[int]) -> None:
    path.write_text("".join(f"{number}\n" for number in numbers))


def _write_pointers(folder: Path, history: list[int]) -> None:
    _write_numbers(folder / HISTORY, history)
    _write_numbers(folder / CURRENT, history[-1:])


def _move_pointers(source: Path, home: Path, *order: str) -> None:
    for pointer in order:
        move(source / pointer, home / pointer)
