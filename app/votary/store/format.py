"""The files of one version. docs/stored-format.md states what is promised about them."""

import hashlib
import io
import json
from collections.abc import Callable, Container, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, TypeAlias

import msgspec
import numpy as np

from votary.ensemble.combiners import Validation
from votary.ensemble.decisions import DecisionRule, Policy, QuantileStack, Residuals
from votary.ensemble.ensemble import Ensemble, MemberPipeline
from votary.ensemble.graph import ColumnOrder
from votary.ensemble.text_model import Embedding, Recipe, TextModel, check_installed
from votary.errors import InputError, Remedy, StoreError, UnreachableError, UntrustedCodeError
from votary.evaluation.learned_rows import LearnedRows, hash_rows
from votary.objectives import objective_of
from votary.schema import Schema, Values
from votary.store.arrays import from_arrays, holds_code, to_arrays
from votary.store.model import StoredModel, TrainingRecord, record_from_json, record_to_json
from votary.store.older import upgraded_column, upgraded_reading, upgraded_target
from votary.store.plain_joblib import load_plain
from votary.store.texts import texts_from_arrays, texts_to_arrays
from votary.support.arrays import Floats, Integers, require, require_indices, require_shape

FORMAT = 3
MANIFEST = "manifest.json"
MEMBERS = "members.joblib"
VALIDATION = "validation.joblib"
ESTIMATORS = "estimators.joblib"  # Outside the promise, and safe to delete.

_LAST_OLDER_FORMAT = 2
_PROBE_ROWS = 8
_EMBEDDING_TOLERANCE = 0.05  # Processors round a quantised graph in their own ways.
_COMPRESSION = ("zlib", 1)  # Only for what a server never loads.


# Fitted estimators by member, or the content of another version's file of them.
Estimators: TypeAlias = Mapping[str, Any] | bytes | None


@dataclass(frozen=True)
class VersionFiles:
    """The way to one stored version's files."""

    name: str
    version: int
    open: Callable[[str], io.BufferedIOBase]
    read_shared: Callable[[str], bytes]  # Takes a checksum, and checks the file against it.
    is_local: bool
    trusts_code: bool

    @property
    def title(self) -> str:
        return f"Version {self.version} of model {self.name!r}"


def write(folder: Path, model: StoredModel, estimators: Estimators) -> None:
    """Write a version's files into an empty folder."""
    _dump_plain(_members_to_arrays(model.ensemble), folder / MEMBERS)
    _dump_plain(_validation_to_arrays(model), folder / VALIDATION)
    if isinstance(estimators, bytes):
        (folder / ESTIMATORS).write_bytes(estimators)
    elif estimators is not None:
        _joblib().dump(dict(estimators), folder / ESTIMATORS, compress=_COMPRESSION)

    manifest = _manifest(model)
    checksums = {path.name: _file_checksum(path) for path in sorted(folder.iterdir())}
    manifest["checksums"] = checksums | {MANIFEST: _manifest_checksum(manifest)}
    (folder / MANIFEST).write_text(json.dumps(manifest, indent=1), encoding="utf-8")


def read_manifest(files: VersionFiles) -> dict[str, Any]:
    """Read and check a version's manifest, which holds all that needs no arrays."""
    try:
        with files.open(MANIFEST) as file:
            manifest: dict[str, Any] = json.loads(file.read())
        if manifest["format"] > FORMAT:
            raise StoreError(
                f"{files.title} has stored format {manifest['format']}, which is newer than "
                f"this Votary's {FORMAT}. Upgrade Votary."
            )
        checksum = manifest["checksums"][MANIFEST]
        require(_manifest_checksum(manifest) == checksum, "it fails its checksum")
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise StoreError(f"{files.title} has a damaged {MANIFEST}: {error}.") from error
    return manifest


