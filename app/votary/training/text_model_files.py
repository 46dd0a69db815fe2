"""Finding a text model in a folder or on the Hugging Face Hub, and reading how it is to be run."""

import hashlib
import json
from pathlib import Path
from typing import Any

from votary.ensemble.text_model import MAX_TOKENS, POOLINGS, Recipe, TextModel, check_installed
from votary.errors import InputError, NotFoundError, Remedy, listed, quoted
from votary.support.arrays import require

ADVISED = "Xenova/all-MiniLM-L6-v2"

_GRAPHS = ["onnx/model.onnx", "model.onnx"]
_TOKENIZER = "tokenizer.json"
_DESCRIPTIONS = [_TOKENIZER, "modules.json", "*config.json"]
# The endings of the architectures that give something else than embeddings.
_OTHER_KINDS = {
    "a cross-encoder or a classifier": ("Classification", "QuestionAnswering"),
    "a language model": ("CausalLM", "LMHeadModel", "ConditionalGeneration"),
}
# Older releases of Sentence Transformers have a switch for each pooling, and join them so.
_POOLING_SWITCHES = {
    "pooling_mode_cls_token": "cls",
    "pooling_mode_max_tokens": "max",
    "pooling_mode_mean_tokens": "mean",
    "pooling_mode_mean_sqrt_len_tokens": "mean_sqrt_len_tokens",
    "pooling_mode_weightedmean_tokens": "weightedmean",
    "pooling_mode_lasttoken": "lasttoken",
}
_KNOWN_MODULES = ("Transformer", "Pooling", "Normalize")
_TRY_ANOTHER = Remedy("text_model", (ADVISED,), "One that works is {}.")


def open_text_model(name: str) -> TextModel:
    """Return the model in a folder, or else the hub's of that name, and see that it works."""
    check_installed()
    folder = Path(name).expanduser()
    try:
        if not folder.is_dir():
            folder = _download(name)
        return _read(folder)
    except (OSError, ValueError) as error:
        statement = f"{name!r} cannot be the text model: {str(error).rstrip('.')}."
        raise InputError(statement, remedy=_TRY_ANOTHER) from error


def _download(name: str) -> Path:
    """Fetch the files that are needed into the hub's cache, or find them there."""
    require(not Path(name).is_file(), f"it is a file. Name the folder that has {_TOKENIZER}")
    if name.startswith((".", "~")) or Path(name).is_absolute() or name.count("/") > 1:
        raise NotFoundError(f"There is no folder {name!r} to take the text model from.")
    check_installed("huggingface_hub")
    from huggingface_hub import errors, snapshot_download

    try:
        folder = Path(snapshot_download(name, allow_patterns=_DESCRIPTIONS))
        _check_kind(folder)  # The weights may be gigabytes.
        snapshot_download(name, revision=folder.name, allow_patterns=[_TOKENIZER, *_GRAPHS])
    except (errors.RepositoryNotFoundError, errors.HFValidationError) as error:
        raise NotFoundError(
            f"The text model {name!r} is neither a folder nor a model that the Hugging Face Hub "
            "lets you read. A private one needs HF_TOKEN.",
            remedy=_TRY_ANOTHER,
        ) from error
    except Exception as error:  # The client lets through the errors of its own libraries too.
        if isinstance(error, ValueError) and not isinstance(error, OSError):
            raise
        reason = str(error.__cause__ or error).strip().partition("\n")[0].rstrip(".")
        raise InputError(
            f"The text model {name!r} is not a folder, and cannot be downloaded from the Hugging "
            f"Face Hub: {reason}.",
            remedy=Remedy("text_model", advice="Without a network, give {} a folder."),
        ) from error
    return folder


def _read(folder: Path) -> TextModel:
    _check_kind(folder)
    graph = _find_graph(folder).read_bytes()
    require((folder / _TOKENIZER).is_file(), f"it has no {_TOKENIZER}")
    tokenizer = (folder / _TOKENIZER).read_bytes()
    modules = _modules(folder)
    settings = _settings(folder / "sentence_bert_config.json")
    recipe = Recipe(
        graph=hashlib.sha256(graph).hexdigest(),
        tokenizer=hashlib.sha256(tokenizer).hexdigest(),
        poolings=_poolings(folder / modules.get("Pooling", "1_Pooling")),
        normalises="Normalize" in modules or not modules,
        lowers_case=bool(settings.get("do_lower_case")),
        max_tokens=_max_tokens(folder, settings),
    )
    model = TextModel.shared(recipe, {recipe.graph: graph, recipe.tokenizer: tokenizer})
    model.check()
    others = [kind for kind in modules if kind not in _KNOWN_MODULES]
    require(
        model.pools_by_itself or not others,
        f"its ONNX graph leaves out its step {listed(others)}. Export the whole model",
    )
    return model


def _check_kind(folder: Path) -> None:
    """Refuse a model that says it is of another kind. If it says nothing, its graph will tell."""
    for architecture in _settings(folder / "config.json").get("architectures") or ():
        for kind, endings in _OTHER_KINDS.items():
            require(
                not str(architecture).endswith(endings),
                f"it is {kind} ({architecture}), and not a sentence encoder",
            )


def _find_graph(folder: Path) -> Path:
    usual = [folder / name for name in _GRAPHS if (folder / name).is_file()]
    found = usual[:1] or [*folder.glob("*.onnx"), *folder.glob("onnx/*.onnx")]
    require(
        found,
        f"it has no ONNX file, such as {_GRAPHS[0]}. Weights for PyTorch or in safetensors must "
        "first be exported, as `optimum-cli export onnx` does",
    )
    require(len(found) == 1, "it has several ONNX files. Name one of them model.onnx")
    return found[0]


def _modules(folder: Path) -> dict[str, str]:
    """Return the subfolder of each of the model's steps, by the step's kind."""
    steps = _json(folder / "modules.json", list)
    is_sound = all(isinstance(step, dict) and "type" in step for step in steps)
    require(is_sound, "its modules.json does not list steps")
    return {str(step["type"]).rpartition(".")[2]: str(step.get("path", "")) for step in steps}


def _poolings(folder: Path) -> tuple[str, ...]:
    settings = _settings(folder / "config.json")
    switched_on = [name for switch, name in _POOLING_SWITCHES.items() if settings.get(switch)]
    stated = settings.get("pooling_mode") or switched_on or "mean"
    names = tuple(map(str, stated if isinstance(stated, list) else [stated]))
    for name in names:
        require(name in POOLINGS, f"its pooling {quoted(name)} is unknown")
    return names


def _max_tokens(folder: Path, settings: dict[str, Any]) -> int:
    """Return the length that the model was made for, by the first file that states one."""
    truncation = _settings(folder / _TOKENIZER).get("truncation") or {}
    stated = (
        settings.get("max_seq_length")
        or truncation.get("max_length")
        or _settings(folder / "tokenizer_config.json").get("model_max_length")
    )
    positions = _settings(folder / "config.json").get("max_position_embeddings")
    limits = [limit for limit in (stated, positions) if isinstance(limit, int) and limit > 0]
    return min([*limits, MAX_TOKENS])


def _settings(path: Path) -> dict[str, Any]:
    return dict(_json(path, dict))


def _json(path: Path, kind: type) -> Any:
    """Return a JSON file's content, which is empty if there is no such file."""
    if not path.is_file():
        return kind()
    try:
        content = json.loads(path.read_bytes())
    except ValueError as error:
        raise ValueError(f"its {path.name} is not JSON: {error}") from error
    require(isinstance(content, kind), f"its {path.name} does not have the usual form")
    return content
