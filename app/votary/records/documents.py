"""JSON that many records share, and the hashes that stand for texts."""

import hashlib
from typing import NamedTuple

import orjson


class Document(NamedTuple):
    """A version's description, or a table's column names. A record holds only its digest."""

    digest: int
    content: str

    @classmethod
    def of(cls, value: object) -> "Document":
        content = orjson.dumps(value, option=orjson.OPT_SERIALIZE_NUMPY).decode()
        return cls(digest_of(content), content)


def digest_of(text: str) -> int:
    """Hash a text to 64 bits. The formula is part of the stored format."""
    return int.from_bytes(hashlib.sha256(text.encode()).digest()[:8], signed=True)
