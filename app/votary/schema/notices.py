"""Keeps a list of warnings short, however many cells deserve one."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import NamedTuple

from votary.errors import Notice, Remedy

MAX_PER_COLUMN = 3
MAX_WARNINGS = 30

# The codes of the warnings that do not fail a strict request.
_PASS_STRICT = {
    # Excel saves Windows-1252, and a category that a wrong guess garbles has its own warning.
    "assumed_encoding",
    # A spreadsheet leaves blank rows below a table.
    "closing_blanks",
    # A stored version that has an optional column promises to do without a known value there.
    "absent_optional_column",
    "new_category",
    # Seconds are the documented unit of a bare number for a duration.
    "assumed_seconds",
}
_OVERFLOW = Notice.general("Other columns have warnings too.", "more_warnings")


class LazyWarning(NamedTuple):
    """A warning whose statement is written on demand.

    Most warnings are only counted, and suggesting a category is slow.
    """

    code: str
    describe: Callable[[], str]
    remedy: Remedy | None = None


class WarningCollector:
    """Keeps the first few different warnings of each column, and counts the rest."""

    def __init__(self) -> None:
        self._kept: dict[str | None, dict[tuple[str, str], Notice]] = {}  # By column.
        self._counts: dict[Notice, int] = {}

    def add(
        self, row: int | None, column: str | None, cell: str, warning: LazyWarning, count: int = 1
    ) -> None:
        """Record `count` warnings about one cell's text."""
        kept = self._kept.get(column, {})
        key = (warning.code, cell)
        if key in kept:
            notice = kept[key]
        elif len(kept) < MAX_PER_COLUMN and len(self._counts) < MAX_WARNINGS:
            notice = Notice(row, column, warning.describe(), warning.code, remedy=warning.remedy)
            kept[key] = notice
            self._kept[column] = kept
        else:
            # With no room left, the warning is counted under the column's last one.
            notice = next(reversed(kept.values()), _OVERFLOW)
        self._counts[notice] = self._counts.get(notice, 0) + count

    def notices(self) -> list[Notice]:
        """Return the warnings that were kept, each with the number of cells that it stands for."""
        return [replace(notice, count=count) for notice, count in self._counts.items()]


def merge_warnings(notices: Iterable[Notice]) -> list[Notice]:
    """Merge lists of warnings into one short one."""
    collector = WarningCollector()
    for notice in notices:
        warning = LazyWarning(notice.code, notice.statement.__str__, notice.remedy)
        collector.add(notice.row, notice.column, notice.statement, warning, notice.count)
    return collector.notices()


def refused_if_strict(warnings: Iterable[Notice]) -> list[Notice]:
    """Return the warnings that fail a strict request."""
    return [warning for warning in warnings if warning.code not in _PASS_STRICT]
