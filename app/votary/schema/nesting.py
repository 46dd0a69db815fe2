"""Objects within a row. The key `age` of the object `user` is the column `user.age`."""

from collections.abc import Iterable, Mapping
from typing import Any

from votary.schema.spelling import fold_text


class Nesting:
    """The objects that a model's columns may lie in."""

    def __init__(self, names: Iterable[str]) -> None:
        self._keys: dict[str, dict[str, None]] = {}
        for name in names:
            path = name.split(".")
            for depth in range(1, len(path)):
                self._keys.setdefault(fold_text(".".join(path[:depth])), {})[path[depth]] = None

    def __bool__(self) -> bool:
        return bool(self._keys)

    def keys_in(self, name: str) -> list[str]:
        return list(self._keys.get(fold_text(name), ()))

    def flatten(self, row: Mapping[Any, object]) -> Mapping[Any, object]:
        """A key that an object lacks is a gap, and so is each key of a null."""
        flat = dict(row)
        for name, cell in row.items():
            if not (cell is None or isinstance(cell, Mapping)):
                continue
            if keys := self.keys_in(str(name)):
                given = {fold_text(str(key)) for key in cell or ()}
                gaps = {key: None for key in keys if fold_text(key) not in given}
                inner = {f"{name}.{key}": value for key, value in (gaps | dict(cell or {})).items()}
                del flat[name]
                flat = {**self.flatten(inner), **flat}
        return flat
