"""Allows for steps that go flat beyond the training range, as a clipping scaler and a spline basis do.

A row at the end of a column lies beyond the range once it is left out, so a refit predicts it as it would
the next row in. A formula keeps the range, and misses that. Where there is little noise, it is most of the
error.
"""

from dataclasses import replace

import numpy as np
from scipy import sparse
from sklearn.preprocessing import MaxAbsScaler, MinMaxScaler, SplineTransformer

from wiggleroom._core.types import Model
from wiggleroom._families.base import HeldOut, Path, dense_matrix
from wiggleroom._families.relearning import MIN_ROWS_TO_IGNORE_ENDS
from wiggleroom._families.steps import members

NEGLIGIBLE_SHARE = 0.005  # Of a setting's squared error, for one row.


def goes_flat(step: Model) -> bool:
    """Whether the step, or any step inside it, does."""
    if type(step) in (MaxAbsScaler, MinMaxScaler):
        return bool(getattr(step, "clip", False))
    if type(step) is SplineTransformer:
        return isinstance(step.knots, str) and step.extrapolation == "constant"
    return any(map(goes_flat, members(step)))


def with_range_ends(held: HeldOut, path: Path) -> HeldOut:
    """`held`, with a leverage of 1 for the rows that must be refitted, since going flat would move them far.

    Classes are always too noisy for that to matter.
    """
    data = path.data
    if held.leverage is None or data.n_classes or sparse.issparse(data.X):
        return held
    if not 3 < data.n < MIN_ROWS_TO_IGNORE_ENDS:
        return held
    X = dense_matrix(data.X)
    low, high = np.partition(X, [1, -2], axis=0)[[1, -2]]
    inside = np.where(low < high, np.clip(X, low, high), X)  # A level seen once is no end of a range.
    if not (rows := np.flatnonzero((inside != X).any(axis=1))).size:
        return held
    shifts = path.predict(inside[rows]).values - path.predict(X[rows]).values
    weight, is_sound = data.weight_or_ones, held.leverage < 0.5
    totals = np.where(is_sound, held.predictions.values - data.y, 0) ** 2 @ weight
    is_far = weight[rows] * shifts**2 > NEGLIGIBLE_SHARE * totals[:, None]
    leverage = np.array(held.leverage)
    leverage[:, rows] = np.where(is_far, 1.0, leverage[:, rows])
    return replace(held, leverage=leverage)
