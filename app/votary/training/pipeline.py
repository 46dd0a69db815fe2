"""Training from end to end: read, split, fit, compile, score."""

from votary.errors import InputError
from votary.model import Model
from votary.support.parallel import Workers
from votary.training.assembly import assemble_model
from votary.training.data import TrainingData
from votary.training.features import learn_preprocessor
from votary.training.fitting import Progress, fit_members
from votary.training.options import TrainOptions
from votary.training.roster.selection import index_class_weights, select_members
from votary.training.roster.specs import TableShape


def fit_model(name: str, data: TrainingData, options: TrainOptions, progress: Progress) -> Model:
    job, training = data.job, data.training
    schema, target = job.schema, job.schema.target
    width = len(learn_preprocessor(schema, training.values, "none"))
    shape = TableShape(target.task, len(training.targets), width, len(target.classes))
    specs = select_members(options.members, shape, seed=options.seed, scale=options.scale)
    index_class_weights(specs, target)

    fitted, failures = fit_members(job, specs, Workers(options.jobs, options.dask), progress)
    left_out = [
        f"Member {name!r} was left out: {why.rstrip('.')}." for name, why in failures.items()
    ]
    if not fitted:
        raise InputError(f"No member could be trained. {' '.join(left_out)}")
    return assemble_model(name, data, options, fitted, left_out)
