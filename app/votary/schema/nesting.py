"""Objects within a row. The key `age` of the object `user` is the column `user.age`."""

from collections.abc import Iterable, Mapping
from typing import Any

from votary.schema.spelling import fold_text


class Nesting:
    """The objects that a model's columns may lie in. It is false if there are none."""

    def __init__(self, names: Iterable[str]) -> None:
        # By each object's folded name, its keys. The inner dict serves as an ordered set.
        self._keys: dict[str, dict[str, None]] = {}
        for name in names:
            path = name.split(".")
            for depth in range(1, len(path)):
                parent = fold_text(".".join(path[:depth]))
                keys = self._keys.setdefault(parent, {})
                keys[path[depth]] = None

    def __bool__(self) -> bool:
        return bool(self._keys)

    def keys_in(self, name: str) -> list[str]:
        """Return the keys that the model expects in the object of this name."""
        return list(self._keys.get(fold_text(name), ()))

    def flatten(self, row: Mapping[Any, object]) -> Mapping[Any, object]:
        """Replace each object that the model knows with a cell for each of its keys.

        A key that an object lacks is a gap, and so is each key of a null.
        """
        flat = dict(row)
        for name, cell in row.items():
            if not (cell is None or isinstance(cell, Mapping)):
                continue
            expected_keys = self.keys_in(str(name))
            if not expected_keys:
                continue
            entries = _with_gaps(cell or {}, expected_keys)
            inner = {f"{name}.{key}": value for key, value in entries.items()}
            del flat[name]
            flat = {**self.flatten(inner), **flat}
        return flat


def _with_gaps(entries: Mapping[Any, object], expected_keys: list[str]) -> dict[Any, object]:
    """Return an object's entries, and a gap for each expected key that the object lacks."""
    given = {fold_text(str(key)) for key in entries}
    gaps = {key: None for key in expected_keys if fold_text(key) not in given}
    return {**gaps, **entries}
