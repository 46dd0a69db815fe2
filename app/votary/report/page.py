"""The report: one HTML page that needs no other file, no network and no script."""

import re
from collections.abc import Iterator

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup
from matplotlib.figure import Figure

from votary.evaluation.metrics import metric_of
from votary.inspection.summary import describe
from votary.report import model_tables, opening, validation
from votary.report.model_tables import MEANINGS
from votary.report.plots import diagnostics
from votary.report.plots.decisions import DecisionPlotter, Panel, Plot
from votary.report.plots.effects import effects
from votary.report.plots.predictors import Predictor
from votary.report.plots.selection import (
    choose_plot,
    informative_columns,
    members_and_default,
    plottable_columns,
)
from votary.report.plots.style import encode, plot_style, shorten, width
from votary.report.validation import ValidationResults
from votary.store import StoredModel
from votary.support.text import printable

PANEL_INCHES = (2.7, 2.4)
PAIRED_COLUMNS = 4
EFFECT_COLUMNS = 6

# Each marker as a shape in a 10 by 10 box, for legends.
_SHAPES = {
    "o": "M1 5a4 4 0 1 0 8 0a4 4 0 1 0-8 0",
    "^": "M5 .5L9.5 9H.5z",
    "v": "M5 9.5L9.5 1H.5z",
    "s": "M1 1h8v8H1z",
    "D": "M5 0l5 5-5 5-5-5z",
    "P": "M3.5 0h3v3.5H10v3H6.5V10h-3V6.5H0v-3h3.5z",
    "X": "M2.5 0L5 2.5 7.5 0 10 2.5 7.5 5 10 7.5 7.5 10 5 7.5 2.5 10 0 7.5 2.5 5 0 2.5z",
    "_": "M0 4h10v2H0z",
}


def render_report(model: StoredModel) -> str:
    ensemble, held = model.ensemble, ValidationResults.of(model)
    member = model_tables.best(model, "member")

    templates = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=_legible,
    )
    templates.filters.update(svg=_svg, shorten=shorten, width=width, count="{:,}".format)
    templates.filters.update(percent=lambda share: f"{model_tables.percent(share)}\xa0%")
    with plot_style():
        return templates.get_template("report.html").render(
            model=model,
            record=model.record,
            schema=ensemble.schema,
            target=ensemble.schema.target,
            columns=len(ensemble.schema.columns),
            policy=ensemble.policy,
            classes=held.classes,
            flagging=opening.flagging(model),
            misses=opening.mean_misses(model),
            cards=opening.cards(model),
            metric=metric_of(ensemble.schema.target),
            meanings=MEANINGS,
            leaderboards=model_tables.leaderboards(model),
            weights=model_tables.weights(model),
            agreement=[
                validation.agreement(held),
                validation.error_by_agreement(held),
            ],
            provenance=held.provenance(),
            confusion=validation.confusion(held) if held.classes else None,
            chart=diagnostics.calibration(held) if held.classes else diagnostics.residuals(held),
            pictures=list(_decision_pictures(model, Predictor(member["name"], "member"))),
            importance=model_tables.importance(model),
            ranking=model_tables.gain(model),
            warnings=describe(model, versions=[])["warnings"],
            shapes=_SHAPES,
        )


def _decision_pictures(model: StoredModel, best_member: Predictor) -> Iterator[Plot]:
    schema, plotter = model.ensemble.schema, DecisionPlotter(model)
    plottable = plottable_columns(model)
    if plottable and len(schema.columns) > 2:
        yield effects(model, plottable[:EFFECT_COLUMNS])
    if columns := len(plottable):
        yield choose_plot(model)
    if columns > 1 and not schema.target.classes:
        yield plotter.curves(members_and_default(model), *informative_columns(model, 1))
    if columns > 2:
        yield plotter.pairs(best_member, informative_columns(model, PAIRED_COLUMNS))


def _svg(panel: Panel) -> Markup:
    """A panel on its own, so that the page can set one, two or three in a row."""
    figure = Figure(figsize=PANEL_INCHES)
    panel.draw(figure.add_subplot())
    document = encode(figure, "svg")[0].decode()
    # Matplotlib escapes "<" in text, so these match only its own markup. What goes is the
    # prologue, a rule that would style the whole page, and ids that every panel repeats.
    element = document[document.index("<svg") :]
    element = re.sub(r"<style.*?</style>", "", element)
    return Markup(re.sub(r'<g id="[^"]*"', "<g", element))


def _legible(value: object) -> object:
    """No name may hide a character, or reverse the words around it."""
    is_text = isinstance(value, str) and not isinstance(value, Markup)
    return printable(str(value)) if is_text else value
