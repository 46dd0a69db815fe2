"""Making a member of an imported model, which is compiled if possible and else runs as it is."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from votary.ensemble.ensemble import MemberPipeline
from votary.ensemble.frames import FrameBuilder
from votary.ensemble.members.external import ExternalModel
from votary.ensemble.members.relabelled import Relabelled
from votary.errors import InputError, listed
from votary.schema import Schema, Values
from votary.support.arrays import Floats
from votary.support.text import percent
from votary.training.constraints.proof import check_constraints
from votary.training.exporters import EXPORT_ERRORS
from votary.training.fits import on_one_thread
from votary.training.fitting import FittedMember, answer_in_chunks
from votary.training.importing.classes import match_classes
from votary.training.importing.compiling import compile_model
from votary.training.importing.frames import find_frames
from votary.training.importing.inputs import Inputs
from votary.training.importing.models import ImportedModel
from votary.training.importing.pickling import pickle_model
from votary.training.job import FitJob

# If `predict` gives another class than the likeliest for more rows, the model has a threshold.
_MAX_OVERRULED_SHARE = 0.02


@dataclass
class ImportedMembers:
    """The members that have been imported so far, and what the user is to be told of them."""

    members: dict[str, FittedMember] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def add(self, inputs: Inputs, job: FitJob, user_frame: Any = None) -> None:
        """Make a member of one model, and take its opinions on the job's validation rows.

        `user_frame` holds those rows as the user's own pandas frame, if the user gave one.
        """
        model = inputs.model
        target = job.schema.target
        values = job.values[job.held_out]
        self.notes += inputs.notes
        with on_one_thread():
            frames = find_frames(inputs, job.schema, values, user_frame)
            pipeline = self._pipeline(inputs, frames, job.schema, values)
            opinions = answer_in_chunks(pipeline, values)
            self.warnings += _threshold_warnings(model, frames.transform(values), opinions)

        if target.classes:
            places, note = match_classes(model, target, opinions, job.targets[job.held_out])
            if note:
                self.notes.append(note)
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
        self.members[model.name] = FittedMember(
            model.estimator, pipeline, scaling="none", rows=None, opinions=opinions
        )

    def _pipeline(
        self, inputs: Inputs, frames: FrameBuilder, schema: Schema, values: Values
    ) -> MemberPipeline:
        """Return the model's compiled form, or the model itself if compiling fails."""
        try:
            compiled = compile_model(inputs, frames, schema, values)
        except EXPORT_ERRORS as error:
            return MemberPipeline(self._external(inputs.model, frames, values, str(error)), frames)
        if compiled.refused_columns:
            self.notes.append(
                f"Member {inputs.model.name!r} itself refuses a gap or a new value in "
                f"{listed(compiled.refused_columns, most=8)}. Compiled, it takes a typical number "
                "for the one, and no category or the middle one for the other."
            )
        return MemberPipeline(compiled.member, compiled.column_map)

    def _external(
        self, model: ImportedModel, frames: FrameBuilder, values: Values, reason: str
    ) -> ExternalModel:
        """Return a member that runs the model as it is, and warn of what a server will need."""
        output_count = model.call(frames.transform(values[:1])).shape[1]
        other_modules = ["pandas"] if frames.form == "frame" else []
        pickled = pickle_model(model.name, model.estimator, other_modules)
        needs = [f"{library} {version}" for library, version in pickled.libraries.items()]
        needs += [f"the module {module}" for module in pickled.loose_modules]
        self.warnings.append(
            f"Member {model.name!r} runs as it is, and more slowly, since {reason.rstrip('.')}. "
            f"Wherever it is served it needs {', '.join(needs) or 'nothing more'}."
        )
        return ExternalModel(
            model.name, pickled.content, model.method, output_count, pickled.libraries
        )


def _threshold_warnings(model: ImportedModel, rows: Any, opinions: Floats) -> Iterator[str]:
    """Yield a warning if the model's `predict` does not follow its probabilities."""
    has_both_methods = model.method == "predict_proba" and hasattr(model.estimator, "predict")
    if not (model.classes and has_both_methods):
        return
    likeliest = np.array(model.classes)[opinions.argmax(axis=1)]
    predicted = np.ravel(model.estimator.predict(rows))
    overruled_share = float(np.mean(predicted != likeliest))
    if overruled_share > _MAX_OVERRULED_SHARE:
        yield (
            f"Member {model.name!r} predicts another class than its most probable for "
            f"{percent(overruled_share)} of rows, as by a threshold of its own. Only its "
            "probabilities are used; a cost moves the decision."
        )
