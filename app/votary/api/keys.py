"""API keys."""

import hashlib
import hmac
import os
from collections.abc import Mapping

from votary.errors import InputError

# Probes, and pages that hold no data. Every other path needs a key, even one that doesn't exist.
_OPEN_PATHS = {"/", "/docs", "/docs/", "/openapi.json", "/ping", "/health", "/favicon.ico"}
_OPEN_PREFIXES = ("/health/", "/v2/health/", "/static/")


def is_open(path: str) -> bool:
    return path in _OPEN_PATHS or path.startswith(_OPEN_PREFIXES)


class ApiKeys:
    def __init__(self, setting: str) -> None:
        keys = [os.fsencode(key.strip()) for key in setting.split(",") if key.strip()]
        if setting and not keys:
            raise InputError("VOTARY_API_KEYS is set but holds no key.")
        # Digests all have one length, so the comparison does not leak a key's.
        self._digests = [hashlib.sha256(key).digest() for key in keys]

    def admit(self, headers: Mapping[bytes, bytes]) -> bool:
        if not self._digests:
            return True
        scheme, _, token = headers.get(b"authorization", b"").partition(b" ")
        admitted = False
        for offered in (token if scheme.lower() == b"bearer" else None, headers.get(b"x-api-key")):
            if offered:
                digest = hashlib.sha256(offered.strip()).digest()
                for known in self._digests:
                    admitted |= hmac.compare_digest(digest, known)
        return admitted
