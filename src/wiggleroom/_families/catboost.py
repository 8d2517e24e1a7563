"""CatBoost: every number of rounds from the longest run that starts with them."""

from collections.abc import Sequence
from typing import Any

from wiggleroom._core.data import Dataset
from wiggleroom._core.design import count_columns
from wiggleroom._core.types import Model, Setting
from wiggleroom._families.base import Path, is_count
from wiggleroom._families.booster_libraries import BoosterLibrary, RoundsPath, rounds_of
from wiggleroom._families.options import names

# From this many rounds on, CatBoost's defaults combine categories, and take several steps for a leaf's value
# even on fewer than FEW_COLUMNS columns.
LONG_RUN = 200
FEW_COLUMNS = 20
# The losses that give one number, or one probability a class, for each row.
LOSSES = names("RMSE MAE MAPE Quantile Expectile Huber LogCosh Lq Poisson Tweedie Logloss MultiClass")


class CatBoostPath(RoundsPath):
    def _stop_at(self, rounds: int) -> dict[str, Any]:
        return {"ntree_end": rounds}

    def _starts_with(self, run: Model, length: int, rounds: int) -> bool:
        if (rounds >= LONG_RUN) == (length >= LONG_RUN):
            return True
        given, chosen = run.get_params(), run.get_all_params()
        same_steps = (
            chosen["leaf_estimation_iterations"] == 1
            or "leaf_estimation_iterations" in given
            or count_columns(self.data.X) >= FEW_COLUMNS
        )
        return same_steps and (not run.get_cat_feature_indices() or "max_ctr_complexity" in given)


class CatBoost(BoosterLibrary):
    """Without a learning rate it picks one by the rounds. Monotone constraints shrink earlier trees."""

    type_names = ("catboost.CatBoostRegressor", "catboost.CatBoostClassifier")
    scores_unweighted = True
    path_parameters = ("iterations", "n_estimators", "num_boost_round", "num_trees")  # All mean the same.
    examined = names(
        "iterations n_estimators num_boost_round num_trees learning_rate eta depth max_depth l2_leaf_reg "
        "reg_lambda model_size_reg rsm colsample_bylevel loss_function objective border_count max_bin "
        "feature_border_type nan_mode leaf_estimation_iterations leaf_estimation_method "
        "leaf_estimation_backtracking thread_count random_seed random_state verbose silent logging_level "
        "metric_period max_ctr_complexity has_time class_weights auto_class_weights scale_pos_weight "
        "one_hot_max_size random_strength train_dir custom_metric eval_metric bagging_temperature "
        "allow_writing_files boosting_type bootstrap_type subsample mvs_reg sampling_frequency cat_features "
        "grow_policy min_data_in_leaf min_child_samples max_leaves num_leaves score_function "
        "boost_from_average"
    )

    def covers(self, model: Model, setting: Setting) -> bool:
        options = model.get_params()
        losses = [options[name] for name in ("loss_function", "objective") if name in options]
        return (
            len(setting) == 1
            and is_count(rounds_of(setting))
            and ("learning_rate" in options or "eta" in options)
            and all(isinstance(loss, str) and loss.partition(":")[0] in LOSSES for loss in losses)
        )

    def fit(self, model: Model, settings: Sequence[Setting], data: Dataset) -> Path:
        return CatBoostPath(model, settings, data)
