"""A picture as one image: its title, its panels side by side, a legend and a caption."""

import math

from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from votary.report.plots.decisions import Plot
from votary.report.plots.style import FAINT, encode, plot_style, shorten, shorten_apart, width, wrap

PANEL_WIDTH, PANEL_HEIGHT, MIN_WIDTH = 3.1, 2.9, 6  # In inches.
CHARACTERS_PER_INCH = 15  # Of the caption.


def render_image(picture: Plot, format: str) -> tuple[bytes, str]:
    """The image, and any characters that no installed font has."""
    with plot_style():
        return encode(_lay_out(picture), format, crop=True)


def _lay_out(picture: Plot) -> Figure:
    count = len(picture.panels)
    across = count if count <= 4 else min((5, 4, 3), key=lambda n: -count % n)  # Fewest blanks.
    down = math.ceil(count / across)
    inches = max(across * PANEL_WIDTH, MIN_WIDTH)
    height = down * PANEL_HEIGHT if count > 1 else 0.7 * inches
    figure = Figure(figsize=(inches, height))
    grid = figure.add_gridspec(down, across, wspace=0.04, hspace=0.05)
    for place, panel in enumerate(picture.panels):
        axes = figure.add_subplot(grid[place])
        panel.draw(axes)
        if panel.title:
            axes.set_title(shorten(panel.title, 30), loc="left", size=10, weight="bold", pad=17)
            axes.annotate(
                panel.subtitle,
                (0, 1),
                (0, 5),
                "axes fraction",
                "offset points",
                size=8,
                color=FAINT,
            )

    # The rest lies outside the figure, which grows to hold it when it is cropped.
    title = "\n".join(wrap(picture.title, int(inches * 9.5)))
    figure.text(0.05 / inches, 1 + 0.08 / height, title, size=12, weight="bold", va="bottom")
    handles = [
        Line2D([], [], color=mark.colour, marker=mark.shape, linestyle="none", markersize=7)
        for _, mark in picture.legend
    ]
    names = shorten_apart([name for name, _ in picture.legend], 26)
    in_a_row = max(int(inches * 14 / (max(map(width, names)) + 5)), 1)
    figure.legend(
        handles,
        names,
        loc="upper left",
        bbox_to_anchor=(0, 0),
        ncols=in_a_row,
        handletextpad=0.2,
        columnspacing=1.2,
        borderaxespad=0,
    )
    below = 0.12 + 0.19 * math.ceil(len(names) / in_a_row)
    caption = "\n".join(wrap(picture.caption, int(inches * CHARACTERS_PER_INCH)))
    figure.text(0.05 / inches, -below / height, caption, size=8.5, color=FAINT, va="top")
    return figure
