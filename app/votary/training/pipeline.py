"""Training from end to end: read, split, fit, compile, score."""

from votary.errors import InputError
from votary.model import Model
from votary.support.parallel import Workers
from votary.training.assembly import assemble_model
from votary.training.data import TrainingData
from votary.training.encoding.features import learn_preprocessor
from votary.training.encoding.folds import open_ended_in, texts_in
from votary.training.encoding.text import TOPICS
from votary.training.fitting import Fitting, Progress
from votary.training.options import TrainOptions
from votary.training.roster.selection import index_class_weights, select_members
from votary.training.roster.specs import TableShape


def fit_model(name: str, data: TrainingData, options: TrainOptions, progress: Progress) -> Model:
    specs = select_members(options.members, _shape(data), seed=options.seed, scale=options.scale)
    index_class_weights(specs, data.job.schema.target)
    fitting = Fitting(data.job)
    fitting.run(specs, Workers(options.jobs, options.dask), progress)
    left_out = [
        f"Member {name!r} was left out: {why.rstrip('.')}."
        for name, why in fitting.failures.items()
    ]
    if not fitting.fitted:
        raise InputError(f"No member could be trained. {' '.join(left_out)}")
    fitted = {name: fitting.fitted[name] for name in specs if name in fitting.fitted}
    return assemble_model(name, data, options, fitted, left_out)


def _shape(data: TrainingData) -> TableShape:
    job, training = data.job, data.training
    schema, target = job.schema, job.schema.target
    texts, open_ended = len(texts_in(schema)), len(open_ended_in(schema))
    sample = training.values[:: len(training.values) // 200_000 + 1].numbers
    features = (
        len(learn_preprocessor(schema, sample, "raw")) + (TOPICS + 2) * texts + 2 * open_ended
    )
    return TableShape(
        target.task,
        len(training.targets),
        features,
        len(target.classes),
        has_text=texts > 0,
        has_many_categories=open_ended > 0,
        skewed=job.is_skewed,
        positive=job.lowest_target > 0,
    )
