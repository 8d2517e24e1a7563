"""Gradient boosting: every number of rounds from the stages of the longest run."""

from collections.abc import Iterable, Sequence

import numpy as np
from scipy.special import expit, softmax
from sklearn.base import clone
from sklearn.ensemble import (
    GradientBoostingClassifier,
    GradientBoostingRegressor,
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
)

from wiggleroom._core.data import Dataset
from wiggleroom._core.predictions import Predictions
from wiggleroom._core.types import Features, Floats, Model, Setting
from wiggleroom._families.base import Family, Path, declining, fit_or_decline, is_count
from wiggleroom._families.options import names


class Boosting(Family):
    """A shorter run is the start of a longer one. Early stopping ends both at the same round."""

    types = (
        GradientBoostingRegressor,
        GradientBoostingClassifier,
        HistGradientBoostingRegressor,
        HistGradientBoostingClassifier,
    )
    path_parameters = ("n_estimators", "max_iter")  # Each model has one of the two.
    effort = 300
    examined = names(
        "criterion max_depth min_samples_split min_samples_leaf min_weight_fraction_leaf max_features "
        "max_leaf_nodes min_impurity_decrease ccp_alpha random_state loss learning_rate n_estimators "
        "subsample init alpha verbose warm_start validation_fraction n_iter_no_change tol quantile max_iter "
        "l2_regularization max_bins categorical_features monotonic_cst interaction_cst early_stopping "
        "scoring class_weight"
    )

    def covers(self, model: Model, setting: Setting) -> bool:
        # A loss object has its own link from scores to probabilities.
        return isinstance(model.loss, str) and all(is_count(rounds) for rounds in setting.values())

    def fit(self, model: Model, settings: Sequence[Setting], data: Dataset) -> Path:
        return BoostingPath(model, settings, data)


class BoostingPath(Path):
    def __init__(self, model: Model, settings: Sequence[Setting], data: Dataset) -> None:
        super().__init__(data)
        (name,) = settings[0]
        self._rounds = [setting[name] for setting in settings]
        self._longest = clone(model).set_params(**{name: max(self._rounds)})
        fit_or_decline(self._longest, data)

    def predict(self, X: Features) -> Predictions:
        model = self._longest
        if not self.data.n_classes:
            return Predictions(self._pick(model.staged_predict(X)))
        scores = self._pick(model.staged_decision_function(X))
        if self.data.n_classes > 2:
            return Predictions(scores.argmax(axis=2), softmax(scores, axis=2), scores)
        scores = scores.reshape(scores.shape[:2])
        second = expit(2 * scores if model.loss == "exponential" else scores)
        # The two classifiers give a score of exactly 0 to different classes.
        values = scores >= 0 if isinstance(model, GradientBoostingClassifier) else scores > 0
        return Predictions(values.astype(np.intp), np.stack([1 - second, second], axis=2), scores)

    def estimator(self, index: int) -> Model | None:
        return self._longest if self._rounds[index] == max(self._rounds) else None

    def _pick(self, stages: Iterable[Floats]) -> Floats:
        """Each setting's stage, or the last one if the run stopped before it."""
        wanted, kept = set(self._rounds), {}
        with declining():  # The model checks X as it gives its first stage.
            for rounds, stage in enumerate(stages, start=1):
                if rounds in wanted:
                    kept[rounds] = stage
        return np.stack([kept.get(rounds, stage) for rounds in self._rounds])
