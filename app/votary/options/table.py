"""Every option of training, each declared once with its type, default, help and scope."""

import codecs
import json
from dataclasses import MISSING, dataclass
from pathlib import Path
from typing import Any, Literal, TypeAlias

from votary.errors import InputError, Remedy, quoted
from votary.options.conversions import (
    category_lists,
    check_members,
    class_costs,
    column_names,
    folder_or_name,
    one_or_several,
    quantile_levels,
)
from votary.options.declaration import Form, Option, Scope, declared_in, option

Quality: TypeAlias = Literal["fast", "standard", "best"]

COLUMN_LISTS = ("ignore", "categorical", "numeric", "text")

# Python's codecs include these escapes, in which no table is saved.
_ESCAPE_CODECS = {"idna", "punycode", "raw-unicode-escape", "unicode-escape"}


def _columns(default: Any, help: str, scope: Scope) -> Any:
    return option(default, help, scope, Form.TEXTS, "COL", convert=column_names)


def _table(help: str, scope: Scope) -> Any:
    return option(None, help, scope, Form.PATH, "FILE", recorded=False)


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """What a user can say about a table. None leaves a choice to the reader."""

    ignore: tuple[str, ...] = _columns((), "Leave a column out.", Scope.COLUMNS)
    categorical: tuple[str, ...] = _columns((), "Read a column as categories.", Scope.COLUMNS)
    numeric: tuple[str, ...] = _columns((), "Read a column as numbers.", Scope.COLUMNS)
    text: tuple[str, ...] = _columns((), "Read a column as free text.", Scope.COLUMNS)
    separator: str | None = option(
        None, "The character between cells, or 'tab'.", Scope.FILE, metavar="CHAR"
    )
    encoding: str | None = option(
        None, "The file's encoding, such as utf-8 or cp1250.", Scope.FILE, metavar="NAME"
    )
    header: bool | None = option(
        None, "Whether the first row names the columns.", Scope.FILE, Form.SWITCH
    )
    decimal: Literal[".", ","] | None = option(
        None, "The decimal mark: '.' or ','.", Scope.FILE, metavar="CHAR"
    )
    day_first: bool | None = option(None, "How to read 01/02/2024.", Scope.FILE, Form.SWITCH)
    sheet: str | None = option(None, "The sheet of a workbook.", Scope.FILE, metavar="NAME")

    def __post_init__(self) -> None:
        for name in COLUMN_LISTS:
            object.__setattr__(self, name, tuple(column_names(getattr(self, name))))
        if self.separator in ("tab", "\\t"):
            object.__setattr__(self, "separator", "\t")
        if self.separator is not None and not _is_separator(self.separator):
            raise InputError(
                f"{quoted(self.separator)} cannot separate cells.",
                remedy=Remedy("separator", advice="Give {} one character, or 'tab'."),
            )
        if self.decimal not in (None, ".", ","):
            raise InputError(
                f"{quoted(self.decimal)} is not a decimal mark.",
                remedy=Remedy("decimal", (".", ",")),
            )
        if self.encoding is not None and not _is_encoding(self.encoding):
            raise InputError(
                f"The encoding {quoted(self.encoding)} is unknown.",
                remedy=Remedy("encoding", ("utf-8", "utf-16", "cp1252"), "Try {}."),
            )


DEFAULT_READING = ReadOptions()


@dataclass(frozen=True, kw_only=True)
class Inherited:
    """What `like` takes from a stored version, and which holds only if the new table allows it."""

    positive: str | None = None
    ignore: tuple[str, ...] = ()
    text_model: Any = None  # The stored one itself, so that no download or folder is needed.
    real_targets: tuple[float, ...] = ()  # The lowest and highest that `keep_outliers` let pass.


