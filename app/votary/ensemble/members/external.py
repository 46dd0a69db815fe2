"""A model that could not be compiled, run as it is by its own libraries."""

from dataclasses import dataclass, fields
from functools import cached_property
from importlib import metadata
from typing import Any

from votary.ensemble.members.base import Member
from votary.ensemble.own_process import DEFAULT_SECONDS, ModelError, ModelProcess, Packing
from votary.errors import MemberError, StoreError
from votary.support.arrays import Floats
from votary.support.child_process import ChildError, ChildMemoryError


@dataclass(frozen=True, eq=False)
class ExternalModel(Member):
    """A member that holds a model's bytes, which only the member's own process ever opens."""

    name: str
    pickled: bytes
    method: str
    outputs: int
    libraries: dict[str, str]  # The version of each library that the model was imported under.
    packing: Packing = "pickle"
    seconds: float = DEFAULT_SECONDS  # The deadline for one chunk of rows.

    @property
    def is_compiled(self) -> bool:
        return False

    def predict(self, features: Any) -> Floats:
        opening = f"Member {self.name!r} failed on these rows"
        try:
            return self._process.answer(self.method, features, self.outputs)
        except ModelError as error:
            raise MemberError(f"{opening} with {error}.") from None
        except ChildMemoryError:
            raise MemberError(f"{opening}: it ran out of memory, and is restarted.") from None
        except ChildError as error:
            raise MemberError(f"{opening}, and is restarted. {error}") from None

    def check(self, features: int, outputs: int) -> None:
        """Raise StoreError unless the model's libraries and code are here. Start its process."""
        for library, wanted in self.libraries.items():
            installed = _installed_version(library)
            if _minor_version(installed) != _minor_version(wanted):
                raise StoreError(
                    f"member {self.name!r} needs {library} {wanted}, but "
                    f"{installed} is installed. Install that, or import the model again"
                )
        try:
            self._process.start()
        except ModelError as error:
            raise StoreError(f"member {self.name!r} needs code that is not here: {error}") from None
        except ChildError as error:
            reason = str(error).rstrip(".")
            raise StoreError(f"member {self.name!r} could not be opened. {reason}") from None

    def __getstate__(self) -> dict[str, object]:
        """Leave the process behind when a member is copied."""
        return {stored.name: getattr(self, stored.name) for stored in fields(self)}

    @cached_property
    def _process(self) -> ModelProcess:
        return ModelProcess(self.pickled, self.packing, self.seconds)


def _installed_version(library: str) -> str:
    try:
        return metadata.version(library)
    except metadata.PackageNotFoundError:
        return "none"


def _minor_version(version: str) -> list[str]:
    return version.split(".")[:2]
