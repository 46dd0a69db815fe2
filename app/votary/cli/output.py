"""What commands print: results on standard output, and all else on standard error.

Users' text is never read as Rich markup, nor by the terminal as a control code.
"""

import json
import sys
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

from votary.cli.flags import as_flags, worded
from votary.errors import Notice, VotaryError, counted, listed, quoted
from votary.support.text import printable

if TYPE_CHECKING:
    from rich.console import Console

    from votary.schema import Schema
    from votary.tables import ReadSummary

_NAMED_COLUMNS = 5  # More would crowd a brief summary.


def _console(*, stderr: bool) -> "Console":
    from rich.console import Console

    stream = sys.stderr if stderr else sys.stdout
    width = None if stream.isatty() else 10_000  # Nothing is cut or folded in a log or a pipe.
    return Console(file=stream, width=width, markup=False, highlight=False, emoji=False)


def show_json(document: object) -> None:
    print(json.dumps(document, indent=2, default=_as_json), flush=True)


def _as_json(value: object) -> object:
    return value.to_json(as_flags) if isinstance(value, Notice) else vars(value)


def show_text(
    text: str, *, stderr: bool = False, style: str | None = None, wrap: bool = False
) -> None:
    """`wrap` breaks a terminal's lines between words, which suits prose but not a command."""
    lines = map(printable, text.split("\n"))
    _console(stderr=stderr).print("\n".join(lines), style=style, soft_wrap=not wrap)


def show_warning(warning: str | Notice) -> None:
    show_text(f"Warning: {worded(warning)}", stderr=True, style="yellow", wrap=True)


def show_error(error: str | VotaryError) -> None:
    show_text(f"Error: {worded(error)}", stderr=True, style="red")


def show_table(
    headings: Sequence[str],
    rows: Iterable[Sequence[str]],
    *,
    right: Iterable[int] = (),
    stderr: bool = False,
    tight: bool = False,
) -> None:
    """`right` lists the columns to align right. A `tight` table has no blank lines around it."""
    from rich import box
    from rich.table import Table

    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True, show_edge=not tight)
    numeric = set(right)
    for index, heading in enumerate(map(printable, headings)):
        table.add_column(heading, justify="right" if index in numeric else "left", overflow="fold")
    for row in rows:
        table.add_row(*map(printable, row))
    _console(stderr=stderr).print(table)


def show_read_summary(reading: "ReadSummary", *, stderr: bool = False) -> None:
    """How a file was read: each column's type, and every decision behind it."""
    show_text(f"{reading.rows:,} rows, {len(reading.columns):,} columns.", stderr=stderr)
    for note in reading.worded_notes(as_flags):
        show_text(note, stderr=stderr)
    rows = ((c.name, c.type, f"{c.missing:,}", c.note(as_flags)) for c in reading.columns)
    show_table(("Column", "Type", "Missing", "Note"), rows, right=[2], stderr=stderr)


def show_brief_read_summary(reading: "ReadSummary", schema: "Schema") -> None:
    """The columns that a model will use, by type, and those that it will not."""
    by_type: dict[str, list[str]] = defaultdict(list)
    for column in schema.columns:
        by_type[column.type].append(column.name)
    used = "; ".join(
        f"{kind} {listed(names)}" if len(names) <= _NAMED_COLUMNS else f"{len(names):,} {kind}"
        for kind, names in by_type.items()
    )
    sentences = [f"{reading.rows:,} rows, {len(reading.columns):,} columns: {used}."]
    unused = set(schema.left_out) - {schema.weight}
    if left_out := [f"{quoted(c.name)} ({c.type})" for c in reading.columns if c.name in unused]:
        more = ", ..." * (len(left_out) > _NAMED_COLUMNS)
        sentences.append(
            f"Left out: {', '.join(left_out[:_NAMED_COLUMNS])}{more}; --full says why."
        )
    show_text(" ".join([*sentences, *reading.worded_notes(as_flags)]), wrap=True)


@contextmanager
def progress_bar(label: str) -> Iterator[Callable[..., None]]:
    """Yield a function that takes the work done, the work in all, and any other `stage`'s label."""
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TimeElapsedColumn

    columns = ("{task.description}", BarColumn(), TaskProgressColumn(), TimeElapsedColumn())
    bar = Progress(*columns, console=_console(stderr=True))
    task = bar.add_task(label, total=None)

    def advance(done: float, total: float, stage: str = label) -> None:
        bar.start()  # Only now, so that an error before any work stands alone.
        bar.update(task, completed=done, total=total, description=stage)

    try:
        yield advance
    finally:
        if bar.live.is_started:
            bar.stop()


def show_rejected(count: int, faults: Iterable[Notice], where: str = "") -> None:
    if count:
        show_error(f"Set aside {counted(count, 'bad row')}{where}. Rows count from 0:")
        for line in dict.fromkeys(map(worded, faults)):  # Stray quotes give many rows one reason.
            show_text(f"  {line}", stderr=True)