@dataclass(frozen=True, kw_only=True)
class TrainOptions:
    """What shapes a new model. `make docs` lists these options in docs/commands.md."""

    target: str = option(MISSING, "The column to predict.", Scope.MODEL, metavar="COL")
    name: str | None = option(
        None,
        "The model's name. Default: the file's stem, or else the target.",
        Scope.MODEL,
        metavar="NAME",
    )
    members: Any = option(
        "default",
        "'default', 'classic', or members' names separated by commas.",
        Scope.FITTING,
        metavar="LIST",
        convert=check_members,
    )
    task: Literal["classification", "regression"] | None = option(
        None,
        "Whether the target holds classes or a quantity. Default: inferred.",
        Scope.MODEL,
        metavar="classification|regression",
    )
    seed: int = option(
        0,
        "The same table, options and seed give the same model. Default: 0.",
        Scope.MODEL,
        Form.INTEGER,
        limits={"ge": 0, "lt": 2**32},
    )
    scale: bool = option(True, "Whether to scale numeric columns.", Scope.FITTING, Form.SWITCH)
    validation: Any = _table(
        "Fit the combiners on this table, not on out-of-fold predictions.", Scope.FITTING
    )
    test: Any = _table("Also score on this untouched table.", Scope.MODEL)
    fitted: Any = option(
        None,
        "Add a model that is already fitted. It needs a validation table.",
        Scope.FITTING,
        Form.PATHS,
        "FILE",
        recorded=False,
    )
    categories: dict[str, list[Any]] | None = option(
        None,
        "A column's categories in the order of their codes, for a fitted model that lost them.",
        Scope.MODEL,
        Form.TEXTS,
        "COL=A,B,C",
        convert=category_lists,
        recorded=False,
    )
    trust_validation: bool = option(
        False,
        "Take the validation rows as new to a fitted model, even if it seems to know them.",
        Scope.MODEL,
        Form.FLAG,
        recorded=False,
        limits={"strict": True},
    )
    group: str | None = option(
        None,
        "Keep the rows of each of this column's groups in one fold.",
        Scope.FITTING,
        metavar="COL",
    )
    time: str | None = option(
        None, "Validate only on rows that are later by this column.", Scope.FITTING, metavar="COL"
    )
    cost: list[tuple[str, float]] | None = option(
        None,
        "What missing a class costs, such as bad=5. Other mistakes cost 1.",
        Scope.MODEL,
        Form.TEXTS,
        "CLASS=N",
        convert=class_costs,
    )
    review: float | None = option(
        None,
        "Mark this share of rows for a person to review.",
        Scope.MODEL,
        Form.NUMBER,
        "SHARE",
        limits={"gt": 0, "lt": 1, "allow_inf_nan": False},
    )
    metric: str | None = option(
        None,
        "What to fit the model for: log_loss (the default), error, balanced_accuracy, f1, auc or "
        "average_precision; for a quantity, rmse (the default), mae, poisson_deviance or "
        "tweedie_deviance.",
        Scope.MODEL,
        metavar="NAME",
    )
    quantile: list[float] | None = option(
        None,
        "Also predict this quantile of the target, such as 0.9.",
        Scope.FITTING,
        Form.TEXTS,
        "Q",
        convert=quantile_levels,
    )
    exposure: str | None = option(
        None,
        "The target is a count or an amount in proportion to this column.",
        Scope.FITTING,
        metavar="COL",
    )
    positive: str | None = option(
        None,
        "Of two classes, the one to look out for. Default: the rarer.",
        Scope.MODEL,
        metavar="CLASS",
        convert=str,
    )
    weight: str | None = option(
        None, "Weigh rows by this column, in fitting and in scores.", Scope.MODEL, metavar="COL"
    )
    keep_outliers: bool = option(
        False,
        "Take a target that outweighs all the others as real, and do not stop at it.",
        Scope.MODEL,
        Form.FLAG,
        limits={"strict": True},
    )
    increasing: list[str] | None = _columns(
        None, "The answer never falls as this column rises.", Scope.MODEL
    )
    decreasing: list[str] | None = _columns(
        None, "The answer never rises as this column rises.", Scope.MODEL
    )
    text_model: str | None = option(
        None,
        "Also read texts with this sentence encoder: a name on the Hugging Face Hub, or a folder.",
        Scope.FITTING,
        Form.FOLDER_OR_NAME,
        "NAME|DIR",
        convert=folder_or_name,
    )
    quality: Quality = option(
        "standard",
        "'fast' is for iterating. 'best' spends the time limit, or about ten times as long as "
        "'standard', on a better model. Default: standard.",
        Scope.FITTING,
        metavar="fast|standard|best",
    )
    time_limit: float | None = option(
        None,
        "End within this many seconds, by dropping folds, rows and members.",
        Scope.FITTING,
        Form.NUMBER,
        "SECONDS",
        limits={"gt": 0, "allow_inf_nan": False},
    )
    jobs: int | None = option(
        None,
        "How many local cores to use. Default: all.",
        Scope.FITTING,
        Form.INTEGER,
        recorded=False,
        limits={"ge": 1},
    )
    dask: str | None = option(
        None,
        "Spread the work over this Dask scheduler's workers.",
        Scope.FITTING,
        metavar="ADDRESS",
        recorded=False,
    )

    read: ReadOptions = DEFAULT_READING
    inherited: Inherited = Inherited()

    def to_json(self) -> dict[str, Any]:
        """Return the options that a version records. Tables and estimators are not among them."""
        declared = declared_in(TrainOptions)
        recorded = {name: getattr(self, name) for name in declared if declared[name].recorded}
        ignored = list(dict.fromkeys([*self.inherited.ignore, *self.read.ignore]))
        recorded["read"] = vars(self.read) | {"ignore": ignored}
        recorded["cost"] = dict(self.cost) if self.cost else None
        if self.validation is not None:
            recorded["validation"] = "given"
        plain = {name: _as_json(value) for name, value in recorded.items()}
        return {name: value for name, value in plain.items() if value is not None}