def read(files: VersionFiles) -> StoredModel:
    """Check a version, load it, and replay its probe rows, which also warms its kernels."""
    manifest = read_manifest(files)
    text_model = read_text_model(files, manifest)
    with _reporting_damage(f"{files.title} is damaged"):
        members = _load_plain(files, manifest, MEMBERS)
        if holds_code(members):
            check_trusted(files, "has a member that runs as it is")
        stored = _load_plain(files, manifest, VALIDATION)
        if files.is_local:  # From a bucket, this file would be downloaded only to be checked.
            with suppress(FileNotFoundError):
                _open_checked(files, manifest, ESTIMATORS).close()
        if text_model is not None:
            _replay_text_model(text_model, stored["probe_embedding"])
        ensemble = _read_ensemble(manifest, members, stored, text_model)
        sample = _read_sample(stored)
        _replay_members(ensemble, sample, stored["probe_opinions"])
        _replay_combiners(ensemble, stored.get("probe_outputs", {}))
        _replay_quantiles(ensemble, sample, stored.get("probe_quantiles"))
        record = record_from_json(manifest["record"])
        if manifest["format"] <= _LAST_OLDER_FORMAT:
            record["reading"] = upgraded_reading(record["reading"])
        learned = _read_learned_rows(stored, record, ensemble.schema, sample)
    groups = stored.get("groups")
    return StoredModel(ensemble, record, sample, learned, groups, files.name, files.version)


def read_text_model(files: VersionFiles, manifest: dict[str, Any]) -> TextModel | None:
    """Return a version's text model, if it has one."""
    if "text_model" not in manifest:
        return None
    try:
        check_installed()
    except InputError as error:
        raise StoreError(f"{files.title} cannot be loaded. {error}") from error
    contents = read_shared_files(files, manifest)
    with _reporting_damage(f"{files.title} is damaged"):
        return TextModel.shared(msgspec.convert(manifest["text_model"], Recipe), contents)


def shared_checksums(manifest: dict[str, Any]) -> list[str]:
    """List the files that a version shares with others."""
    recipe = manifest.get("text_model")
    return [recipe["graph"], recipe["tokenizer"]] if recipe else []


def read_shared_files(
    files: VersionFiles, manifest: dict[str, Any], but: Container[str] = ()
) -> dict[str, bytes]:
    """Return the files that a version shares with others, by checksum, except some."""
    with _reporting_damage(f"{files.title} has a damaged text model"):
        wanted = [checksum for checksum in shared_checksums(manifest) if checksum not in but]
        return {checksum: files.read_shared(checksum) for checksum in wanted}


def read_estimators(files: VersionFiles) -> dict[str, Any]:
    """Unpickle the fitted scikit-learn objects, which may not open under another scikit-learn."""
    check_trusted(files, "keeps its estimators as pickles")
    manifest = read_manifest(files)
    with (
        _reporting_damage(f"{files.title} has no usable {ESTIMATORS}"),
        _open_checked(files, manifest, ESTIMATORS) as file,
    ):
        return dict(_joblib().load(file))


def read_pickled_estimators(files: VersionFiles) -> bytes | None:
    """Return the estimators' file unopened, for another version, or None if it was deleted."""
    manifest = read_manifest(files)
    with (
        _reporting_damage(f"{files.title} has no usable {ESTIMATORS}"),
        suppress(FileNotFoundError),
        _open_checked(files, manifest, ESTIMATORS) as file,
    ):
        return file.read()
    return None


def copy_files(files: VersionFiles, folder: Path, *, estimators: bool) -> None:
    """Copy a version's files into a new folder, byte for byte, checking each."""
    manifest = read_manifest(files)
    contents = {}
    with _reporting_damage(f"{files.title} is damaged"):
        with files.open(MANIFEST) as file:
            contents[MANIFEST] = file.read()
        for name in (MEMBERS, VALIDATION):
            with _open_checked(files, manifest, name) as file:
                contents[name] = file.read()
    pickled = read_pickled_estimators(files) if estimators else None
    if pickled is not None:
        contents[ESTIMATORS] = pickled
    folder.mkdir()
    for name, content in contents.items():
        (folder / name).write_bytes(content)


def check_trusted(files: VersionFiles, need: str) -> None:
    """Raise unless a version's store may supply code. `need` says what the code is."""
    if not files.trusts_code:
        advice = "If you trust everyone who can write to the bucket, give {}."
        raise UntrustedCodeError(
            f"{files.title} {need}, which would run code from a bucket that is not trusted.",
            remedy=Remedy("trust_code", (True,), advice),
        )


