"""The option `text_model`: embedding a table's texts once, and the member that learns from them."""

import math
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import joblib
import numpy as np

from votary.ensemble.encoders.sentences import EmbeddedText
from votary.ensemble.text_model import TextModel
from votary.errors import InputError, Remedy
from votary.objectives import Deviance
from votary.options import TrainOptions
from votary.training.data import TrainingData
from votary.training.encoding.embeddings import Embeddings, JobEmbeddings
from votary.training.encoding.folds import texts_in
from votary.training.fitting import Progress, no_progress
from votary.training.job import FitJob
from votary.training.roster import presets
from votary.training.roster.specs import MemberSpec, TableShape, on_logged_target
from votary.training.text_model_files import open_text_model

TEXT_MEMBER = "text_linear"

_TIME_SHARE = 0.5  # Of what is left of a time limit, so that the members get the rest.
_TRIAL_SHARE = 0.1  # This much of that time shows whether all of it will be enough.
_TEXTS_A_THREAD = 8  # Between two looks at the clock.
_WORK = 600_000_000  # Rows x features x outputs, for one fit.


class _OutOfTimeError(Exception):
    """The texts cannot all be embedded in time."""

    def __init__(self, seconds: float) -> None:
        self.seconds = seconds  # How long they would take.


def with_embeddings(
    data: TrainingData,
    options: TrainOptions,
    started: float | None,
    progress: Progress = no_progress,
) -> TrainingData:
    """Embed each distinct text of the job and of any test table, if there is a text model."""
    if options.text_model is None:
        return data
    job = data.job
    places = texts_in(job.schema)
    if not places:
        raise InputError(
            "A text model reads columns of text, and the table has none.",
            remedy=Remedy("text", advice="If one was taken for something else, name it with {}."),
        )
    end = (started or time.time()) + (options.time_limit or math.inf)
    model = options.inherited.text_model or open_text_model(options.text_model)

    tables = [job.values, *([data.test.values] if data.test else [])]
    by_place = {place: _texts_by_cell(job, place) for place in places}
    distinct = [text for by_cell in by_place.values() for text in by_cell.values()]
    for values in tables[1:]:
        distinct += [str(values.texts[cell]) for cell in values.fingerprints(places)]
    embedded = {text: EmbeddedText(text) for text in dict.fromkeys(distinct)}
    try:
        _embed_all(model, list(embedded.values()), options.jobs, end, progress)
    except _OutOfTimeError as error:
        warning = (
            f"To keep to the time limit, training left out the text model. It needs about "
            f"{math.ceil(error.seconds):,} s for the {len(embedded):,} texts, and may take "
            f"{_TIME_SHARE:.0%} of the time."
        )
        return replace(data, warnings=[*data.warnings, warning])

    for values in tables:  # The test table and the sample are scored by the stored encoders.
        for cell in values.fingerprints(places):
            values.texts[cell] = embedded[str(values.texts[cell])]
    encoders = []
    for place, by_cell in by_place.items():
        vectors = {cell: embedded[text].embedding(model) for cell, text in by_cell.items()}
        encoders.append(Embeddings.of(place, model, vectors))
    return replace(data, job=replace(job, embeddings=JobEmbeddings(tuple(encoders), job.values)))


def with_text_member(
    specs: dict[str, MemberSpec], job: FitJob, shape: TableShape, options: TrainOptions
) -> dict[str, MemberSpec]:
    """Add the member that reads a job's embeddings. It goes first, as they are already paid for."""
    if job.embeddings is None:
        return specs
    if TEXT_MEMBER in specs:
        raise InputError(f"{TEXT_MEMBER!r} is the name of the text model's member. Rename yours.")
    shape = replace(shape, features=shape.features + job.embeddings.width)
    spec = presets.linear(shape)
    if isinstance(shape.objective, Deviance):
        spec = presets.with_log_link(spec, shape)
    elif shape.skewed and shape.positive:
        spec = replace(spec, estimator=on_logged_target(spec.estimator))
    affordable_rows = _WORK // (shape.features * max(shape.classes, 1))
    spec = replace(
        spec,
        scaling=spec.scaling if options.scale else "none",
        max_rows=max(min(affordable_rows, presets.rows_in_memory(shape)), presets.SMALL_TABLE_ROWS),
        encoding="sentences",
        stops_early=True,
    )
    return {TEXT_MEMBER: spec} | specs


def _texts_by_cell(job: FitJob, place: int) -> dict[float, str]:
    """Return a column's texts by their fingerprints, and any categories' names by their indices."""
    by_cell = {cell: str(job.values.texts[cell]) for cell in job.values.fingerprints([place])}
    return by_cell | dict(enumerate(getattr(job.schema.columns[place], "categories", ())))


def _embed_all(
    model: TextModel, texts: list[EmbeddedText], jobs: int | None, end: float, progress: Progress
) -> None:
    """Embed texts on this machine's cores, or give up as soon as they would take too long."""
    started = time.time()
    allowed = _TIME_SHARE * (end - started)
    threads = jobs or joblib.cpu_count()
    step = threads * _TEXTS_A_THREAD
    order = np.random.default_rng(0).permutation(len(texts))  # The first must stand for them all.
    with ThreadPoolExecutor(threads) as pool:
        for done in range(0, len(texts), step):
            progress(done, len(texts))
            spent = time.time() - started
            if done and spent > _TRIAL_SHARE * allowed and spent * len(texts) / done > allowed:
                raise _OutOfTimeError(spent * len(texts) / done)
            list(pool.map(lambda at: texts[at].embedding(model), order[done : done + step]))
