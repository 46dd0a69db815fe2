"""A nightly job as it is usually written: pandas in, scikit-learn, pandas out. It has no Votary.

python pandas_predict.py BUNDLE.joblib IN.csv OUT.csv
"""

import sys

import joblib
import numpy as np
import pandas as pd
from numpy_features import features, with_encodings

CHUNK_ROWS = 50_000  # Faster than all rows at once, and far smaller.


def score(bundle, frame):
    columns = [
        frame[name] if categories is None else frame[name].cat.codes
        for name, categories in bundle["columns"].items()
    ]
    values = np.array(columns, dtype=np.float64).T
    probabilities = 0
    for specs, knots, encoders, members in bundle["groups"]:
        matrix = features(with_encodings(values, encoders), specs, knots)
        probabilities += sum(weight * member.predict_proba(matrix) for member, weight in members)
    classes = np.array(bundle["classes"])
    answers = {"id": frame["id"], "prediction": classes[probabilities.argmax(axis=1)]}
    names = [f"probability_{label}" for label in classes]
    return pd.DataFrame(answers | dict(zip(names, probabilities.T, strict=True)))


def main(bundle_path, source, output):
    bundle = joblib.load(bundle_path)
    types = {
        name: "float64" if categories is None else pd.CategoricalDtype(categories)
        for name, categories in bundle["columns"].items()
    }
    with pd.read_csv(source, dtype=types | {"id": str}, chunksize=CHUNK_ROWS) as frames:
        for index, frame in enumerate(frames):
            mode = "a" if index else "w"
            score(bundle, frame).to_csv(output, mode=mode, header=not index, index=False)


if __name__ == "__main__":
    main(*sys.argv[1:])
