"""`votary keys`, which adds, lists and revokes the store's API keys."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated, TypeAlias

from typer import Argument, Option, Typer

from votary.cli.options import Json, Models, TrustCode
from votary.cli.output import show_json, show_table, show_text, show_warning
from votary.errors import listed

if TYPE_CHECKING:
    from votary.store.keys import Key

keys = Typer(
    help="Add, list and revoke API keys. Servers follow without a restart.",
    no_args_is_help=True,
    rich_markup_mode=None,
)

_KeyName: TypeAlias = Annotated[str, Argument(metavar="NAME", help="The key's name.")]


@keys.command()
def add(
    name: _KeyName,
    scope: Annotated[
        list[str],
        Option("--scope", metavar="SCOPE", help="predict, feedback, read or metrics. Repeatable."),
    ],
    model: Annotated[
        list[str] | None,
        Option(
            metavar="NAME", help="Limit the key to this model. Repeatable. Default: every model."
        ),
    ] = None,
    as_json: Json = False,
    models: Models = None,
    trust_code: TrustCode = None,
) -> None:
    """Print a new key, once, and store its hash. From then on the store's servers need a key."""
    from votary.store import Store
    from votary.workflows.keys import add_key

    added = add_key(Store(models, trust_code), name, scope, model or [])
    if as_json:
        show_json({"key": added.secret} | _describe(added.key))
    else:
        show_text(added.secret)
        show_text("Keep this key now. The store has only its hash.", stderr=True)
    if added.is_first:
        show_warning("This is the store's first key. Its servers now refuse requests without one.")
    if added.absent_models:
        show_warning(f"The store has no model {listed(added.absent_models)} yet.")


@keys.command("list")
def list_(as_json: Json = False, models: Models = None, trust_code: TrustCode = None) -> None:
    """List the store's valid keys, with their scopes and models."""
    from votary.store import Store

    store = Store(models, trust_code)
    ring = store.backend.keys()
    if as_json:
        show_json({"keys": [_describe(key) for key in ring.valid.values()]})
    elif ring.valid:
        headings = ("Name", "Scopes", "Models", "Created (UTC)", "By")
        show_table(headings, map(_line, ring.valid.values()))
    elif ring.keys:
        show_text(f"Every key of {store.root} is revoked. Its servers still ask for one.")
    else:
        show_text(f"There is no key in {store.root}. `votary keys add` makes one.")


@keys.command()
def revoke(
    name: _KeyName, as_json: Json = False, models: Models = None, trust_code: TrustCode = None
) -> None:
    """Make servers refuse a key. Revoking the last one does not open them."""
    from votary.store import Store
    from votary.workflows.keys import revoke_key

    revoke_key(Store(models, trust_code), name)
    if as_json:
        show_json({"name": name})
    else:
        show_text(f"Revoked the key {name}.")


def _describe(key: "Key") -> dict[str, object]:
    fields = asdict(key)
    return {name: fields[name] for name in ("name", "scopes", "models", "created", "created_by")}


def _line(key: "Key") -> list[str]:
    created = key.created[:16].replace("T", " ")
    return [
        key.name,
        ", ".join(key.scopes),
        ", ".join(key.models) or "all",
        created,
        key.created_by,
    ]
