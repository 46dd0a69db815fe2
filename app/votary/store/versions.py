"""The store: which models and versions there are, wherever they are kept."""

import os
import secrets
from collections.abc import Hashable
from functools import partial
from pathlib import Path
from typing import Any

from votary.errors import InputError, NotFoundError, Remedy, StoreError, listed, quoted
from votary.store import format
from votary.store.backend import NAME, Backend, Transition
from votary.store.folder import SHARED, Folder
from votary.store.model import StoredModel
from votary.store.shared_files import delete_unused, read_shared, sharing
from votary.store.state import Act, ModelState
from votary.support.files import URL

_BUCKET_SCHEMES = ("s3", "gs", "az")
_YES = ("1", "true", "yes", "on")


def check_name(name: str) -> str:
    """Return a model's name, or raise if it could not be a folder's."""
    if not NAME.fullmatch(name):
        advice = (
            "Give {} up to 80 letters, digits, spaces and _ . + - ( ), starting with a letter or "
            "a digit."
        )
        raise InputError(f"{quoted(name)} cannot name a model.", remedy=Remedy("name", (), advice))
    return name


class Store:
    """A folder or a bucket of models, each with its numbered versions and its history.

    A folder is trusted to supply code, which members that run as they are and the fitted
    estimators need. A bucket is trusted only with `trust_code`, or VOTARY_TRUST_CODE.
    """

    def __init__(
        self, root: str | os.PathLike[str] | None = None, trust_code: bool | None = None
    ) -> None:
        self.backend = _open_backend(os.fspath(root or default_location()))
        if trust_code is None:
            trust_code = os.environ.get("VOTARY_TRUST_CODE", "").lower() in _YES
        self.trusts_code = trust_code or self.is_folder

    @property
    def root(self) -> Path | str:
        """The folder's path, or the bucket's URL."""
        return self.backend.root

    @property
    def is_folder(self) -> bool:
        return isinstance(self.root, Path)

    def names(self) -> list[str]:
        return list(self.backend.snapshot().models)

    def state(self, name: str) -> ModelState:
        """Read a model's state, which is empty if there is no such model."""
        return self.backend.state(name) if NAME.fullmatch(name) else ModelState()

    def versions(self, name: str) -> list[int]:
        return sorted(self.state(name).versions)

    def current(self, name: str) -> int | None:
        """Return the version to serve, or None if none has been promoted."""
        return current_of(self.state(name))

    def choose(self, name: str | None) -> str:
        """Return the named model or, with no name, the only one."""
        names = self.names()
        if name is None and len(names) == 1:
            return names[0]
        if name is None and names:
            remedy = Remedy("model", advice="Choose one with {}.")
            raise InputError(f"There are several models: {listed(names)}.", remedy=remedy)
        if name is None or name not in names:
            wanted = "" if name is None else f" {quoted(name)}"
            advice = f"Choose from {listed(names)}" if names else "Run `votary train` first"
            raise NotFoundError(f"There is no model{wanted} in {self.root}. {advice}.")
        return name

    def find(self, name: str, version: int | None = None) -> format.VersionFiles:
        """Return the files of a version, or of the current one."""
        state = self.state(name)
        if not state.versions:
            state = self.state(self.choose(name))
        if version is None:
            version = current_of(state)
        if version is None:
            raise NotFoundError(
                f"Model {name!r} has no current version. "
                f"Choose from {listed(state.versions)} with `votary promote`."
            )
        open_file = partial(self.backend.open, name, place_of(state, name, version))
        shared = partial(read_shared, self.backend)
        return format.VersionFiles(
            name, version, open_file, shared, self.is_folder, self.trusts_code
        )

    def load(self, name: str, version: int | None = None) -> StoredModel:
        return format.read(self.find(name, version))

    def manifest(self, name: str, version: int | None = None) -> dict[str, Any]:
        """Read all that can be known of a version without loading it."""
        return format.read_manifest(self.find(name, version))

    def fingerprint(self, name: str, version: int, state: ModelState) -> Hashable:
        """Return a value that changes with a version's files, and costs a bucket no request."""
        return self.backend.fingerprint(name, place_of(state, name, version))

    def files(self, name: str) -> list[Path]:
        """List every file that the store keeps for a model on this machine."""
        if not isinstance(self.root, Path):
            return []
        home = self.root / name
        pointers = [home / file for file in ("CURRENT", "HISTORY", "HIGHEST", "state.json")]
        pointers += (self.root / SHARED).glob("*")
        return pointers + [path for n in self.versions(name) for path in home.glob(f"{n}/*")]

    def check_writable(self) -> None:
        """Fail now, not after minutes of training."""
        self.backend.check_writable()

    def change(self, name: str, transition: Transition) -> ModelState:
        """Change an existing model's state in one atomic step, and return the new state.

        The transition ends with `ModelState.recorded`, which writes the history in that same step.
        It may raise to refuse, and is called again if a rival writer gets in first.
        """
        if not self.state(name).highest:
            self.choose(name)
        return self.backend.change(name, transition)

    def publish(
        self, name: str, model: StoredModel, estimators: format.Estimators, transition: Transition
    ) -> ModelState:
        """Store the next version, and apply a transition in the same atomic step.

        The transition finds the new version's number in the state's `highest`.
        """
        check_name(name)
        place = new_place()
        shared = model.text_model.files if model.text_model else {}
        with self.backend.staging() as drafts:
            (drafts / place).mkdir()
            format.write(drafts / place, model, estimators)
            with sharing(self.backend, shared):
                return self.backend.change(
                    name, lambda state: transition(state.with_version(place)), drafts
                )

    def delete(self, name: str, version: int, reason: str | None = None) -> None:
        """Remove a version that is not current. Rollbacks then pass over it."""
        act = Act("delete", reason)

        def remove(state: ModelState) -> ModelState:
            place_of(state, name, version)
            if version == current_of(state):
                raise InputError(
                    f"Version {version} of model {name!r} is current. "
                    "Run `votary promote` or `votary rollback` first."
                )
            return state.without_version(version).recorded(act, version)

        self.change(name, remove)
        delete_unused(self.backend, self._may_be_used)

    def _may_be_used(self, checksum: str) -> bool:
        """Return whether any version has a shared file, or is too damaged to say."""
        try:
            return any(
                checksum in format.shared_checksums(self.manifest(name, version))
                for name in self.names()
                for version in self.versions(name)
            )
        except (NotFoundError, StoreError):
            return True


