"""Who is calling, and what their key allows."""

import logging
import os
from contextvars import ContextVar
from dataclasses import dataclass

from votary.errors import InputError, StoreError
from votary.store.keys import Key, KeyRing, KeyScope, digest

logger = logging.getLogger("votary")


@dataclass(frozen=True, slots=True)
class Caller:
    """The sender of a request."""

    key_name: str | None  # Only a key in the store has a name.
    scopes: frozenset[KeyScope]
    models: tuple[str, ...] | None  # None stands for every model.

    @classmethod
    def with_key(cls, key: Key) -> "Caller":
        return cls(key.name, frozenset(key.scopes), key.models or None)

    def may_use(self, model: str) -> bool:
        return self.models is None or model in self.models


UNRESTRICTED = Caller(None, frozenset(KeyScope), None)
STRANGER = Caller(None, frozenset(), ())

# The transport sets this for each request, and `Service.find` holds every route to it.
CALLER: ContextVar[Caller] = ContextVar("caller", default=UNRESTRICTED)


class AcceptedKeys:
    """The keys of a server: those in its settings, which may do anything, and the store's."""

    def __init__(self, setting: str) -> None:
        keys = [key.strip() for key in setting.split(",") if key.strip()]
        if setting and not keys:
            raise InputError("VOTARY_API_KEYS is set but holds no key.")
        self._of_settings = {digest(os.fsencode(key)): UNRESTRICTED for key in keys}
        self._ring: KeyRing | None = None
        self._fault: str | None = None
        self._were_required = bool(keys)
        self.callers = self._of_settings  # By the key's hash.
        self._recognised: dict[bytes, Caller] = {}  # The valid keys that requests have borne.
        self.are_required = True  # The store may have keys, until it is known to have none.

    @property
    def are_known(self) -> bool:
        """Whether the store's keys have been read."""
        return self._ring is not None

    def caller_with(self, key: bytes) -> Caller:
        """Return the holder of a key. Hashing is slow, so a valid key is hashed only once."""
        # `follow` replaces this after the callers, so a revoked key never enters the new one.
        recognised = self._recognised
        caller = recognised.get(key)
        if caller is None:
            caller = self.callers.get(digest(key), STRANGER)
            if caller is not STRANGER:
                recognised[key] = caller
        return caller

    def follow(self, ring: KeyRing | StoreError) -> None:
        """Take the store's keys. Neither their loss nor damage to them ever opens a server."""
        if isinstance(ring, StoreError):
            if str(ring) != self._fault:
                logger.error("%s", ring)
            self._fault = str(ring)
            self.are_required = True
            return
        if ring != self._ring:
            valid = ring.valid.values()
            of_store = {bytes.fromhex(key.sha256): Caller.with_key(key) for key in valid}
            self.callers = of_store | self._of_settings
            self._recognised = {}
            self._ring = ring
        self._fault = None
        self._were_required |= bool(ring.keys)
        self.are_required = self._were_required
