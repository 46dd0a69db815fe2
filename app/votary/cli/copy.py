"""`votary copy`, which copies a store to another folder or bucket."""

from typing import Annotated

from typer import Argument

from votary.cli.options import Json, Models, TrustCode
from votary.cli.output import show_json, show_text
from votary.errors import InputError, counted, listed


def copy(
    destination: Annotated[
        str, Argument(metavar="DESTINATION", help="A folder, or a bucket's URL.")
    ],
    as_json: Json = False,
    models: Models = None,
    trust_code: TrustCode = None,
) -> None:
    """Copy the store's models, histories and keys to another store. It overwrites nothing."""
    from votary.store import Store
    from votary.workflows.copy import copy_store

    if not destination:  # An unset variable in a script must not mean the default store.
        raise InputError("The destination is empty. Name a folder or a bucket.")
    result = copy_store(Store(models, trust_code), Store(destination, trust_code))
    if as_json:
        show_json(result)
        return
    what = f"{counted(len(result.copied), 'model')} and {counted(result.keys, 'key')}"
    show_text(f"Copied {what} to {destination}.")
    if result.already_there:
        show_text(f"Already there: {listed(result.already_there)}.")
    for note in result.notes:
        show_text(note, wrap=True)
