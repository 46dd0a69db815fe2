"""How `train` and `import` show a new version, and what became of it."""

import shlex
from typing import TYPE_CHECKING

from typer import Exit

from votary.cli.flags import as_flags
from votary.cli.leaderboard import show_best_lines, show_leaderboard
from votary.cli.output import show_json, show_text, show_warning
from votary.cli.verdict import verdict_sentences

if TYPE_CHECKING:
    from votary.workflows.promote import Promotion, SavedModel


def show_saved(saved: "SavedModel", *, as_json: bool, full: bool) -> None:
    """Print a version's scores and the gate's decision. Exit 1 if it was held back."""
    from votary.inspection.summary import describe

    model = saved.model
    promotion = saved.promotion
    description = describe(model, saved.store.versions(model.name), as_flags)
    if as_json:
        show_json(description | _promotion_json(promotion))
    else:
        show_text("")
        for sentence in verdict_sentences(description, full=full):
            show_text(sentence, wrap=True)
    for warning in description["warnings"] + (promotion.warnings if promotion else []):
        show_warning(warning)
    for note in description["notes"]:
        show_text(note, stderr=as_json, wrap=True)
    if not as_json:
        show_text("")
        show_lines = show_leaderboard if full else show_best_lines
        show_lines(description)

    if promotion and (saved.is_held_back or promotion.decision.evidence):
        show_text(promotion.reason(as_flags), stderr=as_json, wrap=True)
    state = "It is now current" if saved.is_current else "It is not current"
    place = saved.store.root
    show_text(f"Saved {model.name} version {model.version} in {place}. {state}.", stderr=as_json)
    show_text(f"Next: {_next_command(saved)}", stderr=as_json, style="bold")
    if saved.is_held_back:
        raise Exit(1)


def _promotion_json(promotion: "Promotion | None") -> dict[str, object]:
    """Return the gate's decision, unless the version is a model's first and had no trial."""
    if promotion is None or not (promotion.decision.against or promotion.decision.evidence):
        return {}
    return {"promotion": promotion.to_json(as_flags)}


def _next_command(saved: "SavedModel") -> str:
    from votary.store.versions import default_location

    name = saved.model.name
    if saved.is_current:
        words = ["serve", "--model", name]
    elif saved.is_held_back:
        words = ["models", name]
    else:
        words = ["promote", name, str(saved.model.version)]
    if str(saved.store.root) != default_location():
        words += ["--models", str(saved.store.root)]
    return shlex.join(["votary", *words])
