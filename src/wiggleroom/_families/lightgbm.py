"""LightGBM: every number of rounds from the longest run."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.special import expit, softmax

from wiggleroom._core.data import Dataset
from wiggleroom._core.likelihoods import GAUSSIAN, Likelihood
from wiggleroom._core.predictions import Predictions
from wiggleroom._core.types import Features, Model, Setting
from wiggleroom._families.base import Path, fit_or_decline, is_count
from wiggleroom._families.booster_libraries import BoosterLibrary, RoundsPath, options_set
from wiggleroom._families.options import names


class LightGbmPath(RoundsPath):
    """A round that finds no split adds no tree, though a later one may, so the trees are counted."""

    def _fit(self, run: Model) -> Model:
        counts: list[int] = []
        fit_or_decline(
            run, self.data, callbacks=[lambda state: counts.append(state.model.current_iteration())]
        )
        self._counts = counts
        return run

    def _stop_at(self, rounds: int) -> dict[str, Any]:
        return {"num_iteration": self._counts[rounds - 1]}

    def _stage(self, run: Model, X: Features, stop: dict[str, Any]) -> Predictions:
        """Each of a classifier's three methods would walk the trees again."""
        if not self.data.n_classes:
            return super()._stage(run, X, stop)
        scores = run.predict(X, raw_score=True, **stop)[None]
        if scores.ndim == 3:
            proba = softmax(scores, axis=2)
        else:
            proba = np.stack([1 - expit(scores), expit(scores)], axis=2)
        return Predictions.from_proba(proba, scores if hasattr(run, "decision_function") else None)


class LightGbm(BoosterLibrary):
    """Not dart, which rescales earlier trees, nor early stopping or any other name for the rounds."""

    type_names = ("lightgbm.LGBMRegressor", "lightgbm.LGBMClassifier")
    path_parameters = ("n_estimators",)
    examined = names(
        "boosting_type num_leaves max_depth learning_rate n_estimators subsample_for_bin objective "
        "class_weight min_split_gain min_child_weight min_child_samples subsample subsample_freq "
        "colsample_bytree reg_alpha reg_lambda random_state n_jobs importance_type verbose verbosity metric "
        "eta seed random_seed num_threads deterministic force_col_wise force_row_wise min_data_in_leaf "
        "min_sum_hessian_in_leaf min_gain_to_split bagging_fraction bagging_freq bagging_seed "
        "pos_bagging_fraction neg_bagging_fraction feature_fraction feature_fraction_bynode colsample_bynode "
        "feature_fraction_seed feature_pre_filter lambda_l1 lambda_l2 max_delta_step extra_trees path_smooth "
        "max_bin min_data_in_bin use_missing zero_as_missing min_data_per_group max_cat_threshold cat_l2 "
        "cat_smooth max_cat_to_onehot monotone_constraints monotone_constraints_method monotone_penalty "
        "interaction_constraints data_sample_strategy top_rate other_rate is_unbalance scale_pos_weight "
        "boost_from_average num_class alpha fair_c poisson_max_delta_step tweedie_variance_power"
    )

    def covers(self, model: Model, setting: Setting) -> bool:
        if hasattr(model, "predict_proba"):
            has_plain_output = model.objective in (None, "binary", "multiclass", "softmax")
        else:
            has_plain_output = isinstance(model.objective, str | None)
        return (
            has_plain_output and is_count(setting["n_estimators"]) and model.boosting_type in ("gbdt", "goss")
        )

    def fit(self, model: Model, settings: Sequence[Setting], data: Dataset) -> Path:
        return LightGbmPath(model, settings, data)

    def likelihood(self, model: Model) -> Likelihood | None:
        # Its default loss has no name among its parameters, unless an option that we do not know gives one.
        return GAUSSIAN if model.objective is None and options_set(model).keys() <= self.examined else None
