"""The leaks that a candidate leans on, and that the current version lacks."""

from votary.errors import Notice, Remedy, listed, quoted
from votary.evaluation.leaks import leaking_columns
from votary.schema.spelling import fold_text
from votary.store import StoredModel
from votary.support.text import percent


def new_leaks(current: StoredModel, candidate: StoredModel) -> list[Notice]:
    """Object to each column that is a new leak, or else to those that are one together."""
    return (
        _lone_leaks(current, candidate)
        or _leaking_pairs(current, candidate)
        or _joint_leak(current, candidate)
    )


def _lone_leaks(current: StoredModel, candidate: StoredModel) -> list[Notice]:
    # A column that was nearly a leak all along is not new when a night's rows tip it over.
    accepted = {fold_text(name) for name in _leaks(current, nearly=True)}
    leaks = [name for name in _leaks(candidate) if fold_text(name) not in accepted]
    if set(leaks) <= _unused(candidate):
        return []
    start = f"It leans on a likely leak that version {current.version} lacks"
    advice = "If that is not known at prediction time, train with {}."
    return [
        Notice.general(f"{start}: {quoted(name)}.", "leak", Remedy("ignore", (name,), advice))
        for name in leaks
    ]


def _leaks(model: StoredModel, *, nearly: bool = False) -> list[str]:
    """List the leaks that training found. A stored sample stands in for an older format's."""
    recorded = model.record.get("leaks")
    if recorded is not None and not nearly:
        return recorded
    targets = model.ensemble.validation.targets[: len(model.sample)]
    sampled = leaking_columns(model.ensemble.schema, model.sample.numbers, targets, nearly=nearly)
    names = [name for leak in sampled if not leak.is_difference for name in leak.columns]
    return [*(recorded or ()), *names]


def _leaking_pairs(current: StoredModel, candidate: StoredModel) -> list[Notice]:
    """Object to a new column that leaks with another. Two old ones may only have mended labels."""
    objections = []
    for pair in candidate.record.get("leaking_pairs", []):
        new = _new_to(current, pair)
        if new and not set(pair) <= _unused(candidate):
            statement = (
                f"It leans on a likely leak that version {current.version} lacks: the difference "
                f"of {listed(pair)}."
            )
            advice = "Leave out whichever is not known at prediction time, with {}."
            remedy = Remedy("ignore", tuple(new), advice)
            objections.append(Notice.general(statement, "leak", remedy))
    return objections


def _unused(model: StoredModel) -> set[str]:
    importance = model.record.get("importance", [])
    return {entry["name"] for entry in importance if entry["importance"] == 0}


def _new_to(model: StoredModel, names: list[str]) -> list[str]:
    known = {fold_text(column.name) for column in model.ensemble.schema.columns}
    return [name for name in names if fold_text(name) not in known]


def _joint_leak(current: StoredModel, candidate: StoredModel) -> list[Notice]:
    before = current.reliance
    after = candidate.reliance
    suspects = list(after.leaps_by(before))
    if not _had_the_same_chance(current, candidate):
        suspects = _new_to(current, suspects)
    if not suspects:
        return []
    statement = (
        f"It explains {percent(1 - after.unexplained)} of the target, far more than version "
        f"{current.version}, and newly leans on {listed(suspects)}, which is a likely leak."
    )
    remedy = Remedy("ignore", advice="Give {} any column that is not known at prediction time.")
    return [Notice.general(statement, "leak", remedy)]


def _had_the_same_chance(current: StoredModel, candidate: StoredModel) -> bool:
    """Say whether the current version could have learned all that its own columns told.

    Mended labels, far more rows or better members also bring a leap, with no new leak.
    """
    before = current.record
    after = candidate.record
    return (
        current.skill.is_shown
        and bool(before.get("importance"))
        and 2 * before["rows"]["training"] > after["rows"]["training"]
        and before["options"].get("members") == after["options"].get("members")
    )
