"""The report's table of what each column does for the model's score, and does to its answers."""

from dataclasses import replace

from votary.evaluation.metrics import loss_of
from votary.inspection.sensitivity import Sensitivity, SensitivityProbe
from votary.report.labels import shorten
from votary.report.model_tables import ReportTable, TableCell, bars, percent
from votary.store import StoredModel
from votary.support.text import figure

MAX_LINES = 15  # The table is short, since it comes before the leaderboard.
MAX_MEASURED = 100
_NAME_WIDTH = 40
_CLASS_HEADINGS = ("Probability moved, %", "Decisions changed, %")
_VALUE_HEADINGS = ("Mean change",)


def reliance(model: StoredModel) -> ReportTable | None:
    """Make the table of the columns that the model relies on, if the version stored them."""
    ranked = model.record.get("importance")
    if not ranked:
        return None
    probe = SensitivityProbe(model)
    names = [column["name"] for column in ranked[:MAX_MEASURED]]
    effects = {name: probe.measure(name) for name in names}

    target = model.ensemble.schema.target
    table = bars(ranked, "importance", f"Rise in {loss_of(target).wording}", MAX_LINES)
    headings = _CLASS_HEADINGS if target.classes else _VALUE_HEADINGS
    rows = []
    for column, row in zip(ranked, table.rows, strict=False):
        rise, bar = row.cells
        if not column["importance"]:
            rise = TableCell("within noise")
        effect = _cells(effects[row.name], len(headings))
        rows.append(replace(row, cells=[rise, bar, *effect]))

    notes = list(table.notes)
    if len(names) > MAX_LINES:
        notes.append(_others_note({name: effects[name] for name in names[MAX_LINES:]}))
    return ReportTable([*table.headings, *headings], rows, notes=notes)


def _cells(effect: Sensitivity | None, count: int) -> list[TableCell]:
    if effect is None:
        return [TableCell("not measured")] * count
    if effect.flips is None:
        return [TableCell(figure(effect.movement, digits=3))]
    return [TableCell(percent(effect.movement)), TableCell(percent(effect.flips))]


def _others_note(others: dict[str, Sensitivity | None]) -> str:
    """Name the columns with no line that move the answers most, which importance would hide."""
    measured = {name: effect for name, effect in others.items() if effect is not None}
    leading = sorted(measured, key=lambda name: -measured[name].movement)[:MAX_LINES]
    parts = [f"{shorten(name, _NAME_WIDTH)} ({_in_words(measured[name])})" for name in leading]
    if not parts:
        return "The others could not be measured."
    return f"Of the next {len(others)}, these move the answers most: {', '.join(parts)}."


def _in_words(effect: Sensitivity) -> str:
    if effect.flips is None:
        return f"by {figure(effect.movement, digits=3)}"
    return f"{percent(effect.flips)} % of decisions"
