"""A sentence encoder small enough to build in a test, and notes that only it can understand."""

import json

import numpy as np
import onnx
import polars as pl
from onnx import TensorProto, helper, numpy_helper

WIDTH = 16
ANGRY = ["furious", "livid", "irate", "fuming"]
CALM = ["pleased", "glad", "content", "serene"]
WORDS = ["[UNK]", "[CLS]", *ANGRY, *CALM, "the", "caller", "was", "about", "bill", "parcel"]


def word_vectors(seed=0):
    """Words of one mood lie close together, whatever their spelling."""
    vectors = np.random.default_rng(seed).normal(0, 0.2, (len(WORDS), WIDTH))
    vectors[:, 0] += [2 * (word in ANGRY) - 2 * (word in CALM) for word in WORDS]
    return vectors.astype(np.float32)


def graph(seed=0, output="last_hidden_state", inputs=("input_ids", "attention_mask")):
    """Each token gets its word's vector plus the mean of all, so any padding would show."""
    nodes = [
        helper.make_node("Gather", ["vectors", "input_ids"], ["own"]),
        helper.make_node("ReduceMean", ["own"], ["mean"], axes=[0, 1]),
        helper.make_node("Add", ["own", "mean"], [output]),
    ]
    described = helper.make_graph(
        nodes,
        "tiny",
        [helper.make_tensor_value_info(name, TensorProto.INT64, [None, None]) for name in inputs],
        [helper.make_tensor_value_info(output, TensorProto.FLOAT, [None, None, WIDTH])],
        [numpy_helper.from_array(word_vectors(seed), "vectors")],
    )
    return helper.make_model(described, opset_imports=[helper.make_opsetid("", 13)], ir_version=8)


def write_encoder(folder, files=None, **of_graph):
    """Write the encoder, with any further JSON files, and return its folder."""
    tokenizer = {
        "version": "1.0",
        "added_tokens": [],
        "pre_tokenizer": {"type": "Whitespace"},
        "model": {
            "type": "WordLevel",
            "vocab": {word: index for index, word in enumerate(WORDS)},
            "unk_token": "[UNK]",
        },
    }
    for name, content in ({"tokenizer.json": tokenizer} | (files or {})).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(json.dumps(content))
    onnx.save(graph(**of_graph), folder / "model.onnx")
    return folder


def calls(rows=120, seed=0, synonyms=(0, 1)):
    """Callers leave when they are angry. Each note has one of the `synonyms` of its mood."""
    random = np.random.default_rng(seed)
    is_angry = random.random(rows) < 0.5
    notes = [
        f"the caller was {(ANGRY if angry else CALM)[random.choice(synonyms)]} about the "
        f"{random.choice(['bill', 'parcel'])} secret{seed}x{row}"
        for row, angry in enumerate(is_angry)
    ]
    left = is_angry ^ (random.random(rows) < 0.05)
    return pl.DataFrame({"age": random.normal(40, 9, rows), "note": notes, "left": left})
