"""Named API keys, of which the store holds only hashes."""

import hashlib
import secrets
from collections.abc import Iterable
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Annotated, Literal, Self

from msgspec import Meta

from votary.errors import InputError, NotFoundError, listed, quoted
from votary.store.model import timestamp
from votary.store.state import current_user

_PREFIX = "votary_"  # It lets a scanner of secrets know a key, and no key starts with a dash.


class KeyScope(StrEnum):
    """A group of routes that a key may be allowed."""

    PREDICT = "predict"
    FEEDBACK = "feedback"
    READ = "read"
    METRICS = "metrics"


@dataclass(frozen=True, kw_only=True)
class Key:
    """What is known of one key."""

    name: str
    sha256: Annotated[str, Meta(pattern="^[0-9a-f]{64}$")]
    scopes: tuple[KeyScope, ...]
    models: tuple[str, ...]  # With none, the key is for every model.
    created: str
    created_by: str
    revoked: str | None = None
    revoked_by: str | None = None


@dataclass(frozen=True)
class KeyRing:
    """Every key that a store has had. Revoked keys stay, and so keep the store closed."""

    keys: tuple[Key, ...] = ()
    format: Literal[1] = 1

    @property
    def valid(self) -> dict[str, Key]:
        """The keys that have not been revoked, by name."""
        return {key.name: key for key in self.keys if key.revoked is None}

    def with_key(
        self, name: str, secret: str, scopes: Iterable[KeyScope], models: Iterable[str]
    ) -> Self:
        """Add the hash of a new key."""
        if name in self.valid:
            raise InputError(f"There is already a key {quoted(name)}. Revoke it, or name another.")
        key = Key(
            name=name,
            sha256=digest(secret.encode()).hex(),
            scopes=tuple(dict.fromkeys(scopes)),
            models=tuple(dict.fromkeys(models)),
            created=timestamp(),
            created_by=current_user(),
        )
        return replace(self, keys=(*self.keys, key))

    def without_key(self, name: str) -> Self:
        """Mark a key as revoked."""
        target = self.valid.get(name)
        if target is None:
            raise NotFoundError(
                f"There is no valid key {quoted(name)}. Choose from {listed(self.valid)}."
            )
        revoked = replace(target, revoked=timestamp(), revoked_by=current_user())
        return replace(self, keys=tuple(revoked if key is target else key for key in self.keys))


def new_secret() -> str:
    """Make a key. With 256 random bits it cannot be guessed, so a quick hash protects it."""
    return _PREFIX + secrets.token_hex(32)


def digest(secret: bytes) -> bytes:
    """Hash a key."""
    return hashlib.sha256(secret).digest()
