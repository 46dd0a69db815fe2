"""Where each input's predictions and bad rows go. No input is ever among those places."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from votary.errors import InputError, NotFoundError, Remedy

PARQUET = (".parquet", ".pq")
_OTHER_FORMATS = (".gz", ".json", ".jsonl", ".ndjson", ".tsv", ".xls", ".xlsx", ".zip")
_NOT_TABLES = (".", "_", "~$")  # Hidden files, Spark's markers and Excel's locks.


@dataclass(frozen=True)
class BatchPaths:
    """An input file, and the place for its predictions."""

    source: Path
    output: Path | None = None  # None is standard output.

    @property
    def rejects(self) -> Path | None:
        """The file for the bad rows, which lies beside the output."""
        if self.output is None:
            return None
        stem = self.output.name.removesuffix(".csv")
        return self.output.with_name(f"{stem}.rejects.csv")

    @property
    def written(self) -> list[Path]:
        """Every file that scoring may write."""
        return [path for path in (self.output, self.rejects) if path]

    def absolute(self) -> "BatchPaths":
        """Return the same paths, for a process with another working folder."""
        output = self.output.absolute() if self.output else None
        return BatchPaths(self.source.absolute(), output)

    @classmethod
    def for_file(
        cls, source: Path, output: Path | None, *, into_folder: bool = False
    ) -> "BatchPaths":
        """Plan one file. `into_folder` says that the output is a folder, though it may be new."""
        if output and (into_folder or output.is_dir()):
            output /= _output_name(source)
        if output and output.suffix.lower() in _OTHER_FORMATS:
            raise InputError(f"Votary does not write {output.suffix} files. Use .csv or .parquet.")
        paths = cls(source, output)
        _check([paths])
        return paths

    @classmethod
    def for_folder(cls, folder: Path, output: Path | None) -> list["BatchPaths"]:
        """Plan each table that lies directly in a folder."""
        if output is None or (output.exists() and not output.is_dir()):
            raise InputError(
                f"{str(folder)!r} is a folder.",
                remedy=Remedy("output", advice="So {} must name a folder too."),
            )
        if output.exists() and output.samefile(folder):
            raise InputError(
                "The predictions would mix with the inputs.",
                remedy=Remedy("output", advice="Give {} another folder."),
            )
        try:
            entries = sorted(folder.iterdir())
        except OSError as error:
            raise InputError(f"Cannot read {str(folder)!r}: {error.strerror}.") from None
        plan = [cls(path, output / _output_name(path)) for path in entries if _may_be_table(path)]
        if not plan:
            raise NotFoundError(f"There are no files directly in {str(folder)!r}.")
        _check(plan)
        return plan


def _may_be_table(path: Path) -> bool:
    return not path.is_dir() and not path.name.startswith(_NOT_TABLES)


def _output_name(source: Path) -> str:
    """Name an input's file of predictions. Parquet stays Parquet, and all else becomes CSV."""
    if source.suffix.lower() in PARQUET:
        return source.name
    uncompressed = Path(source.name.removesuffix(".gz"))
    return f"{uncompressed.stem}.csv"


def _check(plan: Sequence[BatchPaths]) -> None:
    """Refuse a plan that would overwrite an input, a special file, or another of its outputs."""
    inputs = {_identity(paths.source) for paths in plan} - {None}
    source_by_output: dict[Path, Path] = {}
    for paths in plan:
        for path in paths.written:
            if _identity(path) in inputs:
                raise InputError(
                    f"{str(path)!r} is an input, and would be lost.",
                    remedy=Remedy("output", advice="Give another {}."),
                )
            if path.exists() and not path.is_file():
                raise InputError(
                    f"{str(path)!r} is not a regular file.",
                    remedy=Remedy("output", advice="For standard output, leave out {}."),
                )
            first_source = source_by_output.setdefault(path, paths.source)
            if first_source != paths.source:
                raise InputError(
                    f"Both {first_source.name!r} and {paths.source.name!r} would be written to "
                    f"{str(path)!r}. Rename one."
                )


def _identity(path: Path) -> tuple[int, int] | None:
    """Return a value that is the same for every name of a file, or None if there is no file."""
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_dev, status.st_ino
