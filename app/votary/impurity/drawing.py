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

MARGIN, PADDING, CARD_HEIGHT, ROW_GAP, COLUMN_GAP = 20, 12, 62, 10, 56
MIN_CARD_WIDTH, MAX_CARD_WIDTH, MAX_RIBBON_WIDTH = 150, 380, 40
TITLE_FONT, SMALL_FONT = 13, 11  # Font sizes.

# Mid-tones, which stand out on both backgrounds.
CLASS_COLOURS = (
    *("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#F0E442"),  # Okabe-Ito
    *("#8d6fd8", "#7ea63a", "#a5764f"),
)
OTHER_COLOUR = "#8c94a0"
LOW_COLOUR, HIGH_COLOUR = (59, 130, 214), (238, 139, 44)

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
    node: Node
    depth: int
    title: str
    facts: str
    verdict: str  # A leaf's prediction, or the gain of a split.
    x: float = 0
    y: float = 0
    width: float = 0


def draw(root: Node, target: str, criterion: str, warnings: list[str]) -> str:
    palette = _Palette(root)
    cards = {id(node): _card(criterion, node, depth) for node, depth in walk(root)}
    tree_width, tree_height = _lay_out(cards)
    header, header_width, top = _header(target, warnings, palette, max(tree_width, 480))
    width, height = max(tree_width, header_width) + 2 * MARGIN, top + tree_height + 2 * MARGIN
    ribbons = [
        ribbon for card in cards.values() for ribbon in _ribbons(card, cards, root.n, palette)
    ]
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" class="votary-tree" role="img" '
        f'width="{width:.0f}" height="{height:.0f}" viewBox="0 0 {width:.0f} {height:.0f}">',
        f"<title>Decision tree for {_xml(target)}</title>",
        f"<style>{STYLE}</style>",
        '<rect class="vt-paper" width="100%" height="100%" rx="10" fill="#fff"/>',
        f'<g transform="translate({MARGIN} {MARGIN})">',
        *header,
        f'<g transform="translate(0 {top:.0f})">',
        *ribbons,
        *(_drawn(card, palette) for card in cards.values()),
        "</g></g></svg>\n",
    ]
    return "\n".join(parts)


class _Palette:
    """A colour for each of the commonest classes, or a scale over the predicted values."""

    def __init__(self, root: Node) -> None:
        counts = root.distribution or {}
        common = sorted(counts, key=lambda label: -counts[label])[: len(CLASS_COLOURS)]
        self.classes = dict(zip((c for c in counts if c in common), CLASS_COLOURS, strict=False))
        means = [0.0] if counts else [float(node.prediction) for node, _ in walk(root)]
        self.low, self.high = min(means), max(means)
        self.legend = list(self.classes.items())
        if len(counts) > len(common):
            self.legend.append((f"{len(counts) - len(common):,} more", OTHER_COLOUR))
        if not counts:
            ends = {"lowest": self.low, "highest": self.high}.items()
            self.legend = [(f"{end} {figure(mean)}", self._shade(mean)) for end, mean in ends]

    def colour(self, node: Node) -> str:
        if node.distribution is None:
            return self._shade(float(node.prediction))
        return self.classes.get(node.outcome, OTHER_COLOUR)

    def bar(self, node: Node) -> list[tuple[float, str]]:
        """Shares and their colours: the mix of classes, or how far up the scale the mean is."""
        if node.distribution is None:
            return [(max(self._level(float(node.prediction)), 0.02), self.colour(node))]
        counts = [(node.distribution.get(c, 0), colour) for c, colour in self.classes.items()]
        counts.append((node.n - sum(count for count, _ in counts), OTHER_COLOUR))
        return [(count / node.n, colour) for count, colour in counts if count > 0]

    def _level(self, mean: float) -> float:
        return (mean - self.low) / (self.high - self.low) if self.high > self.low else 0.5

    def _shade(self, mean: float) -> str:
        level = self._level(mean)
        mix = (round(a + (b - a) * level) for a, b in zip(LOW_COLOUR, HIGH_COLOUR, strict=True))
        return f"#{bytes(mix).hex()}"


def _card(criterion: str, node: Node, depth: int) -> _Card:
    measure = {"gain_ratio": "entropy", "classification_error": "error"}.get(criterion, criterion)
    facts = f"{counted(node.n, 'row')} · {measure} {figure(node.impurity, 3)}"
    verdict = node.outcome if node.gain is None else f"gain {figure(node.gain, 3)}"
    return _Card(node, depth, node.condition or "All rows", facts, verdict)


def _lay_out(cards: dict[int, _Card]) -> tuple[float, float]:
    """Place cards that come parents first, and return the width and height that they fill."""
    widths = [float(MIN_CARD_WIDTH)] * (1 + max(card.depth for card in cards.values()))
    for card in cards.values():
        gain = 0 if card.node.gain is None else _width(card.verdict, SMALL_FONT) + PADDING
        needed = (
            max(_width(card.title, TITLE_FONT), _width(card.facts, SMALL_FONT) + gain) + 2 * PADDING
        )
        widths[card.depth] = max(widths[card.depth], min(needed, MAX_CARD_WIDTH))
    lefts = [0.0, *accumulate(width + COLUMN_GAP for width in widths)]

    leaves = [card for card in cards.values() if not card.node.children]
    for line, card in enumerate(leaves):
        card.y = line * (CARD_HEIGHT + ROW_GAP)
    for card in reversed(cards.values()):
        card.x, card.width = lefts[card.depth], widths[card.depth]
        if children := card.node.children:
            card.y = (cards[id(children[0])].y + cards[id(children[-1])].y) / 2
    right = max(card.x + card.width + 10 + _tag_width(card) for card in leaves)
    return right, leaves[-1].y + CARD_HEIGHT


