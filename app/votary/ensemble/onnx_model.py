"""An ONNX file behind the methods of a scikit-learn estimator."""

import os
from importlib import import_module
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from votary.support.arrays import require

_NUMPY_TYPES = {"float": "float32", "double": "float64", "string": "object"}
_ONLY_FATAL_MESSAGES = 4  # Every other failure is raised too.
_FOLDER_OF_WEIGHTS = "session.model_external_initializers_file_folder_path"


def open_session(content: bytes) -> Any:
    """Return ONNX Runtime's session for a graph, which runs on the thread that calls it."""
    runtime = import_module("onnxruntime")
    runtime.disable_telemetry_events()
    settings = runtime.SessionOptions()
    settings.intra_op_num_threads = 1
    settings.log_severity_level = _ONLY_FATAL_MESSAGES
    # A graph may name files that hold its weights, which would be sought in the working directory.
    settings.add_session_config_entry(_FOLDER_OF_WEIGHTS, os.devnull)
    return runtime.InferenceSession(content, settings, ["CPUExecutionProvider"])


class OnnxInput(NamedTuple):
    """One of a graph's inputs, which takes one or more of a table's columns."""

    name: str
    dtype: np.dtype[Any]
    width: int | None  # None if the graph leaves it open.
    is_vector: bool  # Whether its shape is [rows], and not [rows, width].
    takes_one_row: bool


class OnnxModel:
    """A graph that takes a table's columns in order, and gives a value or classes for each row."""

    def __init__(self, content: bytes) -> None:
        self.content = content
        self._session = open_session(content)
        self.inputs = [_describe_input(given) for given in self._session.get_inputs()]
        has_widths = all(given.width for given in self.inputs)
        require(has_widths or len(self.inputs) == 1, "its inputs do not state their widths")

        outputs = self._session.get_outputs()
        self._first: str = outputs[0].name
        self._scores = next((output.name for output in outputs if _holds_classes(output)), None)
        is_label = "float" not in outputs[0].type and "double" not in outputs[0].type
        require(self._scores or not is_label, "it gives classes, but not their probabilities")
        if self._scores == "quantiles":  # A regression may give these beside its value.
            self._scores = None

    def __repr__(self) -> str:
        return f"ONNX graph of {', '.join(given.name for given in self.inputs)}"

    @property
    def is_classifier(self) -> bool:
        """Whether the graph gives a probability for each class."""
        return self._scores is not None

    def predict(self, rows: Any) -> NDArray[Any]:
        """Return each row's value or label, or the place of its class if there are no labels."""
        if self._first == self._scores:
            return np.asarray(self.predict_proba(rows).argmax(axis=1))
        return np.asarray(self._run(self._first, rows))

    def predict_proba(self, rows: Any) -> NDArray[Any]:
        """Return each row's probabilities."""
        scores = self._run(self._scores, rows)
        if isinstance(scores[0], dict):
            scores = [list(by_label.values()) for by_label in scores]
        probabilities = np.asarray(scores)
        # Sums in float32 can leave a probability just below 0.
        return np.where(np.abs(probabilities) < 1e-6, np.abs(probabilities), probabilities)

    def labels(self, rows: Any) -> list[Any]:
        """Return the label of each probability, or None where these rows do not show it."""
        scores = self._run(self._scores, rows)
        if isinstance(scores[0], dict):
            return list(scores[0])
        likeliest = np.argmax(scores, axis=1)
        predicted = np.ravel(self.predict(rows))
        labels: list[Any] = [None] * len(scores[0])
        for place in np.unique(likeliest):
            names, counts = np.unique(predicted[likeliest == place], return_counts=True)
            labels[place] = names.tolist()[counts.argmax()]
        return labels

    def _run(self, output: str | None, rows: Any) -> list[Any]:
        feeds = self._feeds(rows)
        if not any(given.takes_one_row for given in self.inputs):
            return list(self._session.run([output], feeds)[0])
        answers = []
        for row in range(len(rows)):
            one_row = {name: cells[row : row + 1] for name, cells in feeds.items()}
            answers.extend(self._session.run([output], one_row)[0])
        return answers

    def _feeds(self, rows: Any) -> dict[str, NDArray[Any]]:
        by_place = getattr(rows, "iloc", rows)
        feeds = {}
        start = 0
        for given in self.inputs:
            end = start + (given.width or rows.shape[1])
            cells = np.asarray(by_place[:, start:end])
            start = end
            with np.errstate(invalid="ignore"):
                typed = cells.astype(given.dtype)
            if given.dtype.kind in "iub":  # A cast would turn a gap or a fraction into some number.
                require(
                    np.all(typed == cells), f"the input {given.name!r} takes only {typed.dtype}"
                )
            feeds[given.name] = typed.ravel() if given.is_vector else typed
        return feeds


def _describe_input(given: Any) -> OnnxInput:
    is_table = given.type.startswith("tensor(") and len(given.shape) in (1, 2)
    require(is_table, f"its input {given.name!r} is not rows of a table")
    element = given.type.removeprefix("tensor(").removesuffix(")")
    is_vector = len(given.shape) == 1
    width = 1 if is_vector else given.shape[1]
    return OnnxInput(
        given.name,
        np.dtype(_NUMPY_TYPES.get(element, element)),
        width if isinstance(width, int) else None,
        is_vector,
        takes_one_row=given.shape[0] == 1,
    )


def _holds_classes(output: Any) -> bool:
    """Return whether an output has a number for each class."""
    if output.type.startswith("seq(map("):
        return True
    if output.type not in ("tensor(float)", "tensor(double)"):
        return False
    is_wide = len(output.shape) == 2 and isinstance(output.shape[1], int) and output.shape[1] > 1
    return is_wide or "probab" in output.name.lower()
