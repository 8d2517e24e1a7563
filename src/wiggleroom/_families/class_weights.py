"""What ``class_weight="balanced"`` does to a one-fit estimate.

A refit gives a left-out row's weight to the rest of its class. A formula that holds the weights fixed does
not, which tips a weak model against the row.
"""

import numpy as np

from wiggleroom._core.data import Dataset
from wiggleroom._core.diagnostics import Diagnostic
from wiggleroom._core.predictions import Predictions
from wiggleroom._core.types import Floats, Mask, Model

MAX_TIPPED_SHARE = 0.02

LEARNED_WEIGHTS = Diagnostic(
    "learned-weights",
    "Balanced class weights change when a row is left out, which this one-fit estimate cannot allow for.",
)


def is_balanced(model: Model) -> bool:
    """Whether the model learns its class weights from all of its rows."""
    weights = getattr(model, "class_weight", None)
    return isinstance(weights, str) and weights == "balanced"


def shares_of_class(data: Dataset) -> Floats:
    """Each row's share of its class's weight."""
    return data.weight_or_ones / np.bincount(data.target, data.weight_or_ones)[data.target]


def alone_in_class(data: Dataset) -> Mask:
    """The rows without which a model would not know their class."""
    return np.bincount(data.target)[data.target] == 1


def tipping_guards(left_out: Predictions, data: Dataset) -> dict[int, Diagnostic]:
    """A guard for each setting at which balancing again could change many left-out rows' predicted class."""
    assert left_out.proba is not None
    own = left_out.proba[:, np.arange(data.n), data.target]
    tipped = (left_out.values != data.target) & (
        own > left_out.proba.max(axis=2) * (1 - shares_of_class(data))
    )
    shares = np.average(tipped, axis=1, weights=data.weight)
    return dict.fromkeys(np.flatnonzero(shares > MAX_TIPPED_SHARE).tolist(), LEARNED_WEIGHTS)
