"""Pickling a model that will run as it is, and finding the code that the model will need."""

import io
import pickle
import sys
from importlib.metadata import packages_distributions, version
from types import FunctionType
from typing import Any, NamedTuple

from votary.errors import InputError

MOVE_TO_A_MODULE = (
    "A server could not import that. Move it into a module that is installed or on PYTHONPATH, "
    "import it from there, and fit and save the model again."
)


class Pickled(NamedTuple):
    """A pickled model, and the code that is needed to open it."""

    content: bytes
    libraries: dict[str, str]  # The version of each library.
    loose_modules: list[str]  # The modules that belong to no installed library.


def pickle_model(name: str, estimator: Any, other_modules: list[str]) -> Pickled:
    """Pickle a model, which also needs `other_modules` though it holds none of their objects."""
    file = io.BytesIO()
    pickler = _RecordingPickler(file)
    try:
        pickler.dump(estimator)
    except (pickle.PicklingError, AttributeError, TypeError) as error:
        raise InputError(
            f"Member {name!r} cannot be stored: {error}. {MOVE_TO_A_MODULE}"
        ) from error
    if "__main__" in pickler.example_by_module:
        example = pickler.example_by_module["__main__"]
        raise InputError(f"Member {name!r} uses `__main__.{example}`. {MOVE_TO_A_MODULE}")

    modules = {*pickler.example_by_module, *other_modules} - sys.stdlib_module_names
    libraries_by_module = packages_distributions()
    libraries: set[str] = set()
    loose_modules = []
    for module in sorted(modules):
        if module in libraries_by_module:
            libraries.update(libraries_by_module[module])
        else:
            loose_modules.append(module)
    versions = {library: version(library) for library in sorted(libraries)}
    return Pickled(file.getvalue(), versions, loose_modules)


class _RecordingPickler(pickle.Pickler):
    """A pickler that records each top-level module whose code the pickle refers to."""

    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file)
        self.example_by_module: dict[str, str] = {}  # The name of one class or function.

    def reducer_override(self, part: object) -> Any:
        if isinstance(part, type | FunctionType):
            module, _, _ = part.__module__.partition(".")
            self.example_by_module.setdefault(module, part.__qualname__)
        return NotImplemented  # This leaves the pickling itself to the base class.
