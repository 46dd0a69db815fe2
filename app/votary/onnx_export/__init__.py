"""A whole model as one ONNX file of standard operators. `table.py` lists the exporters.

Only the modules inside need the extra `onnx`, so this one can say if it is missing.
"""

from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from votary.errors import InputError
from votary.store import StoredModel

if TYPE_CHECKING:
    from votary.onnx_export.writing import Export


def export(model: StoredModel, path: Path, combiner: str | None = None) -> "Export":
    """Write a model as an ONNX file, if the file gives the model's answers in ONNX Runtime."""
    if not (find_spec("onnx") and find_spec("onnxruntime")):
        raise InputError(
            "Exporting needs onnx and onnxruntime. Install Votary with its extra `onnx`."
        )
    from votary.onnx_export.writing import write

    return write(model, path, combiner)
