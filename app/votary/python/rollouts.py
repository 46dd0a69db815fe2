"""The Python API's way to try a version on live requests."""

import os
import warnings
from typing import Any

from votary.store import Store
from votary.workflows.rollout.steps import Order, carry_out


def rollout(
    name: str,
    version: int | None = None,
    *,
    shadow: bool = False,
    share: float | None = None,
    force: bool = False,
    stop: bool = False,
    decide: bool = False,
    database: str | os.PathLike[str] | None = None,
    reason: str | None = None,
    models: str | os.PathLike[str] | None = None,
    trust_code: bool | None = None,
) -> dict[str, Any]:
    """Start, show, stop or decide a model's rollout, and return what `votary rollout --json` does.

    With a `version`, `shadow` has servers score every recorded request with it too, and `share`
    has it answer that share of the requests. A `UserWarning` says if the gate refuses it a share,
    which `force` overrides. `decide` promotes the challenger if the outcomes show it to be better,
    and stops it if they show it to be worse. The result's `action` says what was done.

    `database` holds the servers' records, and defaults to VOTARY_DATABASE. `reason` goes into the
    model's history, and `models` and `trust_code` are as for `votary.load`.

    >>> current = model.save("exam", promote=True)
    >>> challenger = model.save("exam", promote=False)
    >>> votary.rollout("exam", challenger, share=0.1)["role"]
    'canary'
    >>> votary.rollout("exam", stop=True)["action"]
    'stopped'
    """
    order = Order(
        version=version,
        shadow=shadow,
        share=share,
        force=force,
        stop=stop,
        decide=decide,
        database=os.fspath(database or os.environ.get("VOTARY_DATABASE", "")),
        reason=reason,
    )
    report = carry_out(Store(models, trust_code), name, order)
    if report.action == "refused":
        warnings.warn(f"{report.headline} {report.reason()}", stacklevel=2)
    return report.to_json()
