"""`votary history`, which tells who changed a model, when and why."""

from dataclasses import asdict
from typing import TYPE_CHECKING

from votary.cli.options import Json, Models, Name, TrustCode
from votary.cli.output import show_json, show_table, show_text

if TYPE_CHECKING:
    from votary.store import Event


def history(
    name: Name, as_json: Json = False, models: Models = None, trust_code: TrustCode = None
) -> None:
    """List every change to a model, oldest first, with its reason and what the gate said."""
    from votary.store import Store

    store = Store(models, trust_code)
    events = store.state(name).events
    if not events:
        store.choose(name)
    if as_json:
        show_json({"events": [asdict(event) for event in events]})
    elif events:
        headings = ("Time (UTC)", "User", "Action", "Version", "Current", "Reason", "Outcome")
        show_table(headings, map(_line, events), right=[3, 4])
    else:
        show_text(f"{name} has not been changed since Votary began to keep histories.")


def _line(event: "Event") -> list[str]:
    time = event.time[:19].replace("T", " ")
    outcome = " ".join(filter(None, [event.gate, event.detail]))
    cells = [time, event.user, event.action, event.version, event.current, event.reason, outcome]
    return [str(cell or "") for cell in cells]
