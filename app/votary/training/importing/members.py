"""Making a member of an imported model, which is compiled if possible and else runs as it is."""

import math
import time
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from votary.ensemble.ensemble import CHUNK_ROWS, MemberPipeline
from votary.ensemble.frames import FrameBuilder
from votary.ensemble.members.external import ExternalModel
from votary.ensemble.members.relabelled import Relabelled
from votary.ensemble.onnx_model import OnnxModel
from votary.ensemble.own_process import DEFAULT_SECONDS, describe_failure
from votary.errors import InputError, MemberError, listed
from votary.schema import Schema, Values
from votary.support.arrays import Floats
from votary.training.constraints.proof import check_constraints
from votary.training.exporters import EXPORT_ERRORS
from votary.training.fitting import FittedMember, answer_in_chunks
from votary.training.importing.classes import match_classes
from votary.training.importing.compiling import compile_model
from votary.training.importing.contracts import frame_builder
from votary.training.importing.models import ImportedModel
from votary.training.importing.pickling import pack_model
from votary.training.importing.reader import CheckedRows
from votary.training.importing.settled import Settled, are_same
from votary.training.importing.thresholds import OwnDecision, find_decision
from votary.training.job import FitJob

_DEADLINE_MARGIN = 10  # A slow model's deadline is so many times what a chunk takes at import.


@dataclass
class ImportedMembers:
    """The members that have been imported so far, and what the user is to be told of them."""

    members: dict[str, FittedMember] = field(default_factory=dict)
    decisions: dict[str, OwnDecision] = field(default_factory=dict)  # Of those with classes.
    # Each member's model as it was given, and what puts rows in the form that the model takes.
    originals: dict[str, tuple[Any, FrameBuilder]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def add(self, settled: Settled, job: FitJob, checked: CheckedRows) -> None:
        """Make a member of one model, and take its opinions on the job's validation rows."""
        model = settled.inputs.model
        target = job.schema.target
        self.notes += settled.inputs.notes
        if model.version_remark:
            doubt = f"Member {model.name!r} may not answer as it did where it was fitted."
            self.warnings.append(doubt + model.version_remark)
        frames = frame_builder(settled, job.schema)
        self.originals[model.name] = (model.estimator, frames)
        expected = _check_contracts(settled, frames, checked)
        pipeline = self._pipeline(settled, frames, job.schema, checked.values, expected)
        try:
            opinions = answer_in_chunks(pipeline, job.values[job.held_out])
        except MemberError as error:
            raise InputError(f"{error} It must run in a process of its own.") from None

        if target.classes:
            places, note = match_classes(model, target, opinions, job.targets[job.held_out])
            if note:
                self.notes.append(note)
            decision = find_decision(model, frames, checked.values, target)
            self.decisions[model.name] = decision.relabelled(places, opinions)
            if places.tolist() != list(range(target.outputs)):
                relabelled = Relabelled(pipeline.member, places, target.outputs)
                pipeline = MemberPipeline(relabelled, pipeline.preprocessor)
                opinions = opinions @ np.eye(target.outputs)[places]
        try:
            check_constraints(pipeline, job.schema)
        except ValueError as error:
            raise InputError(
                f"Member {model.name!r} is refused: {error}. Give a model that Votary compiles, "
                "fitted with that constraint, or leave it out."
            ) from None
        is_graph = isinstance(model.estimator, OnnxModel)
        as_given = model.estimator.content if is_graph else model.estimator
        self.members[model.name] = FittedMember(
            as_given, pipeline, scaling="none", rows=None, opinions=opinions
        )

    def _pipeline(
        self,
        settled: Settled,
        frames: FrameBuilder,
        schema: Schema,
        values: Values,
        expected: Floats,
    ) -> MemberPipeline:
        """Return the model's compiled form, or the model itself if compiling fails."""
        model = settled.inputs.model
        try:
            compiled = compile_model(settled.inputs, frames, schema, values, expected)
        except EXPORT_ERRORS as error:
            return MemberPipeline(self._external(model, frames, values, str(error)), frames)
        if compiled.refused_columns:
            self.notes.append(
                f"Member {model.name!r} itself refuses a gap or a new value in "
                f"{listed(compiled.refused_columns, most=8)}. Compiled, it takes a typical number "
                "for the one, and no category or the middle one for the other."
            )
        return MemberPipeline(compiled.member, compiled.column_map)

    def _external(
        self, model: ImportedModel, frames: FrameBuilder, values: Values, reason: str
    ) -> ExternalModel:
        """Return a member that runs the model as it is, and warn of what a server will need."""
        chunk = values[:CHUNK_ROWS]
        started = time.thread_time()
        output_count = frames.parts(chunk).gather(model.call).shape[1]
        chunk_seconds = (time.thread_time() - started) * CHUNK_ROWS / max(len(chunk), 100)
        deadlines = math.ceil(_DEADLINE_MARGIN * chunk_seconds / DEFAULT_SECONDS)

        packed = pack_model(
            model.name, model.estimator, takes_frames=frames.form in ("frame", "series")
        )
        needs = [f"{library} {version}" for library, version in packed.libraries.items()]
        needs += [f"the module {module}" for module in packed.loose_modules]
        self.warnings.append(
            f"Member {model.name!r} runs as it is, and more slowly, since {reason.rstrip('.')}. "
            f"Wherever it is served it needs {', '.join(needs) or 'nothing more'}."
        )
        return ExternalModel(
            model.name,
            packed.content,
            model.method,
            output_count,
            packed.libraries,
            packed.packing,
            seconds=DEFAULT_SECONDS * max(deadlines, 1),
        )


def _check_contracts(settled: Settled, frames: FrameBuilder, checked: CheckedRows) -> Floats:
    """Return the model's answers to the table's own cells, if it gives the same to Votary's."""
    model = settled.inputs.model
    try:
        expected = settled.answers(checked.places)
        answers = frames.parts(checked.values).gather(model.call)
    except Exception as error:  # The user's code can fail in any way.
        raise InputError(
            f"Member {model.name!r} fails on the table's rows with {describe_failure(error)}."
        ) from error
    if are_same(answers, expected):
        return expected

    changed = []
    for index, reading in settled.readings.items():
        given = reading.cells.iloc[checked.places].dropna().tolist()
        if given != frames.columns[index].series(checked.values).dropna().tolist():
            changed.append(settled.inputs.columns[index].name)
    raise InputError(
        f"Member {model.name!r} answers differently once Votary has read "
        f"{listed(changed) if changed else 'the rows'}. Fit it on plain numbers, text, booleans "
        "or times, with one kind of gap in a column."
    )
