"""The members of each quantile: a linear model and, if the roster has one, a booster."""

from dataclasses import dataclass, field, replace

import numpy as np
from sklearn.linear_model import Ridge

from votary.ensemble.graph import MemberPipeline
from votary.objectives import Pinball
from votary.options import TrainOptions
from votary.support.arrays import Floats
from votary.support.parallel import Executor
from votary.training.fitting import FittedMember, Fitting, Progress
from votary.training.job import FitJob
from votary.training.roster.selection import select_members
from votary.training.roster.specs import MemberSpec, TableShape, core_of


@dataclass(frozen=True)
class QuantileMembers:
    """Fitted members, kind by kind and level by level. Each kind has every level."""

    opinions: Floats  # (held-out rows, members)
    pipelines: dict[str, MemberPipeline] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)


def fit_quantile_members(
    job: FitJob,
    shape: TableShape,
    options: TrainOptions,
    executor: Executor,
    progress: Progress,
    deadline: float,
) -> QuantileMembers:
    """Fit each kind of member for every level. A kind that fails at any level is left out."""
    kinds = _kinds(job.schema.target.quantiles, shape, options)
    # A count's quantiles are not in proportion to its exposure, so here that is a column like any.
    target = replace(job.schema.target, exposure=None)
    fitting = Fitting(replace(job, schema=replace(job.schema, target=target)))
    specs = {name: spec for by_level in kinds.values() for name, spec in by_level.items()}
    fitting.run(specs, executor, progress, deadline)

    fitted: dict[str, FittedMember] = {}
    warnings = []
    for kind, by_level in kinds.items():
        lacking = [name for name in by_level if name not in fitting.fitted]
        if lacking:
            reason = fitting.failures.get(lacking[0], "the time limit was reached")
            warnings.append(f"Member {kind!r} was left out of the quantiles: {reason.rstrip('.')}.")
        else:
            fitted |= {name: fitting.fitted[name] for name in by_level}
    no_opinions = np.empty((len(job.held_out), 0))
    opinions = np.hstack([no_opinions, *(member.opinions for member in fitted.values())])
    pipelines = {name: member.pipeline for name, member in fitted.items()}
    return QuantileMembers(opinions, pipelines, warnings)


def _kinds(
    levels: tuple[float, ...], shape: TableShape, options: TrainOptions
) -> dict[str, dict[str, MemberSpec]]:
    """Return the members of each kind, by name. The kinds keep the user's settings."""
    kinds: dict[str, dict[str, MemberSpec]] = {}
    for level in levels:
        for kind, spec in _members_for(Pinball(level), shape, options).items():
            kinds.setdefault(kind, {})[f"{kind} {level}"] = spec
    return {kind: by_level for kind, by_level in kinds.items() if len(by_level) == len(levels)}


def _members_for(
    objective: Pinball, shape: TableShape, options: TrainOptions
) -> dict[str, MemberSpec]:
    """Return the roster's first linear model and first booster that can fit a quantile."""
    shape = replace(shape, objective=objective)
    chosen: dict[bool, tuple[str, MemberSpec]] = {}
    for members in (options.members, "linear"):
        specs = select_members(members, shape, seed=options.seed, scale=options.scale)
        for name, spec in specs.items():
            if spec.objective == objective:
                is_linear = isinstance(core_of(spec.estimator), Ridge)
                chosen.setdefault(is_linear, (name, spec))
    # The linear model is quick, so it goes first in case time runs out.
    return dict(chosen[is_linear] for is_linear in sorted(chosen, reverse=True))
