"""From what a user asks to see, which may be nothing in particular, to a picture."""

from collections.abc import Sequence

import numpy as np

from votary.ensemble.combiners import candidates_for
from votary.errors import InputError, Remedy, listed, quoted
from votary.report.plots.decisions import DecisionPlotter, Plot
from votary.report.plots.predictors import Predictor
from votary.report.plots.scales import DiscreteScale, scale_for
from votary.schema import TextColumn
from votary.store import StoredModel
from votary.support.arrays import Floats

PAIRED_COLUMNS = 6  # Unless the user names them. Six make 15 panels.
MAX_PAIRED_COLUMNS = 10
EXTRA_CANDIDATES = 6  # Further down the ranking, a good axis would show nothing.


def choose_plot(
    model: StoredModel,
    columns: Sequence[str] = (),
    combiners: Sequence[str] = (),
    members: Sequence[str] = (),
    *,
    pairs: bool = False,
) -> Plot:
    ensemble, plotter = model.ensemble, DecisionPlotter(model)
    places = [ensemble.schema.index(name) for name in columns]
    if len(set(places)) < len(places):
        raise InputError(f"A column is named twice: {listed(columns)}.")
    if not (plottable := plottable_columns(model)) or not set(places) <= set(plottable):
        raise InputError("Free text has no order, so it cannot be an axis of a picture.")
    for name in combiners:
        ensemble.combiner(name)
    if unknown := [name for name in members if name not in ensemble.pipelines]:
        raise InputError(
            f"There is no member {quoted(unknown[0])}. Choose from {listed(ensemble.pipelines)}."
        )
    predictors = [Predictor(name, "member") for name in dict.fromkeys(members)]
    predictors += [Predictor(name, "combiner") for name in dict.fromkeys(combiners)]

    if pairs:
        places = places or informative_columns(model, PAIRED_COLUMNS)
        if not 2 <= len(places) <= MAX_PAIRED_COLUMNS:
            raise InputError(
                f"A picture of pairs needs 2 to {MAX_PAIRED_COLUMNS} columns, "
                f"and has {len(places)}.",
                remedy=Remedy("pairs", (True,), "Name other columns, or leave out {}."),
            )
        if len(predictors) > 1:
            raise InputError(
                "A picture of pairs shows one member or one combiner.",
                remedy=Remedy("pairs", (True,), "Name only one, or leave out {}."),
            )
        default = Predictor(ensemble.default_combiner, "combiner")
        return plotter.pairs(predictors[0] if predictors else default, places)

    places = places or informative_columns(model, 2)
    if len(places) > 2:
        raise InputError(
            f"A picture has one or two columns, not {len(places)}.",
            remedy=Remedy("pairs", (True,), "{} draws each pair."),
        )
    if len(places) == 1 and not ensemble.schema.target.classes:
        return plotter.curves(predictors or members_and_default(model), *places)
    candidates = candidates_for(ensemble.schema.target.task)
    predictors = predictors or [
        Predictor(name, "combiner") for name in candidates if name in ensemble.combiners
    ]
    return (
        plotter.boundaries(predictors, *places)
        if places[1:]
        else plotter.curves(predictors, *places)
    )


def members_and_default(model: StoredModel) -> list[Predictor]:
    members = [Predictor(name, "member") for name in model.ensemble.pipelines]
    return [*members, Predictor(model.ensemble.default_combiner, "combiner")]


def plottable_columns(model: StoredModel) -> list[int]:
    """Their places, by falling importance; or by gain, in a version that has none."""
    columns = model.ensemble.schema.columns
    places = {c.name: place for place, c in enumerate(columns) if not isinstance(c, TextColumn)}
    ranked = model.record.get("importance") or model.record["ranking"]
    return [places[entry["name"]] for entry in ranked if entry["name"] in places]


def informative_columns(model: StoredModel, count: int) -> list[int]:
    """The most important that make good axes.

    They keep the table's order, but bands come last: their names fit best up the side.
    """
    columns, sample = model.ensemble.schema.columns, model.sample.numbers
    candidates, chosen = plottable_columns(model)[: count + EXTRA_CANDIDATES], list[int]()
    scales = {place: scale_for(columns[place], sample[:, place]) for place in candidates}
    bands = {place: scale for place, scale in scales.items() if isinstance(scale, DiscreteScale)}

    def drawbacks(place: int) -> tuple[bool, bool]:
        crowded = place in bands and bands[place].omitted > 0
        repeats = any(_alike(sample[:, place], sample[:, other]) for other in chosen)
        chequered = len(chosen) == 1 and {place, *chosen} <= bands.keys()  # No boundary to see.
        return crowded or repeats, chequered

    while candidates and len(chosen) < count:
        chosen.append(min(candidates, key=drawbacks))
        candidates.remove(chosen[-1])
    return sorted(chosen, key=lambda place: (place in bands, place))


def _alike(one: Floats, other: Floats) -> bool:
    """Whether rows would fall along a line, and leave the rest of the plane to guesswork."""
    both = ~np.isnan(one + other)
    one, other = one[both], other[both]
    varied = both.any() and np.ptp(one) > 0 and np.ptp(other) > 0
    return bool(varied and abs(np.corrcoef(one, other)[0, 1]) > 0.98)
