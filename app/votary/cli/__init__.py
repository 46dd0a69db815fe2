"""The `votary` command. Each module is one command, and imports what is heavy inside it."""

import sys

import typer

from votary.cli import (
    compare,
    demo,
    impurity,
    inspect,
    plot,
    predict,
    report,
    serve,
    train,
    versions,
)
from votary.cli.output import show_error
from votary.errors import VotaryError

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
app.command()(serve.serve)
app.command()(predict.predict)
app.command()(versions.models)
app.command()(versions.promote)
app.command()(versions.rollback)
app.command()(compare.compare)
app.command()(report.report)
app.command()(plot.plot)
app.command()(impurity.impurity)


def main() -> None:
    try:
        app()
    except VotaryError as error:
        show_error(str(error))
        sys.exit(2)
