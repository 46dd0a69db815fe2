"""What a file of the spool holds: a line of JSON for each record, and for whatever goes with it."""

import logging
from collections.abc import Iterable, Iterator
from typing import BinaryIO

import msgspec

from votary.records.documents import Document
from votary.records.writing import NewRecord, NewRecords, UntoldAnswer

logger = logging.getLogger("votary")

# To change a line, or the fields of what it holds, raise the format and keep a reader for this one.
FORMAT = 1
BATCH_BYTES = 2 * 2**20  # This bounds a transaction, and the memory that a reader takes.


class _Extra(msgspec.Struct, omit_defaults=True):
    """A line that is not a record. It is an object, where a record is an array."""

    document: Document | None = None
    untold: UntoldAnswer | None = None


_encode_lines = msgspec.json.Encoder().encode_lines
_decoder: msgspec.json.Decoder[NewRecord | _Extra] = msgspec.json.Decoder(NewRecord | _Extra)


def as_lines(new: NewRecords, written: set[Document]) -> bytes:
    """Spell some records, after any of their documents that are not yet written in the file."""
    if new.documents <= written and not new.untold:
        return _encode_lines(new.records)
    documents = [_Extra(document=document) for document in new.documents - written]
    untold = [_Extra(untold=answer) for answer in new.untold]
    return _encode_lines([*documents, *new.records, *untold])


def count_records(lines: Iterable[bytes]) -> int:
    """Count the records among some lines, without parsing them."""
    return sum(line.endswith(b"]\n") for line in lines)


def read_batches(file: BinaryIO) -> Iterator[NewRecords]:
    """Yield a file's records, a transaction's worth at a time, with the documents so far."""
    documents: set[Document] = set()
    while lines := file.readlines(BATCH_BYTES):
        batch = NewRecords([], set(documents), [])
        for line in lines:
            try:
                item = _decoder.decode(line)
            except (msgspec.DecodeError, UnicodeDecodeError):
                # A line with no end was cut short by a crash, so its answer was never sent.
                if line.endswith(b"\n"):
                    logger.error("A line of %s is damaged, and is passed over.", file.name)
                continue
            if isinstance(item, NewRecord):
                batch.records.append(item)
            elif item.document:
                batch.documents.add(item.document)
            elif item.untold:
                batch.untold.append(item.untold)
        documents = batch.documents
        yield batch
