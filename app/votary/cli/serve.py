"""`votary serve`, which runs the HTTP server."""

from typing import TYPE_CHECKING

from votary.cli.options import GivenOptions, Json, with_server_options
from votary.cli.output import show_json

if TYPE_CHECKING:
    from votary.service.settings import Settings


@with_server_options
def serve(*, as_json: Json = False, server: GivenOptions) -> None:
    """Serve the stored models over HTTP, following changes to the store.

    Each setting also has a variable, such as VOTARY_PORT, and --json prints those in force.
    To require a key, run `votary keys add` or set VOTARY_API_KEYS.
    """
    from votary.api.server import run
    from votary.service.settings import Settings

    settings = Settings.parse(server)
    if as_json:
        show_settings(settings)
    run(settings)


def show_settings(settings: "Settings") -> None:
    """Print the settings as JSON, without the keys or the database's password."""
    shown = settings.model_dump(mode="json", exclude={"api_keys"})
    if settings.database:
        from votary.records import without_password

        shown["database"] = without_password(settings.database)
    show_json(shown)
