"""Adding and revoking a store's API keys."""

from collections.abc import Sequence
from dataclasses import dataclass

from votary.errors import InputError, listed, quoted
from votary.store import Store
from votary.store.backend import NAME
from votary.store.keys import Key, KeyScope, new_secret


@dataclass(frozen=True)
class AddedKey:
    """A new key. Its secret exists nowhere else."""

    secret: str
    key: Key
    is_first: bool  # Whether it has closed a store that was open.
    absent_models: list[str]


def add_key(store: Store, name: str, scopes: Sequence[str], models: Sequence[str]) -> AddedKey:
    """Make a key with some scopes, for some models or, with none, for every model."""
    for given in (name, *models):
        if not NAME.fullmatch(given):
            raise InputError(
                f"{quoted(given)} cannot name a key or a model. A name has up to 80 letters, "
                "digits, spaces and _ . + - ( ), and starts with a letter or a digit."
            )
    allowed = [_read_scope(scope) for scope in scopes]
    absent = [model for model in models if not store.versions(model)]
    store.check_writable()
    secret = new_secret()
    ring = store.backend.change_keys(lambda ring: ring.with_key(name, secret, allowed, models))
    return AddedKey(secret, ring.valid[name], len(ring.keys) == 1, absent)


def revoke_key(store: Store, name: str) -> None:
    """Revoke a key by its name, which a new key may then take."""
    store.backend.keys().without_key(name)  # A mistaken store is refused before it is written to.
    store.backend.change_keys(lambda ring: ring.without_key(name))


def _read_scope(text: str) -> KeyScope:
    try:
        return KeyScope(text)
    except ValueError:
        choices = listed(map(str, KeyScope))
        raise InputError(f"There is no scope {quoted(text)}. Choose from {choices}.") from None