@dataclass(frozen=True, kw_only=True)
class StartOptions:
    """Where the options come from that a user does not give."""

    like: str | None = option(
        None,
        "Start from the name and the options of this model's current version.",
        Scope.START,
        metavar="NAME",
    )
    unset: tuple[str, ...] = option(
        (),
        "Drop one of the options that are kept from that version.",
        Scope.START,
        Form.TEXTS,
        "OPTION",
        convert=one_or_several,
    )
    config: Path | None = option(
        None, "A TOML file with any of these options.", Scope.START, Form.PATH, "FILE"
    )


@dataclass(frozen=True, kw_only=True)
class SaveOptions:
    """Where a new version is stored, and whether it becomes current."""

    models: str | Path | None = option(
        None,
        "The store: a folder, or a bucket's URL. Default: $VOTARY_MODELS, or ./models.",
        Scope.SAVING,
        Form.PATH_OR_URL,
        "DIR|URL",
    )
    trust_code: bool | None = option(
        None,
        "Let a bucket supply code, such as an imported model that is not compiled.",
        Scope.SAVING,
        Form.FLAG,
        limits={"strict": True},
    )
    reason: str | None = option(
        None, "A reason to keep in the model's history.", Scope.SAVING, metavar="TEXT"
    )
    promote: bool | None = option(
        None,
        "Whether to make it current. Default: yes, unless the gate holds it back.",
        Scope.SAVING,
        Form.SWITCH,
        limits={"strict": True},
    )
    promote_if_better: bool = option(
        False,
        "Make it current only if it beats the current version on the test table.",
        Scope.SAVING,
        Form.FLAG,
        limits={"strict": True},
    )


OPTIONS: dict[str, Option] = {
    **declared_in(TrainOptions),
    **declared_in(ReadOptions),
    **declared_in(StartOptions),
    **declared_in(SaveOptions),
}


def options_in(*scopes: Scope) -> dict[str, Option]:
    """Return the options of some scopes, by name, in the table's order."""
    return {name: entry for name, entry in OPTIONS.items() if entry.scope in scopes}


def _is_separator(mark: str) -> bool:
    return len(mark) == 1 and mark.isascii() and mark not in '"\r\n'


def _is_encoding(name: str) -> bool:
    try:
        "a".encode(name)
    except (LookupError, ValueError):
        return False
    return codecs.lookup(name).name not in _ESCAPE_CODECS


def _as_json(value: object) -> Any:
    """Return a value as JSON would give it back, or None if it holds an estimator."""
    try:
        return json.loads(json.dumps(value, allow_nan=False))
    except (TypeError, ValueError):
        return None
