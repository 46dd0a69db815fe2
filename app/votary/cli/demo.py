"""`votary demo`."""

import os
import subprocess
import sys
from pathlib import Path
from typing import Annotated

from typer import Exit, Option

from votary.cli.options import GivenOptions, Json, with_server_options
from votary.cli.output import show_text
from votary.cli.serve import show_settings

DEMOS = ("moons", "penguins", "sine")
RECORDS = "records.db"  # In the store, unless --database names another.


@with_server_options
def demo(
    *,
    serve: Annotated[bool, Option(help="Whether to serve once the models are there.")] = True,
    as_json: Json = False,
    server: GivenOptions,
) -> None:
    """Train any missing demo models, and serve them with moons as the default."""
    from votary.api.server import run
    from votary.service.settings import Settings
    from votary.store import Store

    settings = Settings.parse(server)
    store = Store(settings.models, settings.trust_code)
    missing = [name for name in DEMOS if not store.versions(name)]
    if missing and serve:
        # In a process of its own, so that the server carries no scikit-learn.
        command = [sys.executable, "-m", "votary", "demo", "--no-serve", f"--models={store.root}"]
        status = subprocess.call(command)
        if status:
            raise Exit(status)
    elif missing:
        from votary import train
        from votary.training import demos

        store.check_writable()
        for name in missing:
            show_text(f"Training the {name} demo...", stderr=True)
            train(**demos.ARGUMENTS[name]()).save(name, store.root)
    settings = settings.model_copy(update={"model": settings.model or "moons"})
    can_record = store.is_folder and os.access(store.root, os.W_OK)
    if serve and not settings.database and can_record:
        settings = settings.model_copy(update={"database": str(Path(store.root, RECORDS))})
        show_text(f"Recording predictions in {settings.database}.", stderr=True)
    if as_json:
        show_settings(settings)
    if serve:
        run(settings)
