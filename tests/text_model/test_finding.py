"""A text model is run as its files say, or refused with the cause."""

import huggingface_hub
import numpy as np
import onnx
import pytest
from huggingface_hub.errors import LocalEntryNotFoundError

from tests.text_model.tiny import WORDS, graph, word_vectors, write_encoder
from votary.errors import InputError, NotFoundError
from votary.training.text_model_files import open_text_model


def steps(*kinds):
    return [{"type": f"sentence_transformers.models.{kind}", "path": kind} for kind in kinds]


def token_vectors(text):
    own = word_vectors()[[WORDS.index(word) for word in text.split()]]
    return own + own.mean(axis=0)


@pytest.mark.parametrize(
    ("pooling", "expected"),
    [
        ({"pooling_mode_mean_tokens": True}, lambda t: t.mean(axis=0)),
        ({"pooling_mode_cls_token": True, "pooling_mode_mean_tokens": False}, lambda t: t[0]),
        ({"pooling_mode": "lasttoken"}, lambda t: t[2]),
        ({"pooling_mode": "weightedmean"}, lambda t: (t[0] + 2 * t[1] + 3 * t[2]) / 6),
        ({"pooling_mode": ["cls", "max"]}, lambda t: [*t[0], *t.max(axis=0)]),
    ],
)
def test_the_pooling_the_case_and_the_length_are_the_models_own(tmp_path, pooling, expected):
    files = {
        "modules.json": steps("Transformer", "Pooling"),
        "Pooling/config.json": pooling,
        "sentence_bert_config.json": {"max_seq_length": 3, "do_lower_case": True},
    }
    model = open_text_model(str(write_encoder(tmp_path, files)))
    embedding = model.embed("Caller was LIVID about the bill")
    np.testing.assert_allclose(embedding, expected(token_vectors("caller was livid")), atol=1e-6)


@pytest.mark.parametrize("files", [{}, {"modules.json": steps("Pooling", "Normalize")}])
def test_a_model_is_normalised_if_it_says_so_or_says_nothing(tmp_path, files):
    model = open_text_model(str(write_encoder(tmp_path, files)))
    mean = token_vectors("the bill").mean(axis=0)
    np.testing.assert_allclose(model.embed("the bill"), mean / np.linalg.norm(mean), atol=1e-6)
    assert not model.embed(" ").any()
    assert len(model.tokens("the " * 200_000)) == 512


@pytest.mark.parametrize(
    ("written", "cause"),
    [
        ({"files": {"config.json": {"architectures": ["GPT2LMHeadModel"]}}}, "a language model"),
        ({"files": {"config.json": {"architectures": ["XForSequenceClassification"]}}}, "cross-"),
        ({"output": "logits"}, "gives scores"),
        ({"inputs": ("input_ids", "past_key_values.0.key")}, "takes 'past_key_values"),
        ({"files": {"modules.json": steps("Pooling", "Dense")}}, "leaves out its step 'Dense'"),
        ({"files": {"1_Pooling/config.json": {"pooling_mode": "odd"}}}, "pooling 'odd' is unknown"),
        ({"files": {"tokenizer.json": {}}}, "its tokenizer cannot be read"),
        ({"files": {"config.json": []}}, "config.json does not have the usual form"),
    ],
)
def test_another_kind_of_model_is_refused(tmp_path, written, cause):
    with pytest.raises(InputError, match=f"cannot be the text model: .*{cause}"):
        open_text_model(str(write_encoder(tmp_path, **written)))


def test_a_folder_that_lacks_a_file_is_refused(tmp_path, monkeypatch):
    folder = write_encoder(tmp_path)
    monkeypatch.chdir(folder)  # Weights beside the graph would be found here, but never stored.
    onnx.save(graph(), "model.onnx", save_as_external_data=True, size_threshold=0)
    with pytest.raises(InputError, match="its ONNX graph cannot be read"):
        open_text_model(".")
    (folder / "tokenizer.json").unlink()
    with pytest.raises(InputError, match=r"has no tokenizer\.json"):
        open_text_model(".")
    (folder / "model.onnx").rename(folder / "model.safetensors")
    with pytest.raises(InputError, match=r"has no ONNX file.* safetensors must first be exported"):
        open_text_model(".")
    with pytest.raises(InputError, match="it is a file"):
        open_text_model("model.safetensors")
    with pytest.raises(NotFoundError, match="There is no folder"):
        open_text_model("./elsewhere")


def test_a_name_is_sought_on_the_hub(encoder, monkeypatch):
    def download(name, **_):
        if name != "team/tiny":
            raise LocalEntryNotFoundError("Not in the cache.") from OSError("No route to host")
        return str(encoder)

    monkeypatch.setattr(huggingface_hub, "snapshot_download", download)
    assert open_text_model("team/tiny") is open_text_model(str(encoder))
    with pytest.raises(InputError, match=r"cannot be downloaded.*No route to host.*a folder"):
        open_text_model("team/other")


def test_a_missing_extra_is_named(encoder, monkeypatch):
    monkeypatch.setattr("votary.ensemble.text_model.find_spec", lambda name: name != "tokenizers")
    with pytest.raises(
        InputError, match=r"needs 'tokenizers'\. Install Votary with its extra `text`"
    ):
        open_text_model(str(encoder))
