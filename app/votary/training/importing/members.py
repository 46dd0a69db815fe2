"""From a model that was fitted elsewhere to a member: compiled if it can be, or else as it is."""

from dataclasses import dataclass, field
from functools import partial

import numpy as np

from votary.ensemble.ensemble import CHUNK_ROWS, MemberPipeline
from votary.ensemble.frames import FrameBuilder
from votary.ensemble.members.external import ExternalModel, call_model
from votary.ensemble.members.relabelled import Relabelled
from votary.errors import InputError, listed, quoted
from votary.schema import Values
from votary.support.arrays import Floats
from votary.training.fits import on_one_thread
from votary.training.fitting import FittedMember
from votary.training.importing.binding import frame_builders
from votary.training.importing.classes import match_classes
from votary.training.importing.compiling import compile_model
from votary.training.importing.inputs import Inputs
from votary.training.importing.pickling import pickle_model
from votary.training.importing.sources import Source
from votary.training.job import FitJob


@dataclass
class ImportedMembers:
    members: dict[str, FittedMember] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def add(self, inputs: Inputs, job: FitJob) -> None:
        source, target, values = inputs.source, job.schema.target, job.values[job.held_out]
        self.notes += inputs.notes
        with on_one_thread():
            width = len(source.classes or ()) or target.outputs
            frames = _working_frames(inputs, job, values, width)
            pipeline = self._pipeline(inputs, frames, job, values, width)
            chunks = (values[at : at + CHUNK_ROWS] for at in range(0, len(values), CHUNK_ROWS))
            member, preprocessor = pipeline.member, pipeline.preprocessor
            opinions = np.concatenate([member.predict(preprocessor.transform(c)) for c in chunks])
        if target.classes:
            places, note = match_classes(source, target, opinions, job.targets[job.held_out])
            self.notes += [note] if note else []
            if places.tolist() != list(range(target.outputs)):
                pipeline = MemberPipeline(Relabelled(member, places, target.outputs), preprocessor)
                opinions = opinions @ np.eye(target.outputs)[places]
        self.members[source.name] = FittedMember(source.model, pipeline, "none", None, opinions)

    def _pipeline(
        self, inputs: Inputs, frames: FrameBuilder, job: FitJob, values: Values, width: int
    ) -> MemberPipeline:
        source = inputs.source
        original = partial(_call, source, frames, width)
        try:
            member, features, refusing = compile_model(inputs, frames, job.schema, values, original)
        except (ValueError, AttributeError, LookupError, TypeError) as error:
            return MemberPipeline(self._external(source, frames, width, str(error)), frames)
        if refusing:
            self.notes.append(
                f"Member {source.name!r} itself refuses a gap or a new value in "
                f"{listed(refusing, most=8)}. Compiled, it takes a typical number for the one, and "
                "no category or the middle one for the other."
            )
        return MemberPipeline(member, features)

    def _external(
        self, source: Source, frames: FrameBuilder, width: int, why: str
    ) -> ExternalModel:
        needs_pandas = frames.names is not None or "category" in frames.dtypes
        pickled = pickle_model(source.name, source.model, ["pandas"] * needs_pandas)
        needs = [f"{library} {version}" for library, version in pickled.libraries.items()]
        needs += [f"the module {module}" for module in pickled.loose_modules]
        self.warnings.append(
            f"Member {source.name!r} runs as it is, and more slowly, since {why.rstrip('.')}. "
            f"Wherever it is served it needs {', '.join(needs) or 'nothing more'}."
        )
        return ExternalModel(source.name, pickled.content, source.method, width, pickled.libraries)


def _call(source: Source, frames: FrameBuilder, width: int, values: Values) -> Floats:
    return call_model(source.model, source.method, frames.transform(values), width)


def _working_frames(inputs: Inputs, job: FitJob, values: Values, width: int) -> FrameBuilder:
    source, errors = inputs.source, []
    for frames in frame_builders(inputs, job.schema, values):
        try:
            _call(source, frames, width, values)
        except Exception as error:  # It is the user's code, and can fail in any way.
            errors.append(error)
        else:
            return frames
    reason = quoted(str(errors[0]).partition("\n")[0], 300)
    raise InputError(
        f"Member {source.name!r} fails on the validation rows with "
        f"{type(errors[0]).__name__}: {reason}."
    ) from errors[0]
