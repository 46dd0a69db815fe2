"""How pictures look, and how a user's words are fitted into them."""

import io
import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import accumulate, takewhile
from unicodedata import east_asian_width

from matplotlib import font_manager, style
from matplotlib.figure import Figure

from votary.support.text import printable

INK, FAINT, RULE, ACCENT = "#1c2128", "#5b6572", "#c9cfd8", "#4f46e5"
DOTS_PER_INCH = 130


@dataclass(frozen=True)
class Marker:
    """The look of a class. Shapes differ as well as colours, for paper without any."""

    colour: str
    shape: str  # A Matplotlib marker.


# Okabe and Ito's palette, which colour-blind readers can tell apart.
_COLOURS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#F0E442")
MARKERS = tuple(map(Marker, _COLOURS, "o^sDvPX"))
OTHER_MARKER = Marker("#8c94a0", "o")

# The first of these that is installed draws Chinese, Japanese and Korean.
_CJK_FONTS = (
    *("Noto Sans CJK SC", "Noto Sans CJK JP", "Source Han Sans SC", "WenQuanYi Zen Hei"),
    *("PingFang SC", "Hiragino Sans GB", "Arial Unicode MS", "Droid Sans Fallback"),
)
_NO_GLYPH = re.compile(r"Glyph (\d+) .*missing from")

_SETTINGS = {
    "text.parse_math": False,  # A dollar sign in a name is a dollar sign.
    "svg.fonttype": "none",
    "svg.hashsalt": "votary",  # The same model gives the same bytes.
    "figure.constrained_layout.use": True,
    "font.size": 9,
    "text.color": INK,
    "axes.labelcolor": INK,
    "axes.edgecolor": RULE,
    "axes.formatter.useoffset": False,
    "axes.formatter.limits": (-4, 7),
    "legend.frameon": False,
    **{f"{axis}tick.color": RULE for axis in "xy"},
    **{f"{axis}tick.labelcolor": FAINT for axis in "xy"},
    **{f"{axis}tick.labelsize": 8 for axis in "xy"},
}


@contextmanager
def plot_style() -> Iterator[None]:
    """Figures are made and encoded inside this, whatever the user's matplotlibrc says."""
    installed = set(font_manager.get_font_names())
    fallback = [name for name in _CJK_FONTS if name in installed][:1]
    fonts = {"font.family": ["DejaVu Sans", *fallback, "sans-serif"]}
    with style.context(["default", _SETTINGS, fonts]):
        yield


def encode(figure: Figure, format: str, *, crop: bool = False) -> tuple[bytes, str]:
    """A figure as "png" or "svg", and the characters that it shows as empty boxes."""
    file = io.BytesIO()
    with warnings.catch_warnings(record=True) as caught:
        warnings.filterwarnings("always", _NO_GLYPH.pattern)
        figure.savefig(
            file,
            format=format,
            dpi=DOTS_PER_INCH,
            bbox_inches="tight" if crop else None,
            metadata=dict.fromkeys(("Date", "Creator", "Format", "Type")),
        )
    found = (_NO_GLYPH.match(str(warning.message)) for warning in caught)
    lacking = dict.fromkeys(chr(int(match[1])) for match in found if match)
    return file.getvalue(), "" if format == "svg" else "".join(lacking)  # A viewer has its fonts.


def width(text: str) -> int:
    """In Latin letters, of which a Chinese character takes two."""
    return sum(2 if east_asian_width(letter) in "WF" else 1 for letter in text)


def shorten(text: str, most: int) -> str:
    """Cut from the middle, since long names tend to differ at one end or the other."""
    text = printable(text)
    if width(text) <= most:
        return text
    return f"{_start(text, most // 2)}…{_start(text[::-1], (most - 1) // 2)[::-1]}"


def shorten_apart(names: Sequence[str], most: int) -> list[str]:
    """Names that would come out alike are shown from where they first differ instead."""
    short = [shorten(name, most) for name in names]
    apart = []
    for name, text in zip(names, short, strict=True):
        twins = [other for other, its in zip(names, short, strict=True) if its == text]
        common = takewhile(lambda letters: len(set(letters)) == 1, zip(*twins, strict=False))
        shared = max(len(list(common)) - 2, 0) if twins[1:] else 0
        apart.append(shorten(f"…{name[shared:]}", most) if shared else text)
    return apart


def wrap(text: str, most: int) -> list[str]:
    """Like `textwrap.wrap`, which would count wide characters as narrow."""
    lines: list[str] = []
    for word in text.split(" "):
        if lines and width(f"{lines[-1]} {word}") <= most:
            lines[-1] += f" {word}"
        else:
            lines.append(word)
    return lines


def _start(text: str, most: int) -> str:
    return text[: sum(reach <= most for reach in accumulate(map(width, text)))]
