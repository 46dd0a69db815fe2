"""The parts of a Votary model's preprocessing that both of its scikit-learn peers need."""

import numpy as np

VALUE, IS_CATEGORY, IS_MISSING = range(3)


def interpolate(column, points, levels):
    """np.interp rounds otherwise than training did, which moves rows that lie on a tree's split."""
    low = np.clip(np.searchsorted(points, column, side="right") - 1, 0, len(points) - 2)
    share = (column - points[low]) / np.diff(points)[low]
    between = levels[low] + share * np.diff(levels)[low]
    return np.clip(between, levels[0], levels[-1])


def features(values, specs, knots):
    result = np.empty((len(values), len(specs)), order="F")
    for spec, feature in zip(specs, result.T, strict=True):
        column = values[:, spec["column"]]
        if spec["operation"] == IS_CATEGORY:
            feature[:] = column == spec["category"]
        elif spec["operation"] == IS_MISSING:
            feature[:] = np.isnan(column)
        else:
            column = np.where(np.isnan(column), spec["filler"], column)
            curve = knots[spec["first_knot"] : spec["last_knot"]]
            scaled = (column - spec["centre"]) / spec["spread"]
            feature[:] = interpolate(column, *curve.T) if len(curve) else scaled
    return np.ascontiguousarray(result)


def fields_of(encoder):
    """Return an encoder as plain arrays, which a process without Votary can open."""
    if not hasattr(encoder, "preprocessor"):
        return vars(encoder)
    sparse = encoder.preprocessor
    return {
        "dense": (sparse.dense.features, sparse.dense.knots),
        "columns": sparse.columns,
        "keys": sparse.keys,
        "slopes": encoder.weights[: len(sparse.dense), 0],
        "entries": np.append(sparse.indicator * encoder.weights[len(sparse.dense) :, 0], 0),
        "intercept": encoder.intercept,
    }


def with_encodings(values, encoders):
    """`encoders` holds the fields of each table of encodings, set of crosses or additive score."""
    return np.hstack([values, *(_encode(values, encoder) for encoder in encoders)])


def _encode(values, encoder):
    if "terms" in encoder:
        left, sign, right = encoder["terms"].T
        a, b = values[:, left], values[:, right]
        return np.choose(sign, [a - b, a * b, a / np.where(b == 0, np.nan, b)])
    if "slopes" in encoder:
        curves = features(values, *encoder["dense"]) @ encoder["slopes"]
        return (encoder["intercept"] + curves + _look_up(values, encoder).sum(axis=1))[:, None]
    return _look_up(values, encoder)


def _look_up(values, encoder):
    bits, keys = np.where(np.isnan(values), np.inf, values + 0.0).view(np.uint64), np.uint64(0)
    for columns in encoder["columns"].T:
        keys = _scramble(_scramble(keys + (columns + 1).astype(np.uint64)) ^ bits[:, columns])
    known, keys = encoder["keys"], keys.astype(np.int64)
    places = np.searchsorted(known, keys) % len(known)
    return encoder["entries"][np.where(known[places] == keys, places, -1)].reshape(len(values), -1)


def _scramble(bits):
    bits = (bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9
    bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EB
    return bits ^ (bits >> 31)
