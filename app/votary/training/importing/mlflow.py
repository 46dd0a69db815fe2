"""Finding the model's file and its signature in a folder that MLflow wrote, without MLflow."""

import json
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from votary.errors import InputError, listed, quoted

DESCRIPTION = "MLmodel"

# For each flavour, the key that names the model's file.
_FILE_KEYS = {
    "sklearn": "pickled_model",
    "lightgbm": "data",
    "xgboost": "data",
    "catboost": "data",
    "onnx": "data",
}
_NUMPY_TYPES = {
    "boolean": "bool",
    "integer": "int32",
    "long": "int64",
    "float": "float32",
    "double": "float64",
    "string": "object",
    "datetime": "datetime64[ns]",
}


class MlflowFolder(NamedTuple):
    """The file of the model, and the type of each of its columns if the signature names them."""

    file: Path
    signature: dict[str, str]


def read_folder(folder: Path) -> MlflowFolder:
    """Read a folder's description of its model."""
    path = folder / DESCRIPTION
    if not path.is_file():
        raise InputError(
            f"{str(folder)!r} is a folder, but not an MLflow model's, which has a file named "
            f"{DESCRIPTION}."
        )
    try:
        description = yaml.safe_load(path.read_bytes())
        file = _model_file(folder, description["flavors"])
        return MlflowFolder(file, _column_types(description.get("signature") or {}))
    except (yaml.YAMLError, ValueError, LookupError, TypeError, AttributeError) as error:
        raise InputError(f"{str(path)!r} is damaged: {quoted(str(error), 150)}.") from error


def _model_file(folder: Path, flavours: dict[str, Any]) -> Path:
    for flavour, key in _FILE_KEYS.items():
        if flavour in flavours:
            return folder / str(flavours[flavour][key])
    raise InputError(
        f"{str(folder)!r} has the flavours {listed(flavours)}, and Votary takes "
        f"{listed(_FILE_KEYS)}. Load it yourself, and give the model to `votary.from_fitted`."
    )


def _column_types(signature: dict[str, Any]) -> dict[str, str]:
    """Return each column's type by its name, or nothing for a signature of tensors."""
    inputs = json.loads(signature.get("inputs") or "[]")
    if not all("name" in column and column["type"] in _NUMPY_TYPES for column in inputs):
        return {}
    return {str(column["name"]): _NUMPY_TYPES[column["type"]] for column in inputs}
