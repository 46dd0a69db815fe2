"""`votary reweight`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit

from votary.cli.flags import as_flags
from votary.cli.options import (
    Database,
    GivenOptions,
    Json,
    Models,
    Name,
    Reason,
    TrustCode,
    expand_home,
    with_file_options,
)
from votary.cli.output import show_json, show_rejected, show_text, show_warning
from votary.errors import InputError
from votary.options import ReadOptions


@with_file_options
def reweight(
    name: Name,
    file: Annotated[
        Path | None,
        Argument(metavar="[FILE]", help="Labelled rows, oldest first. Default: the records."),
    ] = None,
    *,
    database: Database = None,
    reason: Reason = None,
    as_json: Json = False,
    models: Models = None,
    trust_code: TrustCode = None,
    read: GivenOptions,
) -> None:
    """Store a version with the same members, and combiners refitted on the newest outcomes.

    It becomes current only if it is better beyond noise. Otherwise this exits 1.
    """
    from votary.store import Store
    from votary.workflows.reweight import reweight_on_file, reweight_on_records

    store = Store(models, trust_code)
    if file:
        result = reweight_on_file(store, name, expand_home(file), ReadOptions(**read), reason)
    elif database:
        result = reweight_on_records(store, name, database, reason)
    else:
        raise InputError("Give a FILE, or --database to use the recorded outcomes.")

    for warning in result.rows.warnings:
        show_warning(warning)
    show_rejected(result.rows.rejected, result.rows.faults)
    if as_json:
        show_json(result.to_json(as_flags))
    saved = result.saved
    assert saved.promotion is not None
    state = "It is now current"
    if saved.is_held_back:
        state = f"Version {saved.promotion.decision.against} stays current"
    origin = f"This has the members of version {saved.model.record['reweighted_from']}."
    outcome = f"Saved {name} version {saved.model.version}. {state}."
    for line in (origin, saved.promotion.reason(as_flags), outcome):
        show_text(line, stderr=as_json, wrap=True)
    if saved.is_held_back:
        raise Exit(1)
