"""Pickling a model that will run as it is, and finding the code that it will need."""

import io
import pickle
import sys
from importlib.metadata import packages_distributions, version
from types import FunctionType
from typing import Any, NamedTuple

from votary.errors import InputError

WAY_OUT = (
    "A server could not import that. Move it into a module that is installed or on PYTHONPATH, "
    "import it from there, and fit and save the model again."
)


class Pickled(NamedTuple):
    content: bytes
    libraries: dict[str, str]  # With their versions.
    loose_modules: list[str]  # Those that belong to no installed library.


def pickle_model(name: str, model: Any, also: list[str]) -> Pickled:
    """`also` names modules that the model needs without holding any of their objects."""
    file = io.BytesIO()
    pickler = _Recorder(file)
    try:
        pickler.dump(model)
    except (pickle.PicklingError, AttributeError, TypeError) as error:
        raise InputError(f"Member {name!r} cannot be stored: {error}. {WAY_OUT}") from error
    if "__main__" in pickler.code:
        raise InputError(f"Member {name!r} uses `__main__.{pickler.code['__main__']}`. {WAY_OUT}")
    modules = sorted({*pickler.code, *also} - sys.stdlib_module_names)
    providers = packages_distributions()
    libraries = {library for module in modules for library in providers.get(module, ())}
    loose = [module for module in modules if module not in providers]
    return Pickled(
        file.getvalue(), {library: version(library) for library in sorted(libraries)}, loose
    )


class _Recorder(pickle.Pickler):
    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file)
        self.code: dict[str, str] = {}  # A class or function of each top-level module.

    def reducer_override(self, part: object) -> Any:
        if isinstance(part, type | FunctionType):
            self.code.setdefault(part.__module__.partition(".")[0], part.__qualname__)
        return NotImplemented
