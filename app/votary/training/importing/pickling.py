"""Packing a model that will run as it is, and finding the code that the model will need."""

import io
import pickle
import sys
from functools import cache
from importlib.metadata import packages_distributions, version
from types import FunctionType
from typing import Any, NamedTuple

from votary.ensemble.onnx_model import OnnxModel
from votary.ensemble.own_process import Packing
from votary.errors import InputError

MOVE_TO_A_MODULE = (
    "A server could not import that. Move it into a module that is installed or on PYTHONPATH, "
    "import it from there, and fit and save the model again."
)
_libraries_by_module = cache(packages_distributions)  # It reads the files of every library.


class Packed(NamedTuple):
    """A model's bytes, and the code that is needed to open them."""

    content: bytes
    packing: Packing
    libraries: dict[str, str]  # The version of each library.
    loose_modules: list[str]  # The modules that belong to no installed library.


def pack_model(name: str, estimator: Any, *, takes_frames: bool) -> Packed:
    """Return a model as bytes, which are its own ONNX file or else a pickle."""
    if isinstance(estimator, OnnxModel):
        # ONNX files do not depend on the runtime's version, so none is held to.
        return Packed(estimator.content, "onnx", {}, ["onnxruntime"])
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

    modules = pickler.example_by_module.keys() - sys.stdlib_module_names
    if takes_frames:
        modules.add("pandas")
    libraries_by_module = _libraries_by_module()
    libraries: set[str] = set()
    loose_modules = []
    for module in sorted(modules):
        if module in libraries_by_module:
            libraries.update(libraries_by_module[module])
        else:
            loose_modules.append(module)
    versions = {library: version(library) for library in sorted(libraries)}
    return Packed(file.getvalue(), "pickle", versions, loose_modules)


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
