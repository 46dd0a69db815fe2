"""`votary rollout`."""

from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from votary.cli.flags import as_flags
from votary.cli.leaderboard import show_scores
from votary.cli.options import Database, Json, Models, Name, Reason, TrustCode
from votary.cli.output import show_json, show_text, show_warning
from votary.errors import counted
from votary.evaluation.formatting import measures_in
from votary.support.text import percent

if TYPE_CHECKING:
    from votary.workflows.rollout.race import Race
    from votary.workflows.rollout.report import RolloutReport

_MEASURES = 4  # As many as fit in 80 characters.


def rollout(
    name: Name,
    version: Annotated[
        int | None, Argument(metavar="[VERSION]", help="The version to start trying.")
    ] = None,
    *,
    shadow: Annotated[
        bool, Option("--shadow", help="Have it score recorded requests, unseen by callers.")
    ] = False,
    share: Annotated[
        float | None,
        Option(metavar="P", help="Have it answer this share of requests, such as 0.1."),
    ] = None,
    force: Annotated[
        bool, Option("--force", help="Give it the share even if the gate objects.")
    ] = False,
    stop: Annotated[bool, Option("--stop", help="End the rollout.")] = False,
    decide: Annotated[
        bool, Option("--decide", help="Promote it if it is better, and stop it if it is worse.")
    ] = False,
    database: Database = None,
    reason: Reason = None,
    as_json: Json = False,
    models: Models = None,
    trust_code: TrustCode = None,
) -> None:
    """Try a version on live requests, or show how that is going.

    --decide is safe to run as often as you like, and exits 0 only if it has promoted the version.
    """
    from votary.store import Store
    from votary.workflows.rollout.steps import Order, carry_out

    order = Order(
        version=version,
        shadow=shadow,
        share=share,
        force=force,
        stop=stop,
        decide=decide,
        database=database,
        reason=reason,
    )
    report = carry_out(Store(models, trust_code), name, order)
    if as_json:
        show_json(report.to_json(as_flags))
    else:
        _show_report(report)
    for warning in report.all_warnings():
        show_warning(warning)
    if report.action == "refused" or (decide and report.action != "promoted"):
        raise Exit(1)


def _show_report(report: "RolloutReport") -> None:
    show_text(report.headline, style="bold", wrap=True)
    if report.race is not None:
        _show_race(report.race)
    reason = report.reason(as_flags)
    if report.status and report.action is None:
        reason = f"{report.status.replace('_', ' ').capitalize()}. {reason}"
    if reason:
        show_text(reason, wrap=True)


def _show_race(race: "Race") -> None:
    sentences = [
        f"{counted(race.rows, 'record')} since it began, {race.labelled:,} with an outcome."
    ]
    if race.live.shadowed:
        sentences.append(f"It scored {race.live.shadowed:,} as a shadow.")
    if race.live.answered:
        sentences.append(f"It answered {race.live.answered:,} as a canary.")
    if race.changed is not None:
        sentences.append(f"The two versions disagree on {percent(race.changed)}.")
    show_text(" ".join(sentences), wrap=True)
    contest = race.standing.contest
    if contest is not None:
        lines = [(str(score["version"]), score) for score in contest.scores]
        measures = dict.fromkeys([race.judged_by, *measures_in(contest.scores[0])])
        show_scores("Version", lines, list(measures)[:_MEASURES])
