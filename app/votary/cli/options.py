"""Arguments and options that several commands share."""

import functools
import inspect
import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Annotated, Any, TypeAlias

from typer import Argument, Option

from votary.cli.flags import flag
from votary.options import OPTIONS, Form, Scope, opposite_of, options_in

# The options of a group that the user gave, by parameter name.
GivenOptions: TypeAlias = dict[str, Any]
_Command: TypeAlias = Callable[..., None]

_TYPES: dict[Form, Any] = {
    Form.TEXT: str,
    Form.TEXTS: list[str],
    Form.INTEGER: int,
    Form.NUMBER: float,
    Form.SWITCH: bool,
    Form.FLAG: bool,
    Form.PATH: Path,
    Form.PATHS: list[Path],
    Form.PATH_OR_URL: str,
    Form.FOLDER_OR_NAME: str,
}


def _typer_option(name: str) -> Any:
    """Make the flag of an entry in the table of training options."""
    entry = OPTIONS[name]
    flags = flag(name)
    if entry.form is Form.SWITCH:
        flags += "/" + flag(opposite_of(name))
    help = entry.help
    if entry.form in (Form.TEXTS, Form.PATHS):
        help += " Repeatable."
    return Option(flags, metavar=entry.metavar, help=help, min=entry.limits.get("ge"))


File: TypeAlias = Annotated[
    Path, Argument(metavar="FILE", help="CSV, TSV, Parquet, xlsx, JSON or JSON Lines.")
]
Name: TypeAlias = Annotated[str, Argument(metavar="NAME", help="The model.")]
Models: TypeAlias = Annotated[str | None, _typer_option("models")]
TrustCode: TypeAlias = Annotated[bool | None, _typer_option("trust_code")]
Reason: TypeAlias = Annotated[str | None, _typer_option("reason")]
Jobs: TypeAlias = Annotated[int | None, _typer_option("jobs")]
Dask: TypeAlias = Annotated[str | None, _typer_option("dask")]
Version: TypeAlias = Annotated[
    int | None, Option(help="The version to use. Default: the current one.")
]
Threshold: TypeAlias = Annotated[
    float | None,
    Option(metavar="P", help="Of two classes, predict the positive one from this probability."),
]
Combiner: TypeAlias = Annotated[
    str | None, Option(metavar="NAME", help="The combiner to use. Default: the model's own.")
]
Json: TypeAlias = Annotated[bool, Option("--json", help="Print one JSON document.")]
Database: TypeAlias = Annotated[
    str | None,
    Option(
        metavar="URL",
        envvar="VOTARY_DATABASE",
        help="The database of records: a SQLite file's path, or a postgresql:// URL.",
    ),
]
Since: TypeAlias = Annotated[
    str | None, Option(metavar="DATE", help="Start at this date, time (UTC) or age, such as 7d.")
]
Until: TypeAlias = Annotated[
    str | None, Option(metavar="DATE", help="End just before this date, time or age.")
]


def option_group(name: str, /, **options: Any) -> Callable[[_Command], _Command]:
    """Make a decorator that adds options to a command.

    The command gets those that the user gave as one dict, in its parameter `name`.
    """

    def decorate(command: _Command) -> _Command:
        @functools.wraps(command)
        def run(**arguments: Any) -> None:
            values = {option: arguments.pop(option) for option in options}
            given = {option: value for option, value in values.items() if value is not None}
            command(**arguments, **{name: given})

        declared = inspect.signature(command).parameters.values()
        parameters = [parameter for parameter in declared if parameter.name != name]
        parameters += [
            inspect.Parameter(option, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=hint)
            for option, hint in options.items()
        ]
        vars(run)["__signature__"] = inspect.Signature(parameters)
        run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return run

    return decorate


def with_options(name: str, entries: Mapping[str, Any]) -> Callable[[_Command], _Command]:
    """Make an `option_group` of some entries of the table of training options."""
    hints = {
        option: Annotated[_TYPES[entry.form] | None, _typer_option(option)]
        for option, entry in entries.items()
    }
    return option_group(name, **hints)


def expand_home(path: str | Path) -> Path:
    return Path(os.path.expanduser(path))  # noqa: PTH111 - Path's fails on a name like ~draft.csv.


def text_option(metavar: str, text: str) -> Any:
    return Annotated[str | None, Option(metavar=metavar, help=text)]


def list_option(metavar: str, text: str) -> Any:
    return Annotated[list[str] | None, Option(metavar=metavar, help=f"{text} Repeatable.")]


def _seconds(text: str) -> Any:
    return Annotated[float | None, Option(metavar="SECONDS", help=text)]


_READ_OPTIONS = options_in(Scope.COLUMNS, Scope.FILE)

with_read_options = with_options("read", _READ_OPTIONS)
# For a file that a model reads, where the model's schema decides the columns' types.
with_file_options = with_options("read", options_in(Scope.FILE))
# A tree cannot split free text.
with_tree_options = with_options(
    "read", {name: entry for name, entry in _READ_OPTIONS.items() if name != "text"}
)

# Fields of `votary.service.settings.Settings`, which also reads them from VOTARY_* variables.
with_server_options = option_group(
    "server",
    models=Models,
    trust_code=TrustCode,
    database=Database,
    host=text_option("ADDRESS", "The address to listen on. Default: 127.0.0.1."),
    port=Annotated[int | None, Option(help="The port to listen on. Default: 8000.")],
    workers=Annotated[int | None, Option(help="How many processes to run. Default: 1.")],
    model=text_option("NAME", "The model for requests that name none."),
    max_body_mb=Annotated[
        float | None, Option(help="The largest body of a request, in MB. Default: 32.")
    ],
    max_rows=Annotated[int | None, Option(help="The most rows in a request. Default: 100000.")],
    max_queue=Annotated[
        int | None, Option(help="The most heavy requests in each worker's queue. Default: 32.")
    ],
    read_timeout=_seconds("How long a request may stall. Default: 30."),
    keep_alive=_seconds("How long an idle connection stays open. Default: 75."),
    root_path=text_option("PREFIX", "The path prefix that a proxy strips."),
    cors_origins=Annotated[
        list[str] | None,
        Option("--cors-origin", metavar="URL", help="Let this site's pages call. Repeatable."),
    ],
    allowed_hosts=Annotated[
        list[str] | None,
        Option(
            "--allowed-host",
            metavar="NAME",
            help="A Host that a server with no keys accepts. Repeatable.",
        ),
    ],
    log_format=text_option("text|json", "The form of the log's lines. Default: text."),
)
