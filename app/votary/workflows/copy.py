"""Copying a store, with its histories and keys, between folders and buckets."""

from dataclasses import dataclass, replace
from functools import partial

from votary.errors import InputError, NotFoundError, StoreError, listed
from votary.store import ModelState, Store
from votary.store.format import ESTIMATORS, copy_files, read_manifest, read_shared_files
from votary.store.keys import KeyRing
from votary.store.shared_files import sharing
from votary.store.versions import current_of, new_place


@dataclass(frozen=True)
class Copy:
    """What a copy of a store has done."""

    copied: list[str]
    already_there: list[str]  # The models that an earlier run had copied.
    keys: int
    notes: list[str]


def copy_store(source: Store, destination: Store) -> Copy:
    """Copy every model and the keys. Each model arrives whole, and none is overwritten."""
    snapshot = source.backend.snapshot()
    ring = snapshot.keys
    if isinstance(ring, StoreError):
        raise ring
    if not (snapshot.models or ring.keys):
        raise NotFoundError(f"There is no model in {source.root}, so there is nothing to copy.")
    states = {name: _sound(state) for name, state in snapshot.models.items()}
    destination.check_writable()
    present = [name for name in states if _is_taken(destination.state(name))]
    different = [name for name in present if not _is_same(source, destination, name, states[name])]
    if different:
        raise InputError(
            f"{destination.root} has other versions or another history of {listed(different)}. "
            "Nothing was copied. Copy to an empty place."
        )

    if ring.keys:  # The keys go first, so that no server of the destination is ever open.
        destination.backend.change_keys(partial(_with_keys, ring))
    # Code that is not trusted must not become so by a move.
    leaves_code = destination.trusts_code and not source.trusts_code
    copied = [name for name in states if name not in present]
    for name in copied:
        _copy_model(source, destination, name, states[name], leaves_code=leaves_code)
    notes = []
    if leaves_code and copied:
        notes.append(
            f"Any {ESTIMATORS} was left out, since it is code and the bucket is not trusted. "
            "The models predict without it."
        )
    return Copy(copied, present, len(ring.valid), notes)


def _copy_model(
    source: Store, destination: Store, name: str, state: ModelState, *, leaves_code: bool
) -> None:
    places = {version: new_place() for version in state.versions}

    def install(found: ModelState) -> ModelState:
        if _is_taken(found):
            raise InputError(f"Another writer has just made {name!r} in {destination.root}.")
        return replace(state, versions=places, highest=max(state.highest, found.highest))

    shared: dict[str, bytes] = {}
    with destination.backend.staging() as drafts:
        for version, place in places.items():
            if leaves_code:
                source.load(name, version)  # This refuses a member that runs as it is.
            files = source.find(name, version)
            copy_files(files, drafts / place, estimators=not leaves_code)
            shared |= read_shared_files(files, read_manifest(files), but=shared)
        with sharing(destination.backend, shared):
            destination.backend.change(name, install, drafts)


def _with_keys(ring: KeyRing, found: KeyRing) -> KeyRing:
    if found.keys and found != ring:
        raise InputError("The destination has other keys. Nothing was copied.")
    return ring


def _sound(state: ModelState | StoreError) -> ModelState:
    if isinstance(state, StoreError):
        raise state
    current_of(state)
    return state


def _is_taken(state: ModelState) -> bool:
    return bool(state.versions or state.events)


def _is_same(source: Store, destination: Store, name: str, state: ModelState) -> bool:
    found = destination.state(name)
    if found.versions.keys() != state.versions.keys():
        return False
    if replace(found, versions=state.versions, highest=state.highest) != state:
        return False
    return all(
        source.manifest(name, version)["checksums"]
        == destination.manifest(name, version)["checksums"]
        for version in state.versions
    )
