"""Print NannyML's estimates for the mixes of rows that benchmarks/estimates.py has saved."""

import json
import sys
import warnings

import nannyml
import numpy as np
import pandas as pd

warnings.simplefilter("ignore")
saved = np.load(sys.argv[1])
classes = saved["outputs"].shape[1]
names = [f"x{place}" for place in range(len(saved["types"]))]
features = [name for name, kind in zip(names, saved["types"], strict=True) if kind != "text"]


def as_frame(outputs, values):
    if classes == 1:
        return pd.DataFrame(values, columns=names).assign(prediction=outputs[: len(values), 0])
    frame = pd.DataFrame(outputs, columns=[f"p{label}" for label in range(classes)])
    return frame.assign(prediction=outputs.argmax(axis=1))


reference = as_frame(saved["reference_outputs"], saved["reference_values"])
reference["target"] = saved["reference_targets"][: len(reference)]
common = {"y_pred": "prediction", "y_true": "target", "chunk_number": 1}
if classes == 1:
    measures = {"rmse": "rmse", "mae": "mae"}
    quiet = {"verbose": -1, "n_jobs": 1}
    estimator = nannyml.DLE(features, metrics=list(measures), hyperparameters=quiet, **common)
else:
    measures = {"roc_auc": "auc", "accuracy": "error"}
    estimator = nannyml.CBPE(
        metrics=list(measures),
        y_pred_proba="p1" if classes == 2 else {label: f"p{label}" for label in range(classes)},
        problem_type="classification_binary" if classes == 2 else "classification_multiclass",
        **common,
    )
estimator.fit(reference)

live = as_frame(saved["outputs"], saved["values"])
scores = []
for rows in np.split(saved["rows"], saved["ends"][:-1]):
    last = estimator.estimate(live.iloc[rows].reset_index(drop=True)).to_df().iloc[-1]
    score = {ours: float(last[theirs, "value"]) for theirs, ours in measures.items()}
    if "error" in score:
        score["error"] = 1 - score["error"]
    scores.append(score)
print(json.dumps(scores))
