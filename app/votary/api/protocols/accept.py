"""The forms of an answer to /invocations, chosen by the Accept header."""

import csv
import io
import re
from collections.abc import Callable, Iterable
from typing import Any

from numpy.typing import NDArray

from votary.api.json_writing import to_json
from votary.support.text import spelled

_QUALITY = re.compile(r";q=([01](\.[0-9]*)?)")


def _as_json(answers: NDArray[Any]) -> bytes:
    return to_json({"predictions": _entries(answers)}, len(answers))


def _as_json_lines(answers: NDArray[Any]) -> bytes:
    return _join(to_json({"prediction": answer}) + b"\n" for answer in _entries(answers))


def _as_csv(answers: NDArray[Any]) -> bytes:
    if answers.ndim > 1:
        return _join(to_json(numbers)[1:-1] + b"\n" for numbers in answers)
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows([spelled(one)] for one in answers.tolist())
    return text.getvalue().encode()


def _entries(answers: NDArray[Any]) -> Any:
    """Labels are Python objects, which orjson does not take from an array."""
    return answers.tolist() if answers.ndim == 1 else answers


def _join(lines: Iterable[bytes]) -> bytes:
    text = io.BytesIO()
    text.writelines(lines)
    return text.getvalue()


# Each writes an array of one label, number or list of probabilities a row.
WRITERS: dict[str, Callable[[NDArray[Any]], bytes]] = {
    "application/json": _as_json,
    "text/csv": _as_csv,
    "application/jsonlines": _as_json_lines,
}


def choose_media_type(accept: str) -> str:
    """The most wanted of those offered; JSON if the header names none."""
    wanted: dict[str, float] = {}
    for entry in accept.lower().replace(" ", "").split(","):
        media_type, quality = entry.partition(";")[0], _QUALITY.search(entry)
        if media_type in WRITERS and (weight := float(quality[1]) if quality else 1):
            wanted[media_type] = weight
    return max(wanted, key=wanted.__getitem__, default="application/json")
