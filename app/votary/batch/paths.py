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
    source: Path
    output: Path | None = None  # None is standard output.

    @property
    def rejects(self) -> Path | None:
        if self.output is None:
            return None
        return self.output.with_name(f"{self.output.name.removesuffix('.csv')}.rejects.csv")

    @property
    def written(self) -> list[Path]:
        return [path for path in (self.output, self.rejects) if path]

    @classmethod
    def for_file(
        cls, source: Path, output: Path | None, *, into_folder: bool = False
    ) -> "BatchPaths":
        if output and (into_folder or output.is_dir()):
            output /= _output_name(source)
        if output and output.suffix.lower() in _OTHER_FORMATS:
            raise InputError(f"Votary does not write {output.suffix} files. Use .csv or .parquet.")
        paths = cls(source, output)
        _check([paths])
        return paths

    @classmethod
    def for_folder(cls, folder: Path, output: Path | None) -> list["BatchPaths"]:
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
        plan = [
            cls(path, output / _output_name(path))
            for path in entries
            if not (path.is_dir() or path.name.startswith(_NOT_TABLES))
        ]
        if not plan:
            raise NotFoundError(f"There are no files directly in {str(folder)!r}.")
        _check(plan)
        return plan


def _output_name(source: Path) -> str:
    if source.suffix.lower() in PARQUET:
        return source.name
    return f"{Path(source.name.removesuffix('.gz')).stem}.csv"


def _check(plan: Sequence[BatchPaths]) -> None:
    inputs = {_identity(paths.source) for paths in plan} - {None}
    writers: dict[Path, Path] = {}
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
            if (other := writers.setdefault(path, paths.source)) != paths.source:
                raise InputError(
                    f"Both {other.name!r} and {paths.source.name!r} would be written to "
                    f"{str(path)!r}. Rename one."
                )


def _identity(path: Path) -> tuple[int, int] | None:
    """The same for every name of a file, links included."""
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_dev, status.st_ino
