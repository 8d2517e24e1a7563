"""The standard panel: nine plain scikit-learn pipelines, with grids that suit the table."""

import warnings
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn import config_context
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.ensemble import (
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)
from sklearn.linear_model import Lasso, LinearRegression, LogisticRegression, Ridge
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import Pipeline
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from wiggleroom._core.arrays_out import with_array_output
from wiggleroom._core.class_codes import are_class_codes
from wiggleroom._core.data import Dataset, check_data
from wiggleroom._core.options import check_choice
from wiggleroom._core.types import Features, Floats, Model
from wiggleroom._panel.preparation import Preparation
from wiggleroom._parallel.isolation import own_jobs_only

NAMES = ("baseline", "linear", "ridge", "lasso", "splines", "neighbors", "tree", "forest", "boosting")
N_PENALTIES = 30
MAX_ROWS_PER_TREE = 30_000

Grid = dict[str, list[Any]]


def default_models(
    X: Features, y: ArrayLike, *, task: str | None = None, sample_weight: ArrayLike | None = None
) -> dict[str, tuple[Pipeline, Grid]]:
    """The standard panel for `compare`: each name's pipeline and its grid.

    The pipelines impute, encode and scale, so X may hold dates, text and gaps. They need only
    scikit-learn and, for dates, skrub.

    Parameters
    ----------
    X : array, sparse matrix or data frame
    y : array
    task : {"regression", "classification"}, optional
        By default, classification for text, booleans, two whole numbers, or up to ten class codes in a row
        from 0 or 1. Three or more such codes could be counts or ratings, so that guess comes with a warning.
    sample_weight : array, optional
        Pass the weights that you will pass to `compare`, so that the penalties suit them.
    """
    if task is not None:
        check_choice("task", task, ("regression", "classification"))
    classify = _looks_like_labels(y) if task is None else task == "classification"
    data = check_data(X, y, classify=classify, sample_weight=sample_weight)
    if task is None and data.n_classes > 2 and not _is_declared_labels(y):
        warnings.warn(
            f"y holds {data.n_classes} whole numbers, which were taken for classes. Pass "
            "task='classification' if they are, or task='regression' for counts or ratings.",
            stacklevel=2,
        )
    return standard_panel(data)


@own_jobs_only()
@config_context(transform_output="default")
def standard_panel(data: Dataset) -> dict[str, tuple[Pipeline, Grid]]:
    prepare, n, classify = Preparation(data.X, classify=data.n_classes > 0), data.n, data.n_classes > 0
    design = prepare.scaled().fit_transform(data.X, data.y)
    total, p = data.weight_or_ones.sum(), design.shape[1]
    ridge = total * np.geomspace(30 * p, 1e-4, N_PENALTIES)
    splines = total * np.geomspace(30 * p, 1e-6, N_PENALTIES)
    # The lasso is unstable well before it has no penalty, if it has about as many columns as rows.
    lasso = _emptying_penalty(design, data) * np.geomspace(1, 1e-3 if n > 2 * p else 1e-2, N_PENALTIES)

    forest = {"max_samples": round(MAX_ROWS_PER_TREE / n, 3) if n > MAX_ROWS_PER_TREE else None}
    leaf = int(np.clip(n // 20, 1, 5))
    boosting = {
        "max_depth": 3 if n < 2000 else 4,
        "learning_rate": 0.05 if n < 2000 else 0.1,
        "min_samples_leaf": int(np.clip(n // 400, leaf, 20)),
        "max_features": 0.3,  # Trees that see different columns overfit more slowly.
        "early_stopping": False,
    }
    models: dict[str, tuple[Model, Grid]]
    if classify:
        # The log loss curves at most a quarter as much as the squared loss.
        models = {
            "baseline": (DummyClassifier(), {}),
            "linear": (LogisticRegression(C=np.inf, max_iter=2000), {}),
            "ridge": (LogisticRegression(max_iter=2000), {"C": _rounded(4 / ridge)}),
            "lasso": (
                LogisticRegression(l1_ratio=1, solver="saga", max_iter=5000),
                {"C": _rounded(1 / (total * lasso))},
            ),
            "splines": (LogisticRegression(max_iter=2000), {"C": _rounded(4 / splines)}),
            "neighbors": (KNeighborsClassifier(), {}),
            "tree": (DecisionTreeClassifier(min_samples_leaf=leaf), {}),
            "forest": (RandomForestClassifier(**forest), {}),
            "boosting": (HistGradientBoostingClassifier(**boosting), {}),
        }
    else:
        models = {
            "baseline": (DummyRegressor(), {}),
            "linear": (LinearRegression(), {}),
            "ridge": (Ridge(), {"alpha": _rounded(ridge)}),
            "lasso": (Lasso(max_iter=20_000), {"alpha": _rounded(lasso)}),
            "splines": (Ridge(), {"alpha": _rounded(splines)}),
            "neighbors": (KNeighborsRegressor(), {}),
            "tree": (DecisionTreeRegressor(min_samples_leaf=leaf), {}),
            "forest": (RandomForestRegressor(max_features=0.33, **forest), {}),
            "boosting": (HistGradientBoostingRegressor(**boosting), {}),
        }
    grids: dict[str, Grid] = {
        "neighbors": {"n_neighbors": _counts(1, min(100, n // 2), 16)},
        "tree": {"max_leaf_nodes": _counts(2, min(256, n // 4), 12)},
        "forest": {"min_samples_leaf": [1, 5]},
        "boosting": {"max_iter": _counts(10, 400, 10)},
    }
    panel = {}
    for name, (model, grid) in models.items():
        steps = (
            [] if name == "baseline" else [("prepare", with_array_output(_preparation_for(name, prepare)))]
        )
        grid = {f"model__{parameter}": values for parameter, values in grids.get(name, grid).items()}
        panel[name] = Pipeline([*steps, ("model", model)]), grid
    return panel


def _preparation_for(name: str, prepare: Preparation) -> Model:
    if name in ("tree", "forest", "boosting"):
        return prepare.unscaled()
    return prepare.splines() if name == "splines" else prepare.scaled(wide=name == "ridge")


def _is_declared_labels(y: ArrayLike) -> bool:
    """Whether y's type says so: text, booleans or categories."""
    is_numeric = pd.Series(np.ravel(y)).infer_objects().dtype.kind in "iuf"
    return not is_numeric or isinstance(getattr(y, "dtype", None), pd.CategoricalDtype)


def _looks_like_labels(y: ArrayLike) -> bool:
    if _is_declared_labels(y):
        return True
    known = pd.Series(np.ravel(y)).infer_objects().dropna()
    return (known.nunique() == 2 and not (known % 1).any()) or are_class_codes(known)


def _emptying_penalty(design: Floats, data: Dataset) -> float:
    """The least lasso penalty, for each unit of weight, at which every slope is zero."""
    share = data.weight_or_ones / data.weight_or_ones.sum()
    responses = np.eye(data.n_classes)[data.target] if data.n_classes else data.target[:, None]
    largest = np.abs(design.T @ (share[:, None] * (responses - share @ responses))).max()
    return 1.01 * float(largest) or 1.0  # A little more, since the grid is rounded.


def _rounded(values: Floats) -> list[float]:
    return [float(f"{value:.3g}") for value in values]


def _counts(low: int, high: int, count: int) -> list[int]:
    return sorted({round(value) for value in np.geomspace(low, max(low, high), count).tolist()})