@contextmanager
def _reporting_damage(opening: str) -> Iterator[None]:
    try:
        yield
    except (UnreachableError, UntrustedCodeError):
        raise
    except Exception as error:  # Unpickling can raise anything at all.
        raise StoreError(f"{opening}: {error}.") from error


def _dump_plain(arrays: dict[str, Any], path: Path) -> None:
    """Write a joblib file, and make sure that the reader, which runs no code, will take it."""
    _joblib().dump(arrays, path)
    with path.open("rb") as file, _reporting_damage(f"The model's {path.name} cannot be stored"):
        load_plain(file)


def _load_plain(files: VersionFiles, manifest: dict[str, Any], name: str) -> Any:
    with _open_checked(files, manifest, name) as file:
        try:
            return load_plain(file)
        except Exception as error:
            raise ValueError(f"{name} is refused, since {error}") from error


def _open_checked(files: VersionFiles, manifest: dict[str, Any], name: str) -> io.BufferedIOBase:
    """Open one of a version's files, provided that it has the checksum in the manifest."""
    file = files.open(name)
    if hashlib.file_digest(file, "sha256").hexdigest() != manifest["checksums"].get(name):
        file.close()
        raise ValueError(f"{name} fails its checksum")
    file.seek(0)
    return file


def _manifest(model: StoredModel) -> dict[str, Any]:
    ensemble = model.ensemble
    manifest: dict[str, Any] = {
        "format": FORMAT,
        "schema": ensemble.schema.to_json(),
        "default_combiner": ensemble.default_combiner,
        "record": record_to_json(model.record),
    }
    if ensemble.policy is not None:
        rules = {name: rule.to_json() for name, rule in ensemble.combiners.rules.items()}
        manifest["decisions"] = ensemble.policy.to_json() | {"rules": rules}
    if model.text_model is not None:
        manifest["text_model"] = asdict(model.text_model.recipe)
    return manifest


def _members_to_arrays(ensemble: Ensemble) -> dict[str, Any]:
    return _pipelines_to_arrays(ensemble.pipelines) | {
        "order": None if ensemble.order is None else ensemble.order.places,
        "of_quantiles": _pipelines_to_arrays(ensemble.quantile_pipelines),
    }


def _pipelines_to_arrays(pipelines: Mapping[str, MemberPipeline]) -> dict[str, Any]:
    preprocessors = list(dict.fromkeys(pipeline.preprocessor for pipeline in pipelines.values()))
    converted: dict[int, Any] = {}
    return {
        "preprocessors": [to_arrays(preprocessor, converted) for preprocessor in preprocessors],
        "members": {
            name: {
                "preprocessor": preprocessors.index(pipeline.preprocessor),
                "arrays": to_arrays(pipeline.member, converted),
            }
            for name, pipeline in pipelines.items()
        },
    }


def _validation_to_arrays(model: StoredModel) -> dict[str, Any]:
    ensemble = model.ensemble
    validation = ensemble.validation
    sample = model.sample
    return {
        "opinions": validation.opinions,
        "targets": validation.targets,
        "misses": {name: asdict(residuals) for name, residuals in ensemble.residuals.items()},
        "floor": validation.floor,
        "weights": validation.weights,
        "exposures": validation.exposures,
        "quantile_opinions": validation.quantile_opinions,
        "stacks": {name: asdict(stack) for name, stack in ensemble.combiners.stacks.items()},
        "probe_quantiles": _probe_quantiles(ensemble, model.sample),
        "groups": model.groups,
        "learned": asdict(model.learned),
        "sample": sample.numbers,
        "sample_texts": {
            key: str(text) for key, text in sample.texts.items() if isinstance(text, str)
        },
        "hashed_texts": texts_to_arrays(sample.texts),
        "probe_embedding": model.text_model.probe if model.text_model else None,
        "probe_opinions": _probe_opinions(ensemble, sample[:_PROBE_ROWS]),
        "combiners": {name: combiner.parameters for name, combiner in ensemble.combiners.items()},
        "probe_outputs": {name: _probe_outputs(ensemble, name) for name in ensemble.combiners},
    }


