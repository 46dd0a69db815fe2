"""How pictures look, and how a figure is encoded as an image."""

import io
import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import NamedTuple

from matplotlib import font_manager, style
from matplotlib.figure import Figure

INK = "#1c2128"
FAINT = "#5b6572"
RULE = "#c9cfd8"
ACCENT = "#4f46e5"
DOTS_PER_INCH = 130


@dataclass(frozen=True)
class Marker:
    """The look of a class. Shapes differ as well as colours, for printing in grey."""

    colour: str
    shape: str  # A Matplotlib marker.


class Image(NamedTuple):
    """An encoded figure, and the characters that it shows as empty boxes."""

    content: bytes
    missing_glyphs: str


# Okabe and Ito's palette, which colour-blind readers can tell apart.
MARKERS = (
    Marker("#0072B2", "o"),
    Marker("#E69F00", "^"),
    Marker("#009E73", "s"),
    Marker("#CC79A7", "D"),
    Marker("#56B4E9", "v"),
    Marker("#D55E00", "P"),
    Marker("#F0E442", "X"),
)
OTHER_MARKER = Marker("#8c94a0", "o")

# The first of these that is installed draws Chinese, Japanese and Korean.
_CJK_FONTS = (
    "Noto Sans CJK SC",
    "Noto Sans CJK JP",
    "Source Han Sans SC",
    "WenQuanYi Zen Hei",
    "PingFang SC",
    "Hiragino Sans GB",
    "Arial Unicode MS",
    "Droid Sans Fallback",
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
    "xtick.color": RULE,
    "ytick.color": RULE,
    "xtick.labelcolor": FAINT,
    "ytick.labelcolor": FAINT,
    "xtick.labelsize": 8,
    "ytick.labelsize": 8,
}


@contextmanager
def plot_style() -> Iterator[None]:
    """Apply Votary's style, whatever the user's matplotlibrc says. Draw and encode inside it."""
    installed = set(font_manager.get_font_names())
    cjk_fonts = [name for name in _CJK_FONTS if name in installed]
    fonts = {"font.family": ["DejaVu Sans", *cjk_fonts[:1], "sans-serif"]}
    with style.context(["default", _SETTINGS, fonts]):
        yield


def encode(figure: Figure, image_format: str, *, crop: bool = False) -> Image:
    """Encode a figure as "png" or "svg"."""
    file = io.BytesIO()
    with warnings.catch_warnings(record=True) as caught:
        warnings.filterwarnings("always", _NO_GLYPH.pattern)
        figure.savefig(
            file,
            format=image_format,
            dpi=DOTS_PER_INCH,
            bbox_inches="tight" if crop else None,
            metadata=dict.fromkeys(("Date", "Creator", "Format", "Type")),
        )
    if image_format == "svg":  # The viewer draws the text, with its own fonts.
        return Image(file.getvalue(), missing_glyphs="")
    return Image(file.getvalue(), _missing_glyphs(caught))


def _missing_glyphs(caught: Sequence[warnings.WarningMessage]) -> str:
    """Return each character for which Matplotlib warned that it has no font, once."""
    characters = []
    for warning in caught:
        match = _NO_GLYPH.match(str(warning.message))
        if match:
            characters.append(chr(int(match[1])))
    return "".join(dict.fromkeys(characters))
