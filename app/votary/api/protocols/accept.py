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
    """Return the offered type that an Accept header wants most, or JSON if it wants none.

    A type has the quality of the narrowest range that holds it (RFC 9110, section 12.5.1). Of two
    that are equal, the one that is named more narrowly wins, and then the one that is named first.
    """
    qualities = _qualities(accept)
    ranges = list(qualities)
    ranks = {}
    for media_type in WRITERS:
        family = media_type.partition("/")[0]
        for narrowness, media_range in enumerate(("*/*", f"{family}/*", media_type)):
            if media_range in qualities:
                ranks[media_type] = (qualities[media_range], narrowness, -ranges.index(media_range))
    wanted = [media_type for media_type, (quality, _, _) in ranks.items() if quality > 0]
    return max(wanted, key=ranks.__getitem__, default="application/json")


def _qualities(accept: str) -> dict[str, float]:
    """Return the quality of each range of types in an Accept header."""
    qualities = {}
    for entry in "".join(accept.lower().split()).split(","):
        media_range = entry.partition(";")[0]
        stated = _QUALITY.search(entry)
        qualities[media_range] = float(stated[1]) if stated else 1.0
    return qualities
