"""The `votary` command. Each module is one command, and imports what is heavy inside it."""

import sys
import traceback
from typing import Annotated

import typer

from votary.cli import (
    compare,
    copy,
    demo,
    evaluate,
    export,
    history,
    impurity,
    inspect,
    keys,
    monitor,
    plot,
    predict,
    records,
    report,
    reweight,
    rollout,
    serve,
    train,
    versions,
)
from votary.cli.output import show_error, show_text
from votary.errors import VotaryError
from votary.support.garbage import collect_less_often

app = typer.Typer(
    help="Turn a table into a prediction service.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command()(demo.demo)
app.command()(inspect.inspect)
app.command()(train.train)
app.command("import")(train.import_)
app.command()(serve.serve)
app.command()(predict.predict)
app.command()(evaluate.evaluate)
app.command()(versions.models)
app.command()(versions.promote)
app.command()(versions.rollback)
app.command()(rollout.rollout)
app.command()(versions.delete)
app.command()(history.history)
app.command()(copy.copy)
app.command()(export.export)
app.add_typer(keys.keys, name="keys")
app.command()(monitor.monitor)
app.command()(records.records)
app.command()(compare.compare)
app.command()(reweight.reweight)
app.command()(report.report)
app.command()(plot.plot)
app.command()(impurity.impurity)


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        show_text(f"votary {version('votary')}")
        raise typer.Exit


@app.callback()
def _take_own_options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show Votary's version.")
    ] = False,
) -> None:
    pass


def main() -> None:
    collect_less_often()
    try:
        app()
    except VotaryError as error:
        show_error(error)
        sys.exit(2)
    except OSError as error:  # Such as a folder that may not be entered.
        place = f": {str(error.filename)!r}" if error.filename else ""
        show_error(f"{error.strerror or error}{place}.")
        sys.exit(2)
    except Exception:
        traceback.print_exc()
        sys.exit(3)  # Python's own 1 would tell a nightly job that its output was written.
