"""Records that wait for another address, which may be one that this database used to have.

They are never written unasked, since a copy of a database looks just like one that has moved.
"""

import logging
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from votary.records.database import Database
from votary.records.erasing import RecentErasures
from votary.records.spool.files import SUFFIX, claimed
from votary.records.spool.lines import read_batches
from votary.records.spool.place import other_spools, spool_folder

logger = logging.getLogger("votary")


def warn_of_strays(database: Database) -> None:
    """Name each other spool with records that no process is seeing to."""
    for folder in other_spools(database.url):
        if any(_unheld_files(folder)):
            logger.warning(
                "Records in %s wait for a database of another address. If this database had that "
                "address, move the files into %s.",
                folder,
                spool_folder(database.url),
            )


def strays_with_erased(database: Database, model: str) -> list[Path]:
    """List the other spools that hold records which have been erased from a model."""
    with database.reading() as connection:
        erasures = RecentErasures(connection, since=0)

    def holds_erased(path: Path) -> bool:
        with suppress(OSError), path.open("rb") as file:  # It may have just been emptied.
            return any(
                record.model == model and erasures.cover(model, record.id, record.time)
                for batch in read_batches(file)
                for record in batch.records
            )
        return False

    folders = other_spools(database.url)
    return [folder for folder in folders if any(map(holds_erased, _unheld_files(folder)))]


def _unheld_files(folder: Path) -> Iterator[Path]:
    for path in folder.glob(f"*{SUFFIX}"):
        is_free = False
        with suppress(OSError), claimed(path) as file:  # Another user's file is not ours to judge.
            is_free = file is not None
        if is_free:
            yield path
