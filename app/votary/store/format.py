"""The files of one version. docs/stored-format.md states what is promised about them."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import joblib
import numpy as np

from votary.ensemble.combiners import Validation
from votary.ensemble.decisions import DecisionRule, Policy, Residuals
from votary.ensemble.ensemble import Ensemble, MemberPipeline
from votary.errors import StoreError
from votary.schema import Schema, Values
from votary.store.arrays import from_arrays, to_arrays
from votary.store.model import StoredModel
from votary.support.arrays import Floats, require, require_indices, require_shape

FORMAT = 2
MANIFEST = "manifest.json"
MEMBERS = "members.joblib"
VALIDATION = "validation.joblib"
ESTIMATORS = "estimators.joblib"  # Outside the promise, and safe to delete.

_PROBE_ROWS = 8
_COMPRESSION = ("zlib", 1)  # Only for what a server never loads.


def write(folder: Path, model: StoredModel, estimators: Mapping[str, Any] | None) -> None:
    ensemble = model.ensemble
    preprocessors = list(
        dict.fromkeys(pipeline.preprocessor for pipeline in ensemble.pipelines.values())
    )
    done: dict[int, Any] = {}
    probes = model.sample[:_PROBE_ROWS]
    files: dict[str, object] = {
        MEMBERS: {
            "preprocessors": [to_arrays(part, done) for part in preprocessors],
            "members": {
                name: {
                    "preprocessor": preprocessors.index(pipeline.preprocessor),
                    "arrays": to_arrays(pipeline.member, done),
                }
                for name, pipeline in ensemble.pipelines.items()
            },
        },
        VALIDATION: {
            "opinions": ensemble.validation.opinions,
            "targets": ensemble.validation.targets,
            "misses": {name: asdict(one) for name, one in ensemble.residuals.items()},
            "floor": ensemble.validation.floor,
            "weights": ensemble.validation.weights,
            "sample": model.sample.numbers,
            "sample_texts": model.sample.texts,
            "probe_opinions": _probe_opinions(ensemble, probes),
            "combiners": {name: one.parameters for name, one in ensemble.combiners.items()},
            "probe_outputs": {name: _probe_outputs(ensemble, name) for name in ensemble.combiners},
        },
    }
    if estimators is not None:
        files[ESTIMATORS] = dict(estimators)
    for name, content in files.items():
        joblib.dump(content, folder / name, compress=_COMPRESSION if name == ESTIMATORS else 0)
    manifest: dict[str, Any] = {
        "format": FORMAT,
        "schema": ensemble.schema.to_json(),
        "default_combiner": ensemble.default_combiner,
        "record": model.record,
    }
    if ensemble.policy is not None:
        rules = {name: rule.to_json() for name, rule in ensemble.combiners.rules.items()}
        manifest["decisions"] = ensemble.policy.to_json() | {"rules": rules}
    checksums = {name: _file_checksum(folder / name) for name in files}
    manifest["checksums"] = checksums | {MANIFEST: _manifest_checksum(manifest)}
    (folder / MANIFEST).write_text(json.dumps(manifest, indent=1), encoding="utf-8")


def read_manifest(folder: Path) -> dict[str, Any]:
    try:
        manifest: dict[str, Any] = json.loads((folder / MANIFEST).read_bytes())
        if manifest["format"] > FORMAT:
            raise StoreError(
                f"{_title(folder)} has stored format {manifest['format']}, which is newer than "
                f"this Votary's {FORMAT}. Upgrade Votary."
            )
        checksum = manifest["checksums"][MANIFEST]
        require(_manifest_checksum(manifest) == checksum, "it fails its checksum")
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise StoreError(f"{_title(folder)} has a damaged {MANIFEST}: {error}.") from error
    return manifest


def read(folder: Path) -> StoredModel:
    """Check a version, load it, and replay its probe rows, which also warms its kernels."""
    manifest = read_manifest(folder)
    try:
        for name in (MEMBERS, VALIDATION, ESTIMATORS):
            if name != ESTIMATORS or (folder / name).exists():
                intact = _file_checksum(folder / name) == manifest["checksums"][name]
                require(intact, f"{name} fails its checksum")
        schema = Schema.from_json(manifest["schema"])
        pipelines = _read_pipelines(joblib.load(folder / MEMBERS), schema)
        stored = joblib.load(folder / VALIDATION)
        validation = _read_validation(stored, schema, len(pipelines))
        schema = replace(schema, target=schema.target.with_rarer_positive(validation.targets))
        policy, rules = _read_decisions(manifest, schema)
        ensemble = Ensemble(
            schema,
            pipelines,
            validation,
            manifest["default_combiner"],
            policy=policy,
            parameters=stored.get("combiners", {}),
            rules=rules,
            residuals=_read_residuals(stored, validation),
        )
        sample = Values(stored["sample"], stored.get("sample_texts", {}))
        _replay_members(ensemble, sample, stored["probe_opinions"])
        _replay_combiners(ensemble, stored.get("probe_outputs", {}))
    except Exception as error:  # Unpickling can raise anything at all.
        raise StoreError(f"{_title(folder)} is damaged: {error}.") from error
    return StoredModel(ensemble, manifest["record"], sample, folder.parent.name, int(folder.name))


def read_estimators(folder: Path) -> dict[str, Any]:
    """The fitted scikit-learn objects, which may not open under another scikit-learn."""
    checksum = read_manifest(folder)["checksums"].get(ESTIMATORS)
    try:
        require(_file_checksum(folder / ESTIMATORS) == checksum, "it fails its checksum")
        return dict(joblib.load(folder / ESTIMATORS))
    except Exception as error:
        raise StoreError(f"{_title(folder)} has no usable {ESTIMATORS}: {error}.") from error


def _read_pipelines(stored: dict[str, Any], schema: Schema) -> dict[str, MemberPipeline]:
    done: dict[int, Any] = {}
    preprocessors = [from_arrays(arrays, done) for arrays in stored["preprocessors"]]
    pipelines = {}
    for name, entry in stored["members"].items():
        pipeline = MemberPipeline(
            from_arrays(entry["arrays"], done), preprocessors[entry["preprocessor"]]
        )
        pipeline.preprocessor.check(len(schema.columns))
        pipeline.member.check(len(pipeline.preprocessor), schema.target.outputs)
        pipelines[name] = pipeline
    return pipelines


def _read_validation(stored: dict[str, Any], schema: Schema, pipelines: int) -> Validation:
    floor, weights = stored.get("floor"), stored.get("weights")
    validation = Validation(
        stored["opinions"], stored["targets"], floor, weights, schema.is_constrained
    )
    if weights is not None:
        require_shape(weights, len(validation))
    require_shape(validation.opinions, len(validation), pipelines, schema.target.outputs)
    require_shape(stored["sample"], len(stored["sample"]), len(schema.columns))
    if schema.target.classes:
        require_indices(validation.targets, len(schema.target.classes))
    return validation


def _read_residuals(stored: dict[str, Any], validation: Validation) -> dict[str, Residuals]:
    """Older versions kept only the sizes of the misses, and so keep their one width."""
    residuals = {
        name: Residuals(sizes, np.zeros(len(sizes)), validation.floor)
        for name, sizes in stored.get("residuals", {}).items()
    }
    residuals |= {name: Residuals(**arrays) for name, arrays in stored.get("misses", {}).items()}
    for one in residuals.values():
        require_shape(one.misses, len(validation))
        require_shape(one.predictions, len(validation))
    return residuals


def _read_decisions(
    manifest: dict[str, Any], schema: Schema
) -> tuple[Policy | None, dict[str, DecisionRule]]:
    if (stored := manifest.get("decisions")) is None:
        return None, {}
    policy = Policy.from_json(stored)
    if policy.costs is not None:
        require_shape(policy.costs, len(schema.target.classes))
    return policy, {name: DecisionRule.from_json(rule) for name, rule in stored["rules"].items()}


def _probe_opinions(ensemble: Ensemble, values: Values) -> Floats:
    """The members' opinions, with NaN where another processor may round its way to others."""
    opinions = ensemble.opinions(values)
    for index, pipeline in enumerate(ensemble.pipelines.values()):
        features = pipeline.preprocessor.transform(values)
        opinions[pipeline.member.ambiguous_rows(features), index] = np.nan
    return opinions


