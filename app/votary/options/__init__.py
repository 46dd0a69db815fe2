"""The options of training. The command, the config file and Python all read this one table.

The command builds its flags from the table, so this package imports nothing slow.
"""

from votary.options.declaration import Form, Option, Scope, opposite_of
from votary.options.table import (
    COLUMN_LISTS,
    DEFAULT_READING,
    OPTIONS,
    Inherited,
    Quality,
    ReadOptions,
    SaveOptions,
    StartOptions,
    TrainOptions,
    options_in,
)

__all__ = [
    "COLUMN_LISTS",
    "DEFAULT_READING",
    "OPTIONS",
    "Form",
    "Inherited",
    "Option",
    "Quality",
    "ReadOptions",
    "SaveOptions",
    "Scope",
    "StartOptions",
    "TrainOptions",
    "opposite_of",
    "options_in",
]