def _read_ensemble(
    manifest: dict[str, Any],
    members: dict[str, Any],
    stored: dict[str, Any],
    text_model: TextModel | None,
) -> Ensemble:
    schema = Schema.from_json(manifest["schema"])
    pipelines = _read_pipelines(members, schema, text_model)
    validation = _read_validation(stored, schema, len(pipelines))
    # An older format's schema may lack the positive class, and has the group among its options.
    target = schema.target.with_rarer_positive(validation.targets)
    group = schema.group or manifest["record"]["options"].get("group")
    samples = stored["sample"].T
    columns = tuple(
        column.knowing_common(sample)
        for column, sample in zip(schema.columns, samples, strict=True)
    )
    if manifest["format"] <= _LAST_OLDER_FORMAT:
        columns = tuple(map(upgraded_column, columns, samples))
        target = upgraded_target(target, manifest["record"]["reading"])
    schema = replace(schema, columns=columns, target=target, group=group)
    policy, rules = _read_decisions(manifest, schema)
    quantile_pipelines = {}
    if target.quantiles:
        quantile_pipelines = _read_pipelines(members["of_quantiles"], schema, text_model)
        require_shape(stored["quantile_opinions"], len(validation), len(quantile_pipelines))
    stacks = {name: QuantileStack(**arrays) for name, arrays in stored.get("stacks", {}).items()}
    for stack in stacks.values():
        stack.check(len(quantile_pipelines), len(target.quantiles))
    return Ensemble(
        schema,
        pipelines,
        validation,
        manifest["default_combiner"],
        policy=policy,
        parameters=stored.get("combiners", {}),
        rules=rules,
        residuals=_read_residuals(stored, validation),
        order=_read_order(members.get("order"), schema),
        quantile_pipelines=quantile_pipelines,
        stacks=stacks,
    )


def _read_sample(stored: dict[str, Any]) -> Values:
    texts = dict(stored.get("sample_texts", {}))
    if "hashed_texts" in stored:
        texts |= texts_from_arrays(stored["hashed_texts"])
    return Values(stored["sample"], texts)


def _read_order(places: Integers | None, schema: Schema) -> ColumnOrder | None:
    if places is None:
        return None
    is_whole = sorted(places.tolist()) == list(range(len(schema.columns)))
    require(is_whole, "its order of columns is not that of its schema")
    return ColumnOrder(places)


def _read_learned_rows(
    stored: dict[str, Any], record: TrainingRecord, schema: Schema, sample: Values
) -> LearnedRows:
    """Read the hashes of the rows. Formats 1 and 2 have only their sample to know rows by."""
    if "learned" in stored:
        return LearnedRows(**stored["learned"])
    hashes = hash_rows(schema, sample)
    trained_rows = record["rows"]["training"]
    has_own_rows = "validation" in record["options"] or "reweighted_from" in record
    if has_own_rows or not trained_rows:
        is_whole_import = not trained_rows and len(sample) == record["rows"]["validation"]
        return LearnedRows(hashes[:0], hashes, is_complete=is_whole_import)
    return LearnedRows(hashes, is_complete=len(sample) == trained_rows)


def _read_pipelines(
    stored: dict[str, Any], schema: Schema, text_model: TextModel | None
) -> dict[str, MemberPipeline]:
    converted: dict[int, Any] = {}
    preprocessors = [
        from_arrays(arrays, converted, text_model) for arrays in stored["preprocessors"]
    ]
    pipelines = {}
    for name, entry in stored["members"].items():
        member = from_arrays(entry["arrays"], converted)
        pipeline = MemberPipeline(member, preprocessors[entry["preprocessor"]])
        pipeline.preprocessor.check(len(schema.columns))
        pipeline.member.check(len(pipeline.preprocessor), schema.target.outputs)
        pipelines[name] = pipeline
    return pipelines


def _read_validation(stored: dict[str, Any], schema: Schema, pipelines: int) -> Validation:
    validation = Validation(
        stored["opinions"],
        stored["targets"],
        stored.get("floor"),
        stored.get("weights"),
        schema.is_constrained,
        objective_of(schema.target),
        stored.get("exposures"),
        schema.target.quantiles,
        stored.get("quantile_opinions"),
    )
    if schema.target.exposure is not None:
        require_shape(stored["exposures"], len(validation))
    if validation.weights is not None:
        require_shape(validation.weights, len(validation))
    if stored.get("groups") is not None:
        require_shape(stored["groups"], len(validation), dtype=np.int64)
    require_shape(validation.opinions, len(validation), pipelines, schema.target.outputs)
    require_shape(stored["sample"], len(stored["sample"]), len(schema.columns))
    if schema.target.classes:
        require_indices(validation.targets, len(schema.target.classes))
    return validation


