"""`votary serve`."""

from votary.cli.options import Given, with_server_options


@with_server_options
def serve(*, server: Given) -> None:
    """Serve the stored models over HTTP, following changes to the store.

    Each option can also be set as VOTARY_<OPTION>. VOTARY_API_KEYS lists the keys to require.
    """
    from votary.api.server import run
    from votary.service.settings import Settings

    run(Settings.parse(server))
