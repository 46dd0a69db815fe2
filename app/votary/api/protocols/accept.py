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
    return _as_lines(to_json({"prediction": answer}) for answer in _entries(answers))


def _as_csv(answers: NDArray[Any]) -> bytes:
    if answers.ndim > 1:  # A JSON list of numbers, less its brackets, is a line of CSV.
        return _as_lines(to_json(probabilities)[1:-1] for probabilities in answers)
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerows([spelled(answer)] for answer in answers.tolist())
    return text.getvalue().encode()


def _entries(answers: NDArray[Any]) -> Any:
    """Prepare answers for orjson, which does not take labels from an array of objects."""
    return answers.tolist() if answers.ndim == 1 else answers


def _as_lines(lines: Iterable[bytes]) -> bytes:
    """Join lines one at a time, so that they are never all held in a list."""
    content = io.BytesIO()
    content.writelines(line + b"\n" for line in lines)
    return content.getvalue()


# A writer takes an array that holds a label, a number or a list of probabilities for each row.
WRITERS: dict[str, Callable[[NDArray[Any]], bytes]] = {
    "application/json": _as_json,
    "text/csv": _as_csv,
    "application/jsonlines": _as_json_lines,
}


def choose_media_type(accept: str) -> str:
    """Return the offered type that an Accept header wants most, or JSON if it wants none."""
    qualities: dict[str, float] = {}
    for entry in accept.lower().replace(" ", "").split(","):
        media_type = entry.partition(";")[0]
        stated_quality = _QUALITY.search(entry)
        quality = float(stated_quality[1]) if stated_quality else 1
        if media_type in WRITERS and quality > 0:
            qualities[media_type] = quality
    return max(qualities, key=qualities.__getitem__, default="application/json")