def _read_residuals(stored: dict[str, Any], validation: Validation) -> dict[str, Residuals]:
    """Read each combiner's misses. Older versions kept only their sizes, and keep one width."""
    residuals = {
        name: Residuals(sizes, np.zeros(len(sizes)), validation.floor)
        for name, sizes in stored.get("residuals", {}).items()
    }
    residuals |= {name: Residuals(**arrays) for name, arrays in stored.get("misses", {}).items()}
    for of_combiner in residuals.values():
        require_shape(of_combiner.misses, len(validation))
        require_shape(of_combiner.predictions, len(validation))
    return residuals


def _read_decisions(
    manifest: dict[str, Any], schema: Schema
) -> tuple[Policy | None, dict[str, DecisionRule]]:
    stored = manifest.get("decisions")
    if stored is None:
        return None, {}
    policy = Policy.from_json(stored)
    if policy.costs is not None:
        require_shape(policy.costs, len(schema.target.classes))
    return policy, {name: DecisionRule.from_json(rule) for name, rule in stored["rules"].items()}


def _probe_opinions(ensemble: Ensemble, values: Values) -> Floats:
    """Return the members' opinions, with NaN where another processor's rounding may differ."""
    opinions = ensemble.opinions(values)
    for index, (name, pipeline) in enumerate(ensemble.pipelines.items()):
        features = ensemble.features(values, name)
        opinions[pipeline.member.ambiguous_rows(features), index] = np.nan
    return opinions


def _probe_outputs(ensemble: Ensemble, combiner: str) -> Floats:
    """Combine stored opinions, so that a member's rounding cannot turn a vote."""
    return ensemble.combiners[combiner].combine(ensemble.validation.opinions[:_PROBE_ROWS])


def _probe_quantiles(ensemble: Ensemble, sample: Values) -> Floats | None:
    """Run the quantiles' members, and stack them on the default combiner's probe outputs."""
    quantiles = ensemble.graph().quantiles
    if quantiles is None:
        return None
    return quantiles(_probe_outputs(ensemble, ensemble.default_combiner), sample[:_PROBE_ROWS])


def _replay_quantiles(ensemble: Ensemble, sample: Values, expected: Any) -> None:
    quantiles = _probe_quantiles(ensemble, sample)
    agrees = quantiles is None or np.allclose(quantiles, expected, rtol=1e-6, atol=1e-6)
    require(agrees, "its quantiles are no longer its stored ones")


def _replay_text_model(text_model: TextModel, expected: Embedding) -> None:
    miss = np.linalg.norm(text_model.probe - expected)
    agrees = miss <= _EMBEDDING_TOLERANCE * np.linalg.norm(expected)
    require(agrees, "its text model no longer gives its stored embedding")


def _replay_members(ensemble: Ensemble, sample: Values, expected: Floats) -> None:
    opinions = ensemble.opinions(sample[: len(expected)])
    agrees = np.isclose(opinions, expected, rtol=1e-6, atol=1e-6) | np.isnan(expected)
    for name, member_agrees in zip(ensemble.pipelines, agrees.all(axis=(0, 2)), strict=True):
        require(member_agrees, f"member {name!r} no longer gives its stored answers")


def _replay_combiners(ensemble: Ensemble, expected: Mapping[str, Floats]) -> None:
    """Check the combiners' answers. If a version stored none, this only warms the kernels."""
    for name in ensemble.combiners.ready:
        outputs = _probe_outputs(ensemble, name)
        agrees = np.allclose(outputs, expected.get(name, outputs), rtol=1e-6, atol=1e-6)
        require(agrees, f"combiner {name!r} no longer gives its stored answers")


def _joblib() -> Any:
    """Import joblib, which a server never needs: it only reads arrays."""
    import joblib

    return joblib


def _file_checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _manifest_checksum(manifest: dict[str, Any]) -> str:
    content = {key: value for key, value in manifest.items() if key != "checksums"}
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()
