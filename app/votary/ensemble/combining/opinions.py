"""A caller's opinions, checked and stacked."""

from collections.abc import Mapping

import numpy as np

from votary.ensemble.combiners import Validation
from votary.ensemble.combining.numbers import fault, read_numbers
from votary.ensemble.combining.targets import read_targets
from votary.errors import InputError, TooLargeError, counted, listed, quoted
from votary.schema import Label
from votary.support.arrays import Floats

MAX_MEMBERS = 200  # Fitting the log pool takes time in their cube.
SUM_TOLERANCE = 0.01  # Enough for probabilities that were rounded for a file.


def read_opinions(members: object, classes: tuple[Label, ...], role: str = "Member") -> Floats:
    """(rows, members, outputs), from each member's rows."""
    if not (isinstance(members, Mapping) and members and all(isinstance(n, str) for n in members)):
        raise InputError(f'{role}s must be given by name, such as {{"a": rows, "b": rows}}.')
    if len(members) > MAX_MEMBERS:
        raise TooLargeError(f"There are {len(members):,} members; the limit is {MAX_MEMBERS}.")
    parts: list[Floats] = []
    for name, given in members.items():
        owner = f"{role} {quoted(name)}"
        part = (
            _probabilities(given, classes, owner) if classes else read_numbers(given, None, owner)
        )
        if parts and len(part) != len(parts[0]):
            raise InputError(
                f"{owner} has {counted(len(part), 'row')}, but {quoted(next(iter(members)))} has "
                f"{len(parts[0]):,}. Every member must answer the same rows."
            )
        parts.append(part)
    return np.ascontiguousarray(np.stack(parts, axis=1))


def read_validation(
    members: object, targets: object, names: list[str], classes: tuple[Label, ...]
) -> Validation:
    if members is None or targets is None:
        lacking = "members' answers" if members is None else "targets"
        raise InputError(f"The validation rows need their {lacking} too.")
    if isinstance(members, Mapping):
        if members.keys() != set(names):
            raise InputError(
                f"The validation rows must have the members {listed(names)}, and no others; "
                f"they have {listed(members)}."
            )
        members = {name: members[name] for name in names}
    opinions = read_opinions(members, classes, "Validation member")
    truth = read_targets(targets, classes)
    if len(truth) != len(opinions):
        raise InputError(
            f"The validation members have {counted(len(opinions), 'row')}, but 'targets' has "
            f"{len(truth):,}."
        )
    return Validation(opinions, truth)


def _probabilities(given: object, classes: tuple[Label, ...], owner: str) -> Floats:
    headings, spelled = list(map(str, getattr(given, "columns", ()))), list(map(str, classes))
    if headings != spelled and set(headings) == set(spelled):
        raise InputError(
            f"{owner} has the columns {listed(headings)}, in another order than 'classes'."
        )
    chances = read_numbers(given, len(classes), owner)
    if len(negative := np.argwhere(chances < 0)):
        found = chances[tuple(negative[0])]
        raise fault(negative[0, 0], f"{owner} has the negative probability {found:g}.")
    totals = chances.sum(axis=1, keepdims=True)
    if len(off := np.flatnonzero(np.abs(totals - 1).round(9) > SUM_TOLERANCE)):
        raise fault(off[0], f"{owner} has probabilities that sum to {totals[off[0], 0]:g}, not 1.")
    # Dividing by a sum that only rounding keeps from 1 could break a tie between members.
    totals[np.abs(totals - 1) < 1e-12] = 1
    return np.asarray(chances / totals)
