"""The leaks that a candidate leans on, and that the current version lacks."""

from votary.errors import Notice, Remedy, listed, quoted
from votary.evaluation.leaks import leaking_columns
from votary.schema.spelling import fold_text
from votary.store import StoredModel
from votary.support.text import percent


def new_leaks(current: StoredModel, candidate: StoredModel) -> list[Notice]:
    """Object to each column that is a new leak, or else to those that are one together."""
    return _lone_leaks(current, candidate) or _joint_leak(current, candidate)


def _lone_leaks(current: StoredModel, candidate: StoredModel) -> list[Notice]:
    # A column that was nearly a leak all along is not new when a night's rows tip it over.
    accepted = {fold_text(name) for name in _leaks(current, nearly=True)}
    importance = candidate.record.get("importance", [])
    unused = {entry["name"] for entry in importance if entry["importance"] == 0}
    leaks = [name for name in _leaks(candidate) if fold_text(name) not in accepted]
    if set(leaks) <= unused:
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
    return [*(recorded or ()), *(name for leak in sampled for name in leak.columns)]


def _joint_leak(current: StoredModel, candidate: StoredModel) -> list[Notice]:
    before = current.reliance
    after = candidate.reliance
    suspects = list(after.leaps_by(before))
    if not _had_the_same_chance(current, candidate):
        known = {fold_text(column.name) for column in current.ensemble.schema.columns}
        suspects = [name for name in suspects if fold_text(name) not in known]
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
