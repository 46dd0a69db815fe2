"""Keeps a list of warnings short, however many cells deserve one."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import NamedTuple

from votary.errors import Notice, Remedy

MAX_PER_COLUMN = 3
MAX_WARNINGS = 30

# Excel saves Windows-1252, and a category that it garbles has a warning of its own. Optional
# columns were once left out, and durations were only sent as seconds: neither must stop a strict
# client that was written then. Nor must the blank rows that a spreadsheet leaves below a table.
_PASS_STRICT = {
    "assumed_encoding",
    "closing_blanks",
    "absent_optional_column",
    "new_category",
    "assumed_seconds",
}
_OVERFLOW = Notice(None, None, "Other columns have warnings too.", "more_warnings")


class LazyWarning(NamedTuple):
    """Worded on demand: most warnings are only counted, and suggesting a category is slow."""

    code: str
    describe: Callable[[], str]
    remedy: Remedy | None = None


class WarningCollector:
    """Keeps the first few different warnings of each column, and counts the rest."""

    def __init__(self) -> None:
        self._kept: dict[str | None, dict[object, Notice]] = {}
        self._counts: dict[Notice, int] = {}

    def add(
        self, row: int | None, column: str | None, cell: str, warning: LazyWarning, count: int = 1
    ) -> None:
        """Record `count` warnings about one cell's text."""
        kept, key = self._kept.get(column, {}), (warning.code, cell)
        if key in kept:
            notice = kept[key]
        elif len(kept) < MAX_PER_COLUMN and len(self._counts) < MAX_WARNINGS:
            notice = kept[key] = Notice(
                row, column, warning.describe(), warning.code, remedy=warning.remedy
            )
            self._kept[column] = kept
        else:
            notice = next(reversed(kept.values()), _OVERFLOW)
        self._counts[notice] = self._counts.get(notice, 0) + count

    def notices(self) -> list[Notice]:
        return [replace(notice, count=count) for notice, count in self._counts.items()]


def merge_warnings(notices: Iterable[Notice]) -> list[Notice]:
    """Merge lists of warnings into one short one."""
    warnings = WarningCollector()
    for notice in notices:
        text = notice.statement
        warning = LazyWarning(notice.code, text.__str__, notice.remedy)
        warnings.add(notice.row, notice.column, text, warning, notice.count)
    return warnings.notices()


def refused_if_strict(warnings: Iterable[Notice]) -> list[Notice]:
    return [warning for warning in warnings if warning.code not in _PASS_STRICT]
