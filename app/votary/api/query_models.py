"""The queries of the routes that score no rows, which FastAPI parses and describes."""

from dataclasses import fields
from typing import TYPE_CHECKING, Literal, TypeAlias

from pydantic import BaseModel, ConfigDict, Field
from pydantic.json_schema import SkipJsonSchema

from votary.impurity.options import Base, Criterion, Missing, Prune, SplitOptions, Splits
from votary.schema import Task

if TYPE_CHECKING:
    from votary.tables import ReadOptions

Absent: TypeAlias = SkipJsonSchema[None]  # A query can leave a parameter out, but has no null.
TreeFormat: TypeAlias = Literal["json", "svg", "text"]


class _StrictQuery(BaseModel):
    """A query that refuses an unknown parameter. Ignoring a misspelt one gives a wrong answer."""

    model_config = ConfigDict(extra="forbid")


class VersionQuery(_StrictQuery):
    """The query of a route that is about one version of a model."""

    version: int | Absent = Field(None, description="Defaults to the current one.")


class NodeQuery(_StrictQuery):
    """The query of a route that measures a node or a split."""

    base: Base = Field("2", description="Of entropy: bits, nats or hartleys.")


class FileQuery(_StrictQuery):
    """The options for reading a table that comes with no model."""

    categorical: tuple[str, ...] = Field((), description="Columns to read as categories.")
    numeric: tuple[str, ...] = Field((), description="Columns to read as numbers.")
    ignore: tuple[str, ...] = Field((), description="Columns to leave out.")
    separator: str | Absent = Field(None, description="One character, or 'tab'.")
    encoding: str | Absent = Field(None, description="Such as utf-8 or cp1250.")
    header: bool | Absent = Field(None, description="Whether a row names the columns.")
    decimal: Literal[".", ","] | Absent = Field(None, description="The decimal mark.")
    day_first: bool | Absent = Field(None, description="How to read 01/02/2024.")
    sheet: str | Absent = Field(None, description="The sheet of a workbook.")

    def read_options(self) -> "ReadOptions":
        """Return the options as the table reader takes them."""
        from votary.tables import ReadOptions

        return ReadOptions(**self.model_dump(include=set(FileQuery.model_fields)))


class TableQuery(FileQuery, NodeQuery):
    """The query of a route that searches a table for splits."""

    target: str = Field(description="The column to explain.", json_schema_extra={"example": "late"})
    task: Task | Absent = Field(None, description="Otherwise inferred from the target.")
    criterion: Criterion | Absent = Field(None, description="Entropy, or variance for regression.")
    splits: Splits = Field("multiway", description="For categories: a branch each, or two sides.")
    missing: Missing = Field("category", description="Give gaps a branch, or score without them.")

    def split_options(self) -> SplitOptions:
        """Return the options as the search for splits takes them."""
        names = {field.name for field in fields(SplitOptions)}
        return SplitOptions(**self.model_dump(include=names))


class TreeQuery(TableQuery):
    """The query of the route that grows a tree."""

    max_depth: int | Absent = Field(None, ge=0, description="Splits on the way to a leaf, at most.")
    min_samples_leaf: int = Field(1, ge=1, description="Rows in a leaf, at least.")
    min_samples_split: int = Field(2, ge=2, description="Rows in a node that splits, at least.")
    min_gain: float = Field(0, ge=0, description="The gain of a split, at least.")
    cp: float | Absent = Field(
        None, ge=0, le=1, description="Prune splits that remove at most this share of the error."
    )
    prune: Prune | Absent = Field(None, description="Choose the size by cross-validation.")
    format: TreeFormat = "json"
