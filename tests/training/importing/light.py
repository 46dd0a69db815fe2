"""Importing without the leaderboard or a child process, which take most of an import's time."""

import json
import os
import pickle
import warnings
from unittest import mock

import numpy as np
import pytest

from votary import tables
from votary.ensemble.decisions import Policy
from votary.ensemble.members import external
from votary.ensemble.onnx_model import OnnxModel
from votary.ensemble.own_process import ModelError, call_model, describe_failure
from votary.errors import InputError
from votary.options.parsing import parse_train_options
from votary.training.fitting import answer_in_chunks
from votary.training.importing.cells import cell_text
from votary.training.importing.pipeline import import_members

os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"


class InThisProcess:
    """A stand-in for a member's process, which takes seconds to start."""

    def __init__(self, content, packing, seconds):
        self.model = OnnxModel(content) if packing == "onnx" else pickle.loads(content)

    def start(self):
        pass

    def answer(self, method, frames, outputs):
        try:
            with warnings.catch_warnings(action="ignore"):
                return frames.gather(lambda rows: call_model(self.model, method, rows, outputs))
        except Exception as error:
            raise ModelError(describe_failure(error)) from error


def in_this_process():
    """Return a context in which members that run as they are start no process."""
    return mock.patch.object(external, "ModelProcess", InThisProcess)


class Imported:
    """One imported model, whose target is `y`."""

    def __init__(self, model, table, **options):
        options = parse_train_options({"target": "y", **options})
        data, members = import_members({"own": model}, table, options)
        self.schema = data.job.schema
        self.policy = data.policy or Policy()
        self.pipeline = members.members["own"].pipeline
        self.is_compiled = self.pipeline.member.is_compiled
        self.warnings = " ".join(members.warnings)

    def outputs(self, rows):
        """Answer a request's rows, or a table."""
        if isinstance(rows, list):
            values = self.schema.read_rows(rows).values
        else:
            table = tables.read_table(rows, schema=self.schema)
            values = tables.match(table, self.schema).rows().values
        return answer_in_chunks(self.pipeline, values)

    def labels(self, rows):
        choices = self.policy.choose(self.outputs(rows), self.policy.own_threshold)
        return [self.schema.target.classes[choice] for choice in choices]

    def check(self, frame, expected, tolerance=1e-6):
        """Assert the answers to a frame, to its CSV, to its JSON, and to some rows alone."""
        expected = np.reshape(expected, (len(frame), -1))
        margin = tolerance * np.abs(expected).max()
        records = as_json(frame)
        for rows in (frame, frame.assign(note="-").to_csv(index=False).encode(), records):
            np.testing.assert_allclose(self.outputs(rows), expected, rtol=0, atol=margin)
        alone = np.vstack([self.outputs([record]) for record in records[:2]])
        np.testing.assert_allclose(alone, expected[:2], rtol=0, atol=margin)

    def check_refused(self, frame, cause):
        """Assert that a frame, its CSV and its JSON are all refused."""
        for rows in (frame, frame.to_csv(index=False).encode(), as_json(frame)):
            with pytest.raises(InputError, match=cause):
                self.outputs(rows)


def as_json(frame):
    records = frame.astype(object).where(frame.notna(), None).to_dict("records")
    return json.loads(json.dumps(records, default=cell_text))


def answers_of(model, rows):
    with warnings.catch_warnings(action="ignore"):
        return getattr(model, "predict_proba", model.predict)(rows)
