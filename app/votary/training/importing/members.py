"""From a model that was fitted elsewhere to a member: compiled if it can be, or else as it is."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from votary.ensemble.ensemble import MemberPipeline
from votary.ensemble.frames import FrameBuilder
from votary.ensemble.members.external import ExternalModel
from votary.ensemble.members.relabelled import Relabelled
from votary.errors import InputError, listed
from votary.schema import Values
from votary.support.arrays import Floats
from votary.support.text import percent
from votary.training.constraints.proof import check_constraints
from votary.training.fits import on_one_thread
from votary.training.fitting import FittedMember, answer_in_chunks
from votary.training.importing.classes import match_classes
from votary.training.importing.compiling import compile_model
from votary.training.importing.frames import find_frames
from votary.training.importing.inputs import Inputs
from votary.training.importing.models import ImportedModel
from votary.training.importing.pickling import pickle_model
from votary.training.job import FitJob


@dataclass
class ImportedMembers:
    members: dict[str, FittedMember] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def add(self, inputs: Inputs, job: FitJob, original: Any = None) -> None:
        """`original` holds the validation rows as the user's own pandas frame, if they gave one."""
        source, target, values = inputs.model, job.schema.target, job.values[job.held_out]
        self.notes += inputs.notes
        with on_one_thread():
            frames = find_frames(inputs, job.schema, values, original)
            width = source.call(frames.transform(values[:1])).shape[1]
            pipeline = self._pipeline(inputs, frames, job, values, width)
            member, preprocessor = pipeline.member, pipeline.preprocessor
            opinions = answer_in_chunks(pipeline, values)
            self.warnings += _threshold_warnings(source, frames.transform(values), opinions)
        if target.classes:
            places, note = match_classes(source, target, opinions, job.targets[job.held_out])
            self.notes += [note] if note else []
            if places.tolist() != list(range(target.outputs)):
                pipeline = MemberPipeline(Relabelled(member, places, target.outputs), preprocessor)
                opinions = opinions @ np.eye(target.outputs)[places]
        try:
            check_constraints(pipeline, job.schema)
        except ValueError as error:
            raise InputError(
                f"Member {source.name!r} is refused: {error}. Give a model that Votary compiles, "
                "fitted with that constraint, or leave it out."
            ) from None
        self.members[source.name] = FittedMember(source.estimator, pipeline, "none", None, opinions)

    def _pipeline(
        self, inputs: Inputs, frames: FrameBuilder, job: FitJob, values: Values, width: int
    ) -> MemberPipeline:
        source = inputs.model

        def original(rows: Values) -> Floats:
            return source.call(frames.transform(rows))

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
        self, source: ImportedModel, frames: FrameBuilder, width: int, why: str
    ) -> ExternalModel:
        pickled = pickle_model(source.name, source.estimator, ["pandas"] * (frames.form == "frame"))
        needs = [f"{library} {version}" for library, version in pickled.libraries.items()]
        needs += [f"the module {module}" for module in pickled.loose_modules]
        self.warnings.append(
            f"Member {source.name!r} runs as it is, and more slowly, since {why.rstrip('.')}. "
            f"Wherever it is served it needs {', '.join(needs) or 'nothing more'}."
        )
        return ExternalModel(source.name, pickled.content, source.method, width, pickled.libraries)


def _threshold_warnings(source: ImportedModel, rows: Any, opinions: Floats) -> Iterator[str]:
    if not (
        source.classes and source.method == "predict_proba" and hasattr(source.estimator, "predict")
    ):
        return
    likeliest = np.array(source.classes)[opinions.argmax(axis=1)]
    if (share := float(np.mean(np.ravel(source.estimator.predict(rows)) != likeliest))) > 0.02:
        yield (
            f"Member {source.name!r} predicts another class than its most probable for "
            f"{percent(share)} of rows, as by a threshold of its own. Only its probabilities are "
            "used; --cost moves the decision."
        )
