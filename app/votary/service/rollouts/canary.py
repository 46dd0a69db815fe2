"""Choosing the requests that a canary answers, and taking back those that it cannot."""

import hashlib
import logging
import random
from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import Any, TypeVar

from votary.errors import BusyError, DatabaseError, Notice, VotaryError
from votary.schema import Rows
from votary.service.catalog import LoadedModel, LoadedRollout
from votary.service.ids import as_id
from votary.service.job import Job, Refusal
from votary.service.metrics import Metrics
from votary.service.scheduling import AbandonedError

logger = logging.getLogger("votary")

_Answer = TypeVar("_Answer")

_HASH_BYTES = 8


def is_for_canary(rollout: LoadedRollout, rows: Rows) -> bool:
    """Say whether a request is in the canary's share, by its first row's id or else by chance.

    Every worker and replica agrees on an id, and a larger share keeps the ids of a smaller one.
    """
    share = rollout.terms.share or 0.0
    if rows.ids is None:
        return random.random() < share
    # With the version in the hash, the same customers are not the first to try every challenger.
    challenger = rollout.challenger.model
    text = f"{challenger.name}/{challenger.version}/{as_id(rows.ids[0])}"
    digest = hashlib.sha256(text.encode()).digest()[:_HASH_BYTES]
    return bool(int.from_bytes(digest) < share * 256**_HASH_BYTES)


async def give_to_canary(
    job: Job[_Answer], canary: LoadedModel, run: Callable[[Job[_Answer]], Awaitable[_Answer]]
) -> _Answer:
    """Have the canary answer a job or, if it fails in any way, the current version."""
    try:
        answer = await run(replace(job, served=canary, role="canary"))
    except AbandonedError:
        raise
    except (BusyError, DatabaseError):  # A full queue or disk is no fault of the canary's.
        pass
    except VotaryError as error:
        job.refusal = Refusal(canary.model, error.cause)
    except Exception:
        logger.exception("The canary of model %r failed.", canary.model.name)
        job.refusal = Refusal(canary.model, Notice.general("It failed.", "failed"))
    else:
        job.served = canary
        return answer
    return await run(job)


def count_for_canary(metrics: Metrics, job: Job[Any], rows: int) -> None:
    """Count the rows of a finished job that a canary has answered, or has refused."""
    if job.refusal:
        metrics.count_challenged(job.refusal.canary, "canary", "refused", rows)
    else:
        metrics.count_challenged(job.served.model, "canary", "answered", rows)