def _probe_outputs(ensemble: Ensemble, combiner: str) -> Floats:
    """From stored opinions, so that a member's rounding cannot turn a vote."""
    return ensemble.combiners[combiner].combine(ensemble.validation.opinions[:_PROBE_ROWS])


def _replay_members(ensemble: Ensemble, sample: Values, expected: Floats) -> None:
    opinions = ensemble.opinions(sample[: len(expected)])
    agrees = np.isclose(opinions, expected, rtol=1e-6, atol=1e-6) | np.isnan(expected)
    for name, member_agrees in zip(ensemble.pipelines, agrees.all(axis=(0, 2)), strict=True):
        require(member_agrees, f"member {name!r} no longer gives its stored answers")


def _replay_combiners(ensemble: Ensemble, expected: Mapping[str, Floats]) -> None:
    """A version that stored no answers of theirs still has their kernels warmed."""
    for name in ensemble.combiners.ready:
        outputs = _probe_outputs(ensemble, name)
        agrees = np.allclose(outputs, expected.get(name, outputs), rtol=1e-6, atol=1e-6)
        require(agrees, f"combiner {name!r} no longer gives its stored answers")


def _file_checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _manifest_checksum(manifest: dict[str, Any]) -> str:
    content = {key: value for key, value in manifest.items() if key != "checksums"}
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()


def _title(folder: Path) -> str:
    return f"Version {folder.name} of model {folder.parent.name!r}"
