"""Training: the only layer that imports scikit-learn."""

import os
import re
from pathlib import Path
from typing import Any

from votary.errors import InputError
from votary.model import Model
from votary.store import check_name
from votary.training.data import read_training_data
from votary.training.options import TrainOptions, merge_options
from votary.training.pipeline import fit_model

__all__ = ["train"]


def train(table: Any, target: str | None = None, **options: Any) -> Model:
    """Train an ensemble on a pandas or Polars DataFrame, or on the file at a path.

    The keywords are the options of `votary train`, such as `members="classic"`, `seed=1` or
    `ignore=["id"]`. `members` also takes a dict of unfitted scikit-learn estimators. Nothing is
    stored until `Model.save`.
    """
    given = merge_options({"target": target, **options})
    if of_saving := given.keys() & {"models", "promote"}:
        raise InputError(f"Training stores nothing. Give {min(of_saving)!r} to `Model.save`.")
    parsed = TrainOptions.parse(given)
    name, data = model_name(table, parsed), read_training_data(table, parsed)
    return fit_model(name, data, parsed, progress=lambda done, total: None)


def model_name(table: Any, options: TrainOptions) -> str:
    """The name that was asked for, else the file's stem, else the target's name."""
    if options.name is not None:
        return check_name(options.name)
    is_path = isinstance(table, str | os.PathLike)
    stem = Path(Path(table).name.removesuffix(".gz")).stem if is_path else options.target
    return re.sub(r"^\W+|[^\w .+()-]", "_", stem)[:80] or "model"
