"""Draw a tree as SVG.

The tree runs from left to right, so each leaf has a line of its own and names can be long. A
node is a card; the ribbon that feeds it is as thick as its share of the rows.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from html import escape
from itertools import accumulate
from unicodedata import combining, east_asian_width

from votary.errors import counted
from votary.impurity.node import Node, walk
from votary.support.text import figure, printable

# Lengths are in pixels.
MARGIN = 20
PADDING = 12
ROW_GAP = 10
COLUMN_GAP = 56
CARD_HEIGHT = 62
MIN_CARD_WIDTH = 150
MAX_CARD_WIDTH = 380
MAX_RIBBON_WIDTH = 40
TAG_GAP = 10  # Between a leaf's card and the tag that shows its prediction.
TAG_HEIGHT = 26
HEADER_LINE_HEIGHT = 20
MIN_HEADER_WIDTH = 480
MAX_WARNING_WIDTH = 900

# The distances from a card's top to its three lines.
TITLE_Y = 21
BAR_Y = 29
FACTS_Y = 52

HEADING_FONT = 15
TITLE_FONT = 13
LEGEND_FONT = 12
SMALL_FONT = 11

MAX_TOOLTIP_CLASSES = 20
MIN_BAR_SHARE = 0.02  # The lowest mean still gets a bar that can be seen.

# What a card calls the impurity, where that is not the criterion's name.
_MEASURE_NAMES = {"gain_ratio": "entropy", "classification_error": "error"}

# Mid-tones, which stand out on both backgrounds.
CLASS_COLOURS = (
    *("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#F0E442"),  # Okabe-Ito
    *("#8d6fd8", "#7ea63a", "#a5764f"),
)
OTHER_COLOUR = "#8c94a0"
LOW_COLOUR = (59, 130, 214)
HIGH_COLOUR = (238, 139, 44)

# Every rule names the root's class, because an inline picture's styles reach the whole page.
STYLE = """
.votary-tree{--paper:#fff;--card:#fafbfc;--edge:#d5dae1;--ink:#1c2128;--faint:#5b6572;
font-family:system-ui,-apple-system,"Segoe UI",Roboto,Helvetica,Arial,sans-serif}
@media (prefers-color-scheme:dark){
.votary-tree{--paper:#14181e;--card:#1c222b;--edge:#38414d;--ink:#e8edf3;--faint:#9da8b5}}
.votary-tree .vt-paper{fill:var(--paper,#fff)}
.votary-tree .vt-card{fill:var(--card,#fafbfc);stroke:var(--edge,#d5dae1)}
.votary-tree .vt-track{fill:var(--edge,#d5dae1)}
.votary-tree .vt-title{fill:var(--ink,#1c2128);font-weight:600}
.votary-tree .vt-faint{fill:var(--faint,#5b6572)}
"""


@dataclass
class _Card:
    """The box that shows one node. `_lay_out` sets its position and its width."""

    node: Node
    depth: int
    title: str
    facts: str
    verdict: str  # A leaf's prediction, or the gain of a split.
    x: float = 0
    y: float = 0
    width: float = 0


@dataclass(frozen=True)
class _Header:
    """The SVG elements above the tree, and the room that they fill."""

    elements: list[str]
    width: float
    height: float


def draw(root: Node, target: str, criterion: str, warnings: list[str]) -> str:
    """Return an SVG document that shows a tree under its target's name, legend and warnings."""
    palette = _Palette(root)
    cards = {id(node): _card(criterion, node, depth) for node, depth in walk(root)}
    tree_width, tree_height = _lay_out(cards)
    header = _header(target, warnings, palette, room=max(tree_width, MIN_HEADER_WIDTH))
    width = max(tree_width, header.width) + 2 * MARGIN
    height = header.height + tree_height + 2 * MARGIN

    elements = [
        f'<svg xmlns="http://www.w3.org/2000/svg" class="votary-tree" role="img" '
        f'width="{width:.0f}" height="{height:.0f}" viewBox="0 0 {width:.0f} {height:.0f}">',
        f"<title>Decision tree for {_xml(target)}</title>",
        f"<style>{STYLE}</style>",
        '<rect class="vt-paper" width="100%" height="100%" rx="10" fill="#fff"/>',
        f'<g transform="translate({MARGIN} {MARGIN})">',
        *header.elements,
        f'<g transform="translate(0 {header.height:.0f})">',
    ]
    for card in cards.values():  # Ribbons come first, so that the cards cover their ends.
        elements.extend(_ribbons(card, cards, root.n, palette))
    elements.extend(_draw_card(card, palette) for card in cards.values())
    elements.append("</g></g></svg>\n")
    return "\n".join(elements)


class _Palette:
    """A colour for each of the commonest classes, or a scale over the predicted values."""

    def __init__(self, root: Node) -> None:
        self._class_colours: dict[str, str] = {}
        if root.distribution:
            self._class_colours = _class_colours(root.distribution)
            self.legend = list(self._class_colours.items())
            others = len(root.distribution) - len(self._class_colours)
            if others:
                self.legend.append((f"{others:,} more", OTHER_COLOUR))
        else:
            means = [float(node.prediction) for node, _ in walk(root)]
            self._low = min(means)
            self._high = max(means)
            self.legend = [
                (f"lowest {figure(self._low)}", self._shade(self._low)),
                (f"highest {figure(self._high)}", self._shade(self._high)),
            ]

    def colour(self, node: Node) -> str:
        """Return the colour of a node's prediction."""
        if node.distribution is None:
            return self._shade(float(node.prediction))
        return self._class_colours.get(node.outcome, OTHER_COLOUR)

    def bar(self, node: Node) -> list[tuple[float, str]]:
        """Return a bar's shares and colours: the mix of classes, or the level of the mean."""
        if node.distribution is None:
            level = self._level(float(node.prediction))
            return [(max(level, MIN_BAR_SHARE), self.colour(node))]
        segments = []
        other_rows = node.n
        for label, colour in self._class_colours.items():
            rows = node.distribution.get(label, 0)
            other_rows -= rows
            if rows > 0:
                segments.append((rows / node.n, colour))
        if other_rows > 0:
            segments.append((other_rows / node.n, OTHER_COLOUR))
        return segments

    def _level(self, mean: float) -> float:
        """Place a mean between the tree's lowest, at 0, and its highest, at 1."""
        if self._high == self._low:
            return 0.5
        return (mean - self._low) / (self._high - self._low)

    def _shade(self, mean: float) -> str:
        level = self._level(mean)
        channels = zip(LOW_COLOUR, HIGH_COLOUR, strict=True)
        mixed = [round(low + (high - low) * level) for low, high in channels]
        return f"#{bytes(mixed).hex()}"


def _class_colours(counts: dict[str, int]) -> dict[str, str]:
    """Give a colour to each of the commonest classes, in the classes' own order."""
    commonest_first = sorted(counts, key=lambda label: -counts[label])
    commonest = commonest_first[: len(CLASS_COLOURS)]
    labels = [label for label in counts if label in commonest]
    return dict(zip(labels, CLASS_COLOURS, strict=False))


def _card(criterion: str, node: Node, depth: int) -> _Card:
    measure = _MEASURE_NAMES.get(criterion, criterion)
    facts = f"{counted(node.n, 'row')} · {measure} {figure(node.impurity, 3)}"
    verdict = node.outcome if node.gain is None else f"gain {figure(node.gain, 3)}"
    return _Card(node, depth, node.condition or "All rows", facts, verdict)


def _lay_out(cards: dict[int, _Card]) -> tuple[float, float]:
    """Place cards that come parents first, and return the width and height that they fill."""
    levels = 1 + max(card.depth for card in cards.values())
    widths = [float(MIN_CARD_WIDTH)] * levels
    for card in cards.values():
        widths[card.depth] = max(widths[card.depth], _needed_width(card))
    lefts = [0.0, *accumulate(width + COLUMN_GAP for width in widths)]

    leaves = [card for card in cards.values() if not card.node.children]
    for line, card in enumerate(leaves):
        card.y = line * (CARD_HEIGHT + ROW_GAP)
    for card in reversed(cards.values()):  # A parent is centred on children that are placed.
        card.x = lefts[card.depth]
        card.width = widths[card.depth]
        if card.node.children:
            first = cards[id(card.node.children[0])]
            last = cards[id(card.node.children[-1])]
            card.y = (first.y + last.y) / 2
    right = max(card.x + card.width + TAG_GAP + _tag_width(card) for card in leaves)
    return right, leaves[-1].y + CARD_HEIGHT


def _needed_width(card: _Card) -> float:
    """Return the width that a card's text needs, up to the widest that a card may be."""
    title_width = _width(card.title, TITLE_FONT)
    facts_width = _width(card.facts, SMALL_FONT)
    if card.node.gain is not None:
        facts_width += _width(card.verdict, SMALL_FONT) + PADDING
    return min(max(title_width, facts_width) + 2 * PADDING, MAX_CARD_WIDTH)


def _header(target: str, warnings: list[str], palette: _Palette, room: float) -> _Header:
    """Draw the target's name, its legend and any warnings. The legend wraps at `room`."""
    y = 13
    heading = _fitted(target, HEADING_FONT, MAX_CARD_WIDTH)
    elements = [_text(0, y, heading, "title", HEADING_FONT)]
    x = min(_width(target, HEADING_FONT), MAX_CARD_WIDTH) + 18
    right = x
    for label, colour in palette.legend:
        shown = _fitted(label, LEGEND_FONT, MIN_CARD_WIDTH)
        entry_width = 30 + _width(shown, LEGEND_FONT)
        if x + entry_width > room:
            x = 0
            y += HEADER_LINE_HEIGHT
        elements.append(f'<circle cx="{x + 5:.0f}" cy="{y - 4}" r="5" fill="{colour}"/>')
        elements.append(_text(x + 15, y, shown, "faint", LEGEND_FONT))
        x += entry_width
        right = max(right, x)
    for warning in warnings:
        y += HEADER_LINE_HEIGHT
        shown = _fitted(warning, SMALL_FONT, MAX_WARNING_WIDTH)
        elements.append(_text(0, y, shown, "faint", SMALL_FONT))
        warning_width = min(_width(warning, SMALL_FONT), MAX_WARNING_WIDTH)
        right = max(right, warning_width)
    return _Header(elements, width=right, height=y + HEADER_LINE_HEIGHT)


def _ribbons(card: _Card, cards: dict[int, _Card], rows: int, palette: _Palette) -> Iterator[str]:
    """Draw a ribbon from a card to each child. The ribbons leave the card one below another."""
    left = card.x + card.width
    middle = left + COLUMN_GAP / 2
    total_thickness = MAX_RIBBON_WIDTH * card.node.n / rows
    start = card.y + CARD_HEIGHT / 2 - total_thickness / 2
    for node in card.node.children:
        child = cards[id(node)]
        colour = palette.colour(node)
        thickness = MAX_RIBBON_WIDTH * node.n / rows
        end = child.y + (CARD_HEIGHT - thickness) / 2
        lower_start = start + thickness
        lower_end = end + thickness
        yield (
            f'<path d="M{left:.1f} {start:.1f}'
            f"C{middle:.1f} {start:.1f} {middle:.1f} {end:.1f} {child.x:.1f} {end:.1f}"
            f"V{lower_end:.1f}C{middle:.1f} {lower_end:.1f} {middle:.1f} {lower_start:.1f} "
            f'{left:.1f} {lower_start:.1f}Z" fill="{colour}" stroke="{colour}" opacity=".55"/>'
        )
        start = lower_start


def _draw_card(card: _Card, palette: _Palette) -> str:
    """Draw a card: its condition, its bar, its facts, and its gain or its prediction."""
    inner_width = card.width - 2 * PADDING
    title = _fitted(card.title, TITLE_FONT, inner_width)
    elements = [
        f'<g transform="translate({card.x:.1f} {card.y:.1f})">',
        _tooltip(card),
        f'<rect class="vt-card" width="{card.width:.1f}" height="{CARD_HEIGHT}" rx="8" '
        'fill="#fafbfc"/>',
        _text(PADDING, TITLE_Y, title, "title", TITLE_FONT),
        _text(PADDING, FACTS_Y, card.facts, "faint", SMALL_FONT),
        _bar(PADDING, inner_width, 'class="vt-track" fill="#d5dae1"'),
    ]
    x = float(PADDING)
    for share, colour in palette.bar(card.node):
        elements.append(_bar(x, share * inner_width, f'fill="{colour}"'))
        x += share * inner_width
    if card.node.children:
        right = card.width - PADDING
        elements.append(_text(right, FACTS_Y, card.verdict, "faint", SMALL_FONT, anchor="end"))
    else:
        elements.extend(_draw_tag(card, palette.colour(card.node)))
    elements.append("</g>")
    return "".join(elements)


def _tooltip(card: _Card) -> str:
    """Write the text that hovering shows, in which nothing is shortened."""
    distribution = card.node.distribution or {}
    counts = [f"{label}: {count:,}" for label, count in distribution.items()]
    lines = [card.title, card.facts, *counts[:MAX_TOOLTIP_CLASSES], f"predicts {card.node.outcome}"]
    text = "&#10;".join(_xml(line) for line in lines)
    return f"<title>{text}</title>"


def _draw_tag(card: _Card, colour: str) -> list[str]:
    """Draw a leaf's prediction, in a rounded tag to the right of its card."""
    left = card.width + TAG_GAP
    width = _tag_width(card)
    middle = CARD_HEIGHT / 2
    radius = TAG_HEIGHT // 2
    return [
        f'<path d="M{card.width:.1f} {middle}h{TAG_GAP}" stroke="{colour}"/>',
        f'<rect x="{left:.1f}" y="{middle - radius}" width="{width:.1f}" height="{TAG_HEIGHT}" '
        f'rx="{radius}" fill="{colour}" fill-opacity=".2" stroke="{colour}"/>',
        _text(
            left + width / 2, middle + 4.5, _tag_text(card), "title", TITLE_FONT, anchor="middle"
        ),
    ]


def _tag_text(card: _Card) -> str:
    return _fitted(card.verdict, TITLE_FONT, MAX_CARD_WIDTH - 2 * PADDING)


def _tag_width(card: _Card) -> float:
    return _width(_tag_text(card), TITLE_FONT) + 2 * PADDING


def _bar(x: float, width: float, paint: str) -> str:
    return f'<rect x="{x:.1f}" y="{BAR_Y}" width="{width:.1f}" height="7" {paint}/>'


def _text(x: float, y: float, text: str, style: str, size: int, anchor: str = "start") -> str:
    return (
        f'<text class="vt-{style}" x="{x:.1f}" y="{y:.1f}" font-size="{size}" '
        f'text-anchor="{anchor}">{_xml(text)}</text>'
    )


def _xml(text: str) -> str:
    return escape(printable(text), quote=False)


def _fitted(text: str, size: int, room: float) -> str:
    """Shorten text from the middle, since a condition's end says as much as its start."""
    text = printable(text)
    keep = min(len(text), int(room))
    shown = text
    while keep and (len(shown) > room or _width(shown, size) > room + 0.01):
        keep -= 1 + keep // 40  # A long text shrinks in larger steps.
        from_end = keep // 2
        start = text[: keep - from_end]
        end = text[len(text) - from_end :]
        shown = f"{start}…{end}"
    return shown


def _width(text: str, size: int) -> float:
    """Estimate a text's width generously, since the reader's font is unknown."""
    ems = sum(map(_ems, printable(text)))
    boldness = 1.1 if size >= TITLE_FONT else 1
    return size * ems * boldness


def _ems(character: str) -> float:
    """Estimate a character's width, as a share of the font's size."""
    if combining(character):
        return 0
    if east_asian_width(character) in "WF" or character in "mwMW@%…":
        return 0.98
    if character in " .,:;!|'·ijlftrI()-":
        return 0.37
    if character.isupper() or character in "<=>&#+":
        return 0.76
    return 0.62
