"""A pretrained sentence encoder: a tokenizer, and an ONNX graph that ONNX Runtime runs."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from importlib.util import find_spec
from typing import Any, TypeAlias
from weakref import WeakValueDictionary

import numpy as np
from numpy.typing import NDArray

from votary.ensemble.onnx_model import open_session
from votary.errors import InputError, listed, quoted
from votary.support.arrays import require

Embedding: TypeAlias = NDArray[np.float32]

MAX_TOKENS = 512  # Time and memory grow with the square of a text's tokens.
PROBE_TEXT = "Ünïcode, 2 numbers and a plain sentence: is this still what the model read?"

# Each maps (tokens, width) to (width,). The keys are part of the stored format.
POOLINGS: dict[str, Callable[[Embedding], Any]] = {
    "cls": lambda tokens: tokens[0],
    "max": lambda tokens: tokens.max(axis=0),
    "mean": lambda tokens: tokens.mean(axis=0),
    "mean_sqrt_len_tokens": lambda tokens: tokens.sum(axis=0) / len(tokens) ** 0.5,
    "weightedmean": lambda tokens: np.average(tokens, 0, weights=np.arange(len(tokens)) + 1),
    "lasttoken": lambda tokens: tokens[-1],
}

_POOLED_OUTPUT = "sentence_embedding"
_INPUTS = ("input_ids", "attention_mask", "token_type_ids", "position_ids")
_CHARACTERS_PER_TOKEN = 40  # Far above any usual text's. The rest of a text is not tokenized.


def check_installed(*libraries: str) -> None:
    """Raise unless the libraries that run a text model are there, and any others that are named."""
    lacking = [name for name in ("onnxruntime", "tokenizers", *libraries) if not find_spec(name)]
    if lacking:
        raise InputError(
            f"A text model needs {listed(lacking)}. Install Votary with its extra `text`."
        )


@dataclass(frozen=True)
class Recipe:
    """All that decides a text's embedding. The names are part of the stored format."""

    graph: str  # The checksum of the ONNX file.
    tokenizer: str  # The checksum of tokenizer.json.
    poolings: tuple[str, ...]  # Keys of POOLINGS, whose results are joined end to end.
    normalises: bool
    lowers_case: bool
    max_tokens: int


@dataclass(frozen=True, eq=False)
class TextModel:
    """Turns a text into an embedding. It is safe to call from threads."""

    recipe: Recipe
    files: dict[str, bytes] = field(repr=False)  # By checksum.

    @classmethod
    def shared(cls, recipe: Recipe, files: dict[str, bytes]) -> "TextModel":
        """Return the model, which all the versions in this process that have it hold only once."""
        return _IN_MEMORY.setdefault(recipe, cls(recipe, files))

    def __reduce__(self) -> tuple[Any, ...]:
        return TextModel.shared, (self.recipe, self.files)  # A session cannot be pickled.

    @cached_property
    def probe(self) -> Embedding:
        """The embedding of a fixed text."""
        return self._run(self.tokens(PROBE_TEXT))

    def check(self) -> None:
        """Raise ValueError unless the model embeds a short text, and one of the greatest length."""
        longest = self.embed(PROBE_TEXT * self.recipe.max_tokens)
        require(longest.shape == self.probe.shape, "its embeddings differ in width")
        require(np.isfinite([longest, self.probe]).all(), "it gives numbers that are not finite")

    @property
    def pools_by_itself(self) -> bool:
        """Whether the graph goes on from the tokens to the whole text's embedding."""
        return self._output == _POOLED_OUTPUT

    def tokens(self, text: str) -> list[int]:
        """Return the ids of the tokens that the model reads of a text."""
        text = text[: _CHARACTERS_PER_TOKEN * self.recipe.max_tokens]
        if self.recipe.lowers_case:
            text = text.lower()
        # A text that spells a special token, such as [SEP], is read as the characters that it has.
        return list(self._tokenizer.encode(text, encode_special_tokens=True).ids)

    def embed(self, text: str) -> Embedding:
        """Return a text's embedding.

        Texts run one at a time. In a batch, padding and a quantised graph's ranges would make a
        text's embedding depend on its neighbours.
        """
        tokens = self.tokens(text)
        return self._run(tokens) if tokens else np.zeros_like(self.probe)

    def _run(self, tokens: list[int]) -> Embedding:
        ids = np.array([tokens])
        rows = (ids, np.ones_like(ids), np.zeros_like(ids), np.arange(len(tokens))[None])
        by_name = dict(zip(_INPUTS, rows, strict=True))
        feeds: dict[str, Any] = {
            name: by_name[name].astype(dtype) for name, dtype in self._input_types.items()
        }
        outputs = [self._output]
        with _refusing("its ONNX graph fails"):
            embedding = self._session.run(outputs, feeds)[0][0].astype(np.float32)
        if not self.pools_by_itself:
            is_by_token = embedding.ndim == 2 and len(embedding) == len(tokens)
            require(is_by_token, f"its output {quoted(self._output)} is not an embedding")
            embedding = np.concatenate([POOLINGS[name](embedding) for name in self.recipe.poolings])
        if self.recipe.normalises:
            embedding /= np.linalg.norm(embedding) or 1.0
        return np.asarray(embedding, np.float32)

    @cached_property
    def _tokenizer(self) -> Any:
        from tokenizers import Tokenizer, Truncation

        with _refusing("its tokenizer cannot be read"):
            tokenizer = Tokenizer.from_str(self.files[self.recipe.tokenizer].decode())
            tokenizer.padding = None
            tokenizer.truncation = Truncation(max_length=self.recipe.max_tokens)
            return tokenizer.compile()

    @cached_property
    def _session(self) -> Any:
        with _refusing("its ONNX graph cannot be read"):
            return open_session(self.files[self.recipe.graph])

    @cached_property
    def _input_types(self) -> dict[str, type]:
        inputs = self._session.get_inputs()
        others = [given.name for given in inputs if given.name not in _INPUTS]
        require(not others, f"it takes {listed(others, most=3)}, which no sentence encoder does")
        return {given.name: np.int32 if "int32" in given.type else np.int64 for given in inputs}

    @cached_property
    def _output(self) -> str:
        names = [output.name for output in self._session.get_outputs()]
        if _POOLED_OUTPUT in names:
            return _POOLED_OUTPUT
        require(
            "logits" not in names[0],
            "it gives scores, as a cross-encoder or a language model does, and no embeddings",
        )
        return str(names[0])


_IN_MEMORY: WeakValueDictionary[Recipe, TextModel] = WeakValueDictionary()


@contextmanager
def _refusing(statement: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # ONNX Runtime's errors have no common class.
        raise ValueError(f"{statement}: {str(error).strip().rstrip('.')}") from error