def _header(
    target: str, warnings: list[str], palette: _Palette, room: float
) -> tuple[list[str], float, float]:
    """The target, its legend and any warnings, with the width and height that they fill."""
    parts = [_text(0, 13, _fitted(target, TITLE_FONT + 2, MAX_CARD_WIDTH), "title", TITLE_FONT + 2)]
    x = right = min(_width(target, TITLE_FONT + 2), MAX_CARD_WIDTH) + 18
    y = 13
    for label, colour in palette.legend:
        shown = _fitted(label, SMALL_FONT + 1, MIN_CARD_WIDTH)
        step = 30 + _width(shown, SMALL_FONT + 1)
        if x + step > room:
            x, y = 0, y + 20
        parts.append(f'<circle cx="{x + 5:.0f}" cy="{y - 4}" r="5" fill="{colour}"/>')
        parts.append(_text(x + 15, y, shown, "faint", SMALL_FONT + 1))
        x += step
        right = max(right, x)
    for warning in warnings:
        y += 20
        parts.append(_text(0, y, _fitted(warning, SMALL_FONT, 900), "faint", SMALL_FONT))
        right = max(right, min(_width(warning, SMALL_FONT), 900))
    return parts, right, y + 20


def _ribbons(card: _Card, cards: dict[int, _Card], rows: int, palette: _Palette) -> Iterator[str]:
    start = card.y + CARD_HEIGHT / 2 - MAX_RIBBON_WIDTH * card.node.n / rows / 2
    for node in card.node.children:
        child, thickness = cards[id(node)], MAX_RIBBON_WIDTH * node.n / rows
        left, middle = card.x + card.width, card.x + card.width + COLUMN_GAP / 2
        end, colour = child.y + (CARD_HEIGHT - thickness) / 2, palette.colour(node)
        lower_start, lower_end = start + thickness, end + thickness
        yield (
            f'<path d="M{left:.1f} {start:.1f}'
            f"C{middle:.1f} {start:.1f} {middle:.1f} {end:.1f} {child.x:.1f} {end:.1f}"
            f"V{lower_end:.1f}C{middle:.1f} {lower_end:.1f} {middle:.1f} {lower_start:.1f} "
            f'{left:.1f} {lower_start:.1f}Z" fill="{colour}" stroke="{colour}" opacity=".55"/>'
        )
        start += thickness


def _drawn(card: _Card, palette: _Palette) -> str:
    node, inner = card.node, card.width - 2 * PADDING
    mix = [f"{label}: {count:,}" for label, count in (node.distribution or {}).items()]
    tooltip = (card.title, card.facts, *mix[:20], f"predicts {node.outcome}")
    parts = [
        f'<g transform="translate({card.x:.1f} {card.y:.1f})">',
        f"<title>{'&#10;'.join(map(_xml, tooltip))}</title>",
        f'<rect class="vt-card" width="{card.width:.1f}" height="{CARD_HEIGHT}" rx="8" '
        'fill="#fafbfc"/>',
        _text(PADDING, 21, _fitted(card.title, TITLE_FONT, inner), "title", TITLE_FONT),
        _text(PADDING, 52, card.facts, "faint", SMALL_FONT),
        _bar(PADDING, inner, 'class="vt-track" fill="#d5dae1"'),
    ]
    x = float(PADDING)
    for share, colour in palette.bar(node):
        parts.append(_bar(x, share * inner, f'fill="{colour}"'))
        x += share * inner
    if node.children:
        parts.append(
            _text(card.width - PADDING, 52, card.verdict, "faint", SMALL_FONT, anchor="end")
        )
    else:
        left, width, colour = card.width + 10, _tag_width(card), palette.colour(node)
        parts += [
            f'<path d="M{card.width:.1f} {CARD_HEIGHT / 2}h10" stroke="{colour}"/>',
            f'<rect x="{left:.1f}" y="{CARD_HEIGHT / 2 - 13}" width="{width:.1f}" height="26" '
            f'rx="13" fill="{colour}" fill-opacity=".2" stroke="{colour}"/>',
            _text(
                left + width / 2, CARD_HEIGHT / 2 + 4.5, _tag(card), "title", TITLE_FONT, "middle"
            ),
        ]
    return "".join([*parts, "</g>"])


def _tag(card: _Card) -> str:
    return _fitted(card.verdict, TITLE_FONT, MAX_CARD_WIDTH - 2 * PADDING)


def _tag_width(card: _Card) -> float:
    return _width(_tag(card), TITLE_FONT) + 2 * PADDING


def _bar(x: float, width: float, paint: str) -> str:
    return f'<rect x="{x:.1f}" y="29" width="{width:.1f}" height="7" {paint}/>'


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
        keep -= 1 + keep // 40
        shown = f"{text[: keep - keep // 2]}…{text[len(text) - keep // 2 :]}"
    return shown


def _width(text: str, size: int) -> float:
    """A generous estimate, as the reader's font is unknown."""
    return size * sum(map(_ems, printable(text))) * (1.1 if size >= TITLE_FONT else 1)


def _ems(character: str) -> float:
    if combining(character):
        return 0
    if east_asian_width(character) in "WF" or character in "mwMW@%…":
        return 0.98
    if character in " .,:;!|'·ijlftrI()-":
        return 0.37
    return 0.76 if character.isupper() or character in "<=>&#+" else 0.62
