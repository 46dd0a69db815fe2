"""Keeps a list of warnings short, however many cells deserve one."""

import re
from collections.abc import Callable, Iterable
from dataclasses import replace

from votary.errors import Notice

MAX_PER_COLUMN = 3
MAX_WARNINGS = 30

_TALLY = re.compile(r" \((\d+) more like it\.\)$")
_OVERFLOW = Notice(None, None, "Other columns have warnings too.")


class WarningCollector:
    """Keeps the first few different warnings of each column, and counts the rest."""

    def __init__(self) -> None:
        self._kept: dict[str | None, dict[object, Notice]] = {}
        self._counts: dict[Notice, int] = {}

    def add(
        self,
        row: int | None,
        column: str | None,
        cause: object,
        describe: Callable[[], str],
        count: int = 1,
    ) -> None:
        """Record `count` warnings with one cause. `describe` runs only if it will be shown."""
        kept = self._kept.get(column, {})
        if cause in kept:
            notice = kept[cause]
        elif len(kept) < MAX_PER_COLUMN and len(self._counts) < MAX_WARNINGS:
            notice = kept[cause] = Notice(row, column, describe())
            self._kept[column] = kept
        else:
            notice = next(reversed(kept.values()), _OVERFLOW)
        self._counts[notice] = self._counts.get(notice, 0) + count

    def notices(self) -> list[Notice]:
        return [
            replace(notice, message=f"{notice.message} ({count - 1} more like it.)")
            if count > 1
            else notice
            for notice, count in self._counts.items()
        ]


def unfold(notice: Notice) -> tuple[str, int]:
    """A warning's own message, and the number of cells that it stands for."""
    message, *tally = _TALLY.split(notice.message)
    return message, 1 + int(tally[0]) if tally else 1


def merge_warnings(notices: Iterable[Notice]) -> list[Notice]:
    """Merge warnings, folded already or not, into one short list."""
    warnings = WarningCollector()
    for notice in notices:
        message, count = unfold(notice)
        warnings.add(notice.row, notice.column, message, message.__str__, count)
    return warnings.notices()
