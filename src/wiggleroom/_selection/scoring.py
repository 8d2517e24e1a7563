"""scikit-learn's scorers as losses, so that a search can score a whole path without its estimators."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.metrics import check_scoring, get_scorer
from sklearn.utils.metaestimators import available_if

from wiggleroom._core.losses import LOSSES, Loss, Truth
from wiggleroom._core.predictions import Predictions
from wiggleroom._core.types import Floats, Model
from wiggleroom._measures.branches import Branch


@dataclass(frozen=True)
class Metric:
    """A score is `top` less the mean loss, over the mean loss of the mean if it is `relative`, as R² is."""

    loss: Loss
    top: float = 0.0
    relative: bool = False

    def scale(self, truth: Truth) -> float:
        if not self.relative:
            return 1.0
        if len(truth.target) < 2:
            return np.nan
        mean = np.full((1, len(truth.target)), np.average(truth.target, weights=truth.weight))
        return float(np.average(self.loss.function(Predictions(mean), truth)[0], weights=truth.weight))

    def score(self, mean_loss: Floats, truth: Truth) -> Floats:
        if (scale := self.scale(truth)) == 0:  # As r2_score has it for a constant y.
            return np.where(np.isnan(mean_loss), np.nan, mean_loss == 0)
        return self.top - mean_loss / scale


def _squared_log(predictions: Predictions, truth: Truth) -> Floats:
    if min(predictions.values.min(), truth.target.min()) <= -1:
        raise ValueError("The squared log error needs y and every prediction to be above -1.")
    return (np.log1p(predictions.values) - np.log1p(truth.target)) ** 2


def _percentage(predictions: Predictions, truth: Truth) -> Floats:
    return np.abs(predictions.values - truth.target) / np.maximum(np.abs(truth.target), np.finfo(float).eps)


def _gamma(predictions: Predictions, truth: Truth) -> Floats:
    ratio = np.where((predictions.values > 0) & (truth.target > 0), truth.target / predictions.values, np.nan)
    return 2 * (ratio - np.log(ratio) - 1)


# The scorers that are means over rows, and so keep the shortcuts.
_FOR_REGRESSORS = {
    "r2": Metric(LOSSES["squared"], 1.0, relative=True),
    "d2_poisson": Metric(LOSSES["poisson"], 1.0, relative=True),
    "neg_mean_squared_error": Metric(LOSSES["squared"]),
    "neg_mean_absolute_error": Metric(LOSSES["absolute"]),
    "neg_mean_poisson_deviance": Metric(LOSSES["poisson"]),
    "neg_mean_gamma_deviance": Metric(Loss("gamma", _gamma)),
    "neg_mean_squared_log_error": Metric(Loss("squared_log", _squared_log)),
    "neg_mean_absolute_percentage_error": Metric(Loss("percentage", _percentage)),
}
_FOR_CLASSIFIERS = {
    "accuracy": Metric(LOSSES["zero_one"], 1.0),
    "neg_log_loss": Metric(LOSSES["log_loss"]),
    "neg_brier_score": Metric(LOSSES["brier"]),
}


def name_scorers(scoring: Any) -> dict[str, Any]:
    """Each scorer by the name that `cv_results_` gives it."""
    if isinstance(scoring, Mapping):
        return dict(scoring)
    if isinstance(scoring, list | tuple | set):
        return {name: name for name in (sorted(scoring) if isinstance(scoring, set) else scoring)}
    return {"score": scoring}


def list_scorers(model: Model, scoring: Any) -> list[Any]:
    """Each scorer as a callable. Empty for a model that has no `score` and is given none."""
    scorers = (check_scoring(model, each, allow_none=True) for each in name_scorers(scoring).values())
    return [scorer for scorer in scorers if scorer is not None]


def metric_for(scorer: Any, branches: list[Branch], classify: bool, y: Any = None) -> Metric | None:
    """None for a scorer that must be handed a real estimator. `y` is as the user gave it."""
    if scorer is None:
        names = {_own_scorer(branch) for branch in branches}
        if len(names) > 1 or (scorer := names.pop()) is None:
            return None
    # A user's own metric may count on y being a series, with its index.
    series = y if isinstance(y, pd.Series) and not isinstance(scorer, str) else None
    name = scorer if isinstance(scorer, str) else "score"
    if isinstance(scorer, str):
        known = _FOR_CLASSIFIERS if classify else _FOR_REGRESSORS
        if scorer in known:
            return known[scorer]
        scorer = get_scorer(scorer)
    if type(scorer) is not type(get_scorer("r2")):
        return None
    # What make_scorer builds reads nothing of an estimator but its predictions.
    return Metric(Loss(name, partial(_negated_scores, scorer, series), per_row=False, needs="any"))


def _own_scorer(branch: Branch) -> str | None:
    """The name of what the model's `score` computes, if that is known."""
    anatomy, family = branch.anatomy, branch.family
    score = getattr(type(anatomy.last), "score", None)
    if anatomy.target_stages:
        return "r2"
    if family.scorer:
        return family.scorer
    for mixin, name in ((RegressorMixin, "r2"), (ClassifierMixin, "accuracy")):
        if score is mixin.score or (family.shortcut and isinstance(anatomy.last, mixin)):
            return name
    return None


def _has(output: str) -> Callable[["_Replay"], bool]:
    return lambda replay: getattr(replay.predictions, output) is not None


class _Replay(BaseEstimator):
    """Stands in for a fitted estimator, by repeating what one setting predicted."""

    def __init__(self, predictions: Any, truth: Truth) -> None:
        self.predictions, self.truth, self.classes_ = predictions, truth, truth.classes

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.estimator_type = "regressor" if self.classes_ is None else "classifier"
        return tags

    def predict(self, X: Any) -> Any:
        return self.truth.decode(self.predictions.values[0])

    @available_if(_has("proba"))
    def predict_proba(self, X: Any) -> Floats:
        return self.predictions.proba[0]

    @available_if(_has("scores"))
    def decision_function(self, X: Any) -> Floats:
        return self.predictions.scores[0]


def _negated_scores(scorer: Any, series: pd.Series | None, predictions: Predictions, truth: Truth) -> Floats:
    y = truth.decode(truth.target) if series is None else series.iloc[truth.rows]

    def score(replay: _Replay) -> float:
        if truth.weight is not None:
            try:
                return float(scorer(replay, y, y, sample_weight=truth.weight))
            except TypeError:  # It takes no weights, so GridSearchCV would score without them too.
                pass
        return float(scorer(replay, y, y))

    return -np.array(
        [score(_Replay(predictions[[index]], truth)) for index in range(len(predictions.values))]
    )