def default_location() -> str:
    """Return the store that is meant when none is named."""
    return os.environ.get("VOTARY_MODELS") or "models"


def new_place() -> str:
    """Name the files of a version that has no number yet."""
    return secrets.token_hex(16)


def current_of(state: ModelState) -> int | None:
    """Return a state's current version, or raise if damage hides it."""
    if state.fault:
        raise StoreError(state.fault)
    return state.current


def place_of(state: ModelState, name: str, version: int) -> str:
    """Return where a version's files are kept, or raise if there is no such version."""
    if version not in state.versions:
        choices = listed(state.versions)
        raise NotFoundError(
            f"Model {name!r} has no version {quoted(version)}. Choose from {choices}."
        )
    return state.versions[version]


def _open_backend(location: str) -> Backend:
    url = URL.match(location)
    if not url:
        return Folder(Path(location))
    scheme = url[1]
    if scheme not in _BUCKET_SCHEMES:
        raise InputError(
            f"A store is a folder, or a URL that starts with s3://, gs:// or az://, not {scheme}://."
        )
    try:
        from votary.store.bucket import Bucket
    except ModuleNotFoundError as error:
        raise InputError(
            "A store in a bucket needs obstore. Install Votary with its extra `s3`."
        ) from error
    return Bucket(f"{scheme}://{location[url.end() :].strip('/')}")
