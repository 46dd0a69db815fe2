"""Options that several commands share."""

import functools
import inspect
import os
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, TypeAlias

from typer import Argument, Option

File: TypeAlias = Annotated[
    Path, Argument(metavar="FILE", help="CSV, TSV, Parquet, xlsx, JSON or JSON Lines.")
]
Models: TypeAlias = Annotated[
    Path | None,
    Option(metavar="DIR", help="The store of models.  [default: $VOTARY_MODELS, or ./models]"),
]
Name: TypeAlias = Annotated[str, Argument(metavar="NAME", help="The model.")]
Version: TypeAlias = Annotated[int | None, Option(help="[default: the current one]")]
Threshold: TypeAlias = Annotated[
    float | None,
    Option(metavar="P", help="Of two classes, predict the positive one from this probability."),
]
Combiner: TypeAlias = Annotated[
    str | None, Option(metavar="NAME", help="[default: the model's own]")
]
Json: TypeAlias = Annotated[bool, Option("--json", help="Print one JSON document.")]
Jobs: TypeAlias = Annotated[int | None, Option(min=1, help="Cores to use.  [default: all]")]
Database: TypeAlias = Annotated[
    str | None,
    Option(
        metavar="URL",
        envvar="VOTARY_DATABASE",
        help="The records of predictions: a SQLite file's path, or postgresql://...",
    ),
]
Since: TypeAlias = Annotated[
    str | None, Option(metavar="DATE", help="From this date or time (UTC), or age such as 7d.")
]
Until: TypeAlias = Annotated[str | None, Option(metavar="DATE", help="Up to, not including, this.")]
Dask: TypeAlias = Annotated[
    str | None,
    Option(metavar="ADDRESS", help="Spread the work over this Dask scheduler's workers."),
]

# The options of a group that the user gave, by parameter name.
GivenOptions: TypeAlias = dict[str, Any]
_Command: TypeAlias = Callable[..., None]


def option_group(name: str, /, **options: Any) -> Callable[[_Command], _Command]:
    """A decorator that adds options to a command, and passes in those given as one argument."""

    def decorate(command: _Command) -> _Command:
        @functools.wraps(command)
        def run(**arguments: Any) -> None:
            values = {option: arguments.pop(option) for option in options}
            given = {option: value for option, value in values.items() if value is not None}
            command(**arguments, **{name: given})

        own = inspect.signature(command).parameters
        added = [
            inspect.Parameter(option, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=hint)
            for option, hint in options.items()
        ]
        parameters = [*(parameter for key, parameter in own.items() if key != name), *added]
        vars(run)["__signature__"] = inspect.Signature(parameters)
        run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return run

    return decorate


def expand_home(path: str | Path) -> Path:
    return Path(os.path.expanduser(path))  # noqa: PTH111 - Path's fails on a name like ~draft.csv.


def text_option(metavar: str, text: str) -> Any:
    return Annotated[str | None, Option(metavar=metavar, help=text)]


def list_option(metavar: str, text: str) -> Any:
    return Annotated[list[str] | None, Option(metavar=metavar, help=f"{text} Repeatable.")]


def _seconds(text: str) -> Any:
    return Annotated[float | None, Option(metavar="SECONDS", help=text)]


# Both groups hold fields of `votary.tables.ReadOptions`.
_FILE_OPTIONS: dict[str, Any] = {
    "separator": text_option("CHAR", "One character, or 'tab'."),
    "encoding": text_option("NAME", "Such as utf-8 or cp1250."),
    "header": Annotated[
        bool | None, Option("--header/--no-header", help="Whether a row names the columns.")
    ],
    "decimal": text_option("CHAR", "The decimal mark: '.' or ','."),
    "day_first": Annotated[
        bool | None, Option("--day-first/--month-first", help="How to read 01/02/2024.")
    ],
    "sheet": text_option("NAME", "The sheet of a workbook."),
}

# For a file that a model reads, whose schema decides the columns' types.
with_file_options = option_group("read", **_FILE_OPTIONS)
_COLUMN_OPTIONS = {
    "ignore": list_option("COL", "Leave a column out."),
    "categorical": list_option("COL", "Read a column as categories."),
    "numeric": list_option("COL", "Read a column as numbers."),
}
with_tree_options = option_group("read", **_COLUMN_OPTIONS, **_FILE_OPTIONS)
with_read_options = option_group(
    "read",
    **_COLUMN_OPTIONS,
    text=list_option("COL", "Read a column as free text."),
    **_FILE_OPTIONS,
)

# Fields of `votary.service.settings.Settings`, which also reads them from VOTARY_* variables.
with_server_options = option_group(
    "server",
    models=Models,
    database=Database,
    host=Annotated[str | None, Option(help="[default: 127.0.0.1]")],
    port=Annotated[int | None, Option(help="[default: 8000]")],
    workers=Annotated[int | None, Option(help="Processes, one a core.  [default: 1]")],
    model=text_option("NAME", "The default model."),
    max_body_mb=Annotated[float | None, Option(help="The largest body.  [default: 32]")],
    max_rows=Annotated[int | None, Option(help="Rows in a request.  [default: 100000]")],
    max_queue=Annotated[int | None, Option(help="Heavy requests at once.  [default: 32]")],
    read_timeout=_seconds("How long a request may stall.  [default: 30]"),
    keep_alive=_seconds("How long an idle connection stays open.  [default: 75]"),
    root_path=text_option("PREFIX", "The prefix that a proxy strips."),
    cors_origins=Annotated[
        list[str] | None,
        Option("--cors-origin", metavar="URL", help="Let this origin's pages call. Repeatable."),
    ],
    log_format=text_option("text|json", "[default: text]"),
)
