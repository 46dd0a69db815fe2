"""How large a table may be."""

from dataclasses import dataclass

from votary.errors import TooLargeError

MAX_BYTES = 2**30
MAX_CELLS = 100_000_000
MAX_COLUMNS = 2_000
MAX_LINE_BYTES = 2**22
MAX_CLASSES = 100

# Real tables inflate 5 to 30 times. Small files are let off, as they can do no harm.
MAX_INFLATION = 200
_EXEMPT_BYTES = 2**26
_EXEMPT_CELLS = 2**24
_EXEMPT_BLANK_LINES = 10_000
_BYTES_PER_SHEET_CELL = 16  # Less than any filled cell takes in a sheet's XML.


@dataclass(frozen=True)
class Limits:
    """The limits on one table. None lifts a limit, as for a file that is streamed, not held."""

    max_bytes: int | None = MAX_BYTES
    max_rows: int | None = None  # Only a request has this limit.
    stored_bytes: int | None = None  # The size of the file, if the table comes from one.

    @property
    def largest_size(self) -> int:
        """The most bytes of content that `check_size` lets pass."""
        bounds = [self.max_bytes, self._largest_inflated_size]
        return min((bound for bound in bounds if bound is not None), default=MAX_BYTES)

    def check_size(self, size: int) -> None:
        """Refuse content that is too large, in itself or for the file that it comes from."""
        self.check_bytes(size)
        self.check_inflation(size)

    def check_bytes(self, size: int) -> None:
        """Refuse content that is too large in itself."""
        if self.max_bytes is not None and size > self.max_bytes:
            state = " once inflated" if size > (self.stored_bytes or 0) else ""
            raise TooLargeError(f"The table is over the limit of {self.max_bytes:,} bytes{state}.")

    def check_inflation(self, size: int) -> None:
        """Refuse content that is too large for the file that it comes from."""
        largest = self._largest_inflated_size
        if largest is not None and size > largest:
            raise TooLargeError(
                f"The file inflates to over {MAX_INFLATION} times its size, which is the limit. "
                "If it is a real table, save it as uncompressed CSV."
            )

    def check_blank_lines(self, count: int) -> None:
        """Refuse too many blank lines. They are not rows, but each takes time to skip."""
        if self.max_rows is None:
            return
        most_lines = max(2 * self.max_rows, _EXEMPT_BLANK_LINES)
        if count > most_lines:
            raise TooLargeError(f"The table is over the limit of {most_lines:,} blank lines.")

    def check_shape(self, rows: int, columns: int) -> None:
        """Refuse too many rows, columns or cells."""
        if columns > MAX_COLUMNS:
            raise TooLargeError(f"The table has {columns:,} columns; the limit is {MAX_COLUMNS:,}.")
        if self.max_rows is not None and rows > self.max_rows:
            raise TooLargeError(f"The table is over the limit of {self.max_rows:,} rows.")
        self.check_cells(rows * columns)

    def check_cells(self, cells: int) -> None:
        """Refuse too many cells. An empty one takes no room in some formats, but does in memory."""
        if self.max_bytes is not None:
            most_cells = min(MAX_CELLS, self.max_bytes)
            if cells > most_cells:
                raise TooLargeError(f"The table is over the limit of {most_cells:,} cells.")
        if self.stored_bytes is None:
            return
        if cells > max(_EXEMPT_CELLS, MAX_INFLATION * self.stored_bytes):
            raise TooLargeError(
                f"The table has over {MAX_INFLATION} cells for each byte of its file, which is the "
                "limit. If it is a real table, save it as uncompressed CSV."
            )

    def check_sheet(self, rows: int, columns: int) -> None:
        """Refuse too large a sheet. One far-off cell makes it a huge rectangle of empty cells."""
        most_cells = (self.max_bytes or MAX_BYTES) // _BYTES_PER_SHEET_CELL
        Limits(max_bytes=most_cells).check_shape(rows, columns)
        self.check_inflation(_BYTES_PER_SHEET_CELL * rows * columns)

    @property
    def _largest_inflated_size(self) -> int | None:
        if self.stored_bytes is None:
            return None
        return max(_EXEMPT_BYTES, MAX_INFLATION * self.stored_bytes)
