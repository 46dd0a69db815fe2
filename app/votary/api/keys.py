"""API keys, and the paths that need none."""

import hashlib
import hmac
import os
from collections.abc import Iterator, Mapping

from votary.errors import InputError

# These are probes, and pages that hold no data. Any other path needs a key, even an unknown one.
_OPEN_PATHS = {"/", "/docs", "/docs/", "/openapi.json", "/ping", "/health", "/favicon.ico"}
_OPEN_PREFIXES = ("/health/", "/v2/health/", "/static/")


def is_open(path: str) -> bool:
    """Return whether a path needs no key."""
    return path in _OPEN_PATHS or path.startswith(_OPEN_PREFIXES)


class ApiKeys:
    """The keys that a server accepts, read from a list that is separated by commas."""

    def __init__(self, setting: str) -> None:
        keys = [key.strip() for key in setting.split(",") if key.strip()]
        if setting and not keys:
            raise InputError("VOTARY_API_KEYS is set but holds no key.")
        self._digests = [_digest(os.fsencode(key)) for key in keys]

    def admit(self, headers: Mapping[bytes, bytes]) -> bool:
        """Return whether a request has a valid key, or the server asks for none."""
        if not self._digests:
            return True
        # Every comparison is made, so that the time taken does not tell which key matched.
        admitted = False
        for key in _offered_keys(headers):
            digest = _digest(key)
            for valid_digest in self._digests:
                admitted |= hmac.compare_digest(digest, valid_digest)
        return admitted


def _offered_keys(headers: Mapping[bytes, bytes]) -> Iterator[bytes]:
    scheme, _, token = headers.get(b"authorization", b"").partition(b" ")
    if token and scheme.lower() == b"bearer":
        yield token.strip()
    if b"x-api-key" in headers:
        yield headers[b"x-api-key"].strip()


def _digest(key: bytes) -> bytes:
    """Hash a key. Digests all have one length, so comparing them does not leak a key's length."""
    return hashlib.sha256(key).digest()
