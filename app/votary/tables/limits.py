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
SHORT_TEXT = 200  # Bytes. No text this short can outweigh its own cell by much.
_BYTES_PER_SHEET_CELL = 16  # Less than any filled cell takes in a sheet's XML.


@dataclass(frozen=True)
class Limits:
    """None lifts a limit, for a file that is streamed rather than held."""

    max_bytes: int | None = MAX_BYTES
    max_rows: int | None = None
    stored: int | None = None  # The size of the file, if the table comes from one.

    def check_bytes(self, size: int, *, inflated: bool) -> None:
        if self.max_bytes is not None and size > self.max_bytes:
            state = " once inflated" if inflated else ""
            raise TooLargeError(f"The table is over the limit of {self.max_bytes:,} bytes{state}.")

    def check_size(self, size: int) -> None:
        """Refuse `size` bytes of content, from the file."""
        self.check_bytes(size, inflated=size > (self.stored or 0))
        self.check_inflation(size)

    def check_inflation(self, size: int) -> None:
        if self.stored is not None and size > max(_EXEMPT_BYTES, MAX_INFLATION * self.stored):
            raise TooLargeError(
                f"The file inflates to over {MAX_INFLATION} times its size, which is the limit. "
                "If it is a real table, save it as uncompressed CSV."
            )

    def check_blank_lines(self, count: int) -> None:
        """They are no rows, but each takes time to skip."""
        if self.max_rows is not None and count > (most := max(2 * self.max_rows, 10_000)):
            raise TooLargeError(f"The table is over the limit of {most:,} blank lines.")

    def check_shape(self, rows: int, columns: int) -> None:
        if columns > MAX_COLUMNS:
            raise TooLargeError(f"The table has {columns:,} columns; the limit is {MAX_COLUMNS:,}.")
        if self.max_rows is not None and rows > self.max_rows:
            raise TooLargeError(f"The table is over the limit of {self.max_rows:,} rows.")
        self.check_cells(rows * columns)

    def check_cells(self, cells: int) -> None:
        """An empty cell takes no room in some formats, but it does in memory."""
        if self.max_bytes is not None and cells > (most := min(MAX_CELLS, self.max_bytes)):
            raise TooLargeError(f"The table is over the limit of {most:,} cells.")
        if self.stored is not None and cells > max(_EXEMPT_CELLS, MAX_INFLATION * self.stored):
            raise TooLargeError(
                f"The table has over {MAX_INFLATION} cells for each byte of its file, which is the "
                "limit. If it is a real table, save it as uncompressed CSV."
            )

    def check_sheet(self, rows: int, columns: int) -> None:
        """A sheet is loaded as a full rectangle, so one far-off cell could exhaust memory."""
        most_cells = (self.max_bytes or MAX_BYTES) // _BYTES_PER_SHEET_CELL
        Limits(most_cells).check_shape(rows, columns)
        self.check_inflation(_BYTES_PER_SHEET_CELL * rows * columns)
