"""How a comparison's prediction intervals and threshold fare on a split's test rows."""

import time
from typing import Any

import numpy as np
from real_tables import Split

LEVEL = 0.9
MISS_COST = 10


def intervals(result: Any, split: Split) -> dict[str, Any]:
    """Their coverage, overall and in the outer quarters of the predictions, their width and their time."""
    start = time.process_time()
    limits = result.predict_interval(split.X_test, LEVEL)
    seconds = time.process_time() - start
    return coverage(result.best_model.predict(split.X_test), *limits.to_numpy().T, split.y_test) | {
        "seconds": seconds
    }


def coverage(
    predictions: np.ndarray, lower: np.ndarray, upper: np.ndarray, y: np.ndarray
) -> dict[str, float]:
    """`growth` is the mean absolute error in the top quarter of the predictions over the bottom's."""
    covered, errors = (lower <= y) & (y <= upper), np.abs(y - predictions)
    bottom, *_, top = np.array_split(np.argsort(predictions, kind="stable"), 4)
    return {
        "covered": covered.mean(),
        "bottom": covered[bottom].mean(),
        "top": covered[top].mean(),
        "growth": errors[top].mean() / errors[bottom].mean(),
        "width": np.mean(upper - lower),
    }


def threshold(result: Any, split: Split) -> dict[str, float]:
    """For the rarer of two classes: the cost a row with and without it, and its claims beside the truth."""
    positive = int(np.bincount(split.y).argmin())
    tuned, actual = result.tune_threshold(positive, miss_cost=MISS_COST), split.y_test == positive
    called, untuned = (model.predict(split.X_test) == positive for model in (tuned.model, result.best_model))
    return {
        "cost": np.mean(MISS_COST * (actual & ~called) + (called & ~actual)),
        "untuned cost": np.mean(MISS_COST * (actual & ~untuned) + (untuned & ~actual)),
        "precision": tuned.precision,
        "test precision": actual[called].mean() if called.any() else np.nan,
        "recall": tuned.recall,
        "test recall": called[actual].mean(),
    }
