"""Small files, and the shortest way to read them."""

import csv
import io
import struct

import xlsxwriter

from votary.tables import ReadOptions, learn, match, read_table


def as_csv(separator=",", **columns):
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows([columns, *zip(*columns.values(), strict=True)])
    return text.getvalue().encode()


def trained(source, target="y", task=None, **options):
    options = ReadOptions(**options)
    return learn(read_table(source, options, target=target), target, options, task=task)


def trained_on(cells, **options):
    """A table of the column x, a plain column z and a target."""
    flags = [index % 2 for index in range(len(cells))]
    return trained(as_csv(x=cells, z=flags, y=flags), **options)


def scored(source, dataset, **options):
    return match(read_table(source, ReadOptions(**options), schema=dataset.schema), dataset.schema)


def values_of(name, dataset, rows=None):
    return (rows or dataset).values.numbers[:, dataset.schema.index(name)].tolist()


def codes(notices):
    return [notice.code for notice in notices]


def xlsx(**sheets):
    """A cell may be a pair of a number and its format. Text that starts with # is an error."""
    file = io.BytesIO()
    with xlsxwriter.Workbook(file) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for row, cells in enumerate(rows):
                for column, cell in enumerate(cells):
                    if isinstance(cell, tuple):
                        sheet.write(row, column, cell[0], book.add_format({"num_format": cell[1]}))
                    elif str(cell).startswith("#"):
                        sheet.write_formula(row, column, "=1/0", None, cell)
                    else:
                        sheet.write(row, column, cell)
    return file.getvalue()


def xls(cells):
    """An Excel 97 file of one sheet, from cells by row and column. None is a #DIV/0!."""

    def record(kind, layout="", *fields, tail=b""):
        body = struct.pack(f"<{layout}", *fields) + tail
        return struct.pack("<HH", kind, len(body)) + body

    texts = list(dict.fromkeys(cell for cell in cells.values() if isinstance(cell, str)))
    shared = b"".join(struct.pack("<HB", len(text), 0) + text.encode("latin-1") for text in texts)
    book = record(0x809, "HH12x", 0x600, 5) + record(0xFC, "II", *[len(texts)] * 2, tail=shared)
    book += record(0x85, "IHBB", len(book) + 17, 0, 1, 0, tail=b"s") + record(0xA)
    book += record(0x809, "HH12x", 0x600, 16)
    book += b"".join(
        record(0x205, "HHHBB", *place, 0, 7, 1)
        if cell is None
        else record(0xFD, "HHHI", *place, 0, texts.index(cell))
        if isinstance(cell, str)
        else record(0x203, "HHHd", *place, 0, cell)
        for place, cell in cells.items()
    )
    return _compound_file(book + record(0xA))


def _compound_file(stream):
    """The stream's sectors, then the directory, then the table that chains them."""
    count, end, free = max(len(stream) // 512 + 1, 8), 2**32 - 2, 2**32 - 1
    tables = count // 120 + 1
    table = [*range(1, count), end, end, *[end - 1] * tables]

    def entry(name, kind, child, start, size):
        name = f"{name}\0".encode("utf-16-le")
        return struct.pack(
            "<64sHBB3I36xIQ", name, len(name), kind, 1, free, free, child, start, size
        )

    header = struct.pack(
        "<8s16x5H6x9I", bytes.fromhex("d0cf11e0a1b11ae1"), 62, 3, 0xFFFE, 9, 6,
        0, tables, count, 0, 4096, end, 0, end, 0,
    )  # fmt: skip
    header += struct.pack(f"<{tables}I", *range(count + 1, count + 1 + tables))
    directory = entry("Root Entry", 5, 1, end, 0) + entry("Workbook", 2, free, 0, count * 512)
    return (
        header.ljust(512, b"\xff")
        + stream.ljust(count * 512, b"\0")
        + directory.ljust(512, b"\0")
        + struct.pack(f"<{len(table)}I", *table).ljust(tables * 512, b"\xff")
    )
