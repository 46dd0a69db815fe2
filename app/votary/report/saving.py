"""Writing a report or a picture, so that the file appears whole or not at all."""

import tempfile
from pathlib import Path

from votary.errors import InputError
from votary.store.staging import move


def save(content: bytes, path: Path) -> None:
    try:
        if path.exists() and not path.is_file():  # A pipe or a device must not be replaced.
            path.write_bytes(content)
            return
        home = path.resolve()
        home.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".votary-draft-", dir=home.parent) as folder:
            (draft := Path(folder, "draft")).write_bytes(content)
            move(draft, home)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from None
