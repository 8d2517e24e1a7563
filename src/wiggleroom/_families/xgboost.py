"""XGBoost: every number of rounds from the longest run."""

from collections.abc import Sequence
from typing import Any

from wiggleroom._core.data import Dataset
from wiggleroom._core.types import Model, Setting
from wiggleroom._families.base import Path, is_count
from wiggleroom._families.booster_libraries import BoosterLibrary, RoundsPath
from wiggleroom._families.options import names


class XgBoostPath(RoundsPath):
    def _stop_at(self, rounds: int) -> dict[str, Any]:
        return {"iteration_range": (0, rounds)}


class XgBoost(BoosterLibrary):
    """Not dart or the linear booster, nor early stopping or callbacks."""

    type_names = ("xgboost.XGBRegressor", "xgboost.XGBClassifier")
    path_parameters = ("n_estimators",)
    examined = names(
        "objective base_score booster colsample_bylevel colsample_bynode colsample_bytree device "
        "enable_categorical eval_metric feature_types feature_weights gamma grow_policy importance_type "
        "interaction_constraints learning_rate max_bin max_cat_threshold max_cat_to_onehot max_delta_step "
        "max_depth max_leaves min_child_weight missing monotone_constraints multi_strategy n_estimators "
        "n_jobs num_parallel_tree random_state reg_alpha reg_lambda sampling_method scale_pos_weight "
        "subsample tree_method validate_parameters verbosity eta seed nthread alpha lambda min_split_loss "
        "num_class huber_slope tweedie_variance_power use_label_encoder"
    )

    def covers(self, model: Model, setting: Setting) -> bool:
        if hasattr(model, "predict_proba"):
            has_plain_output = model.objective in ("binary:logistic", "multi:softprob", "multi:softmax")
        else:
            has_plain_output = isinstance(model.objective, str)
        return has_plain_output and is_count(setting["n_estimators"]) and model.booster in (None, "gbtree")

    def fit(self, model: Model, settings: Sequence[Setting], data: Dataset) -> Path:
        return XgBoostPath(model, settings, data)
