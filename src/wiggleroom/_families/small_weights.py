"""Boosters refuse a leaf whose summed curvature is under a fixed floor, so the weights' scale matters."""

from sklearn.base import is_classifier
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

from wiggleroom._core.diagnostics import Diagnostic
from wiggleroom._core.types import Floats, Model

HISTOGRAM_FLOOR = 1e-3  # scikit-learn's, which no parameter changes.
LOG_LOSS_CURVATURE = 0.01  # Of a row whose class is given a probability of 0.99.
ORDINARY_WEIGHT = 0.1  # From this mean up, the floor is doing what the model's author meant it to.


def small_weight_diagnostics(model: Model, weight: Floats | None) -> list[Diagnostic]:
    """A diagnostic if the weights are small enough to hold back a booster anywhere in `model`."""
    if weight is None or (mean := float(weight.mean())) >= ORDINARY_WEIGHT:
        return []
    for part in (model, *model.get_params().values()):
        if mean < _least_weight(part):
            message = (
                f"The weights average {mean:.2g}, which is so small that {type(part).__name__} stops "
                "splitting early, or never splits. Divide them by their mean."
            )
            return [Diagnostic("small-weights", message)]
    return []


def _least_weight(part: Model) -> float:
    """The weight a row needs for the smallest leaf to pass the floor. 0 for anything but a booster."""
    if isinstance(part, HistGradientBoostingClassifier | HistGradientBoostingRegressor):
        floor, rows = HISTOGRAM_FLOOR, part.min_samples_leaf
    elif hasattr(part, "min_child_weight"):  # LightGBM, or XGBoost, for which None means 1.
        # LightGBM's own names override those of its scikit-learn interface.
        floor = getattr(part, "min_sum_hessian_in_leaf", part.min_child_weight)
        floor = 1.0 if floor is None else floor
        rows = getattr(part, "min_data_in_leaf", getattr(part, "min_child_samples", 1))
    else:
        return 0.0
    return floor / max(rows, 1) / (LOG_LOSS_CURVATURE if is_classifier(part) else 1.0)
