"""Checks of a family's path against fitting each setting by itself."""

import numpy as np
import pandas as pd
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone, is_classifier
from sklearn.model_selection import ParameterGrid

from wiggleroom._core.data import check_data
from wiggleroom._families.registry import family_of

VARIANTS = ["plain", "repeated", "constant", "weights", "sparse", "frame"]


def make_problem(variant="plain", n=80, p=5, n_classes=0, seed=0):
    """Training X, y and weights, and 30 new rows."""
    rng = np.random.default_rng(seed)
    X = rng.normal(1, 1, (n + 30, p))
    y = X[:, :3] @ [2, -1, 0.5][:p] + rng.normal(size=n + 30)
    if n_classes:
        y = np.array(list("dbca"))[pd.qcut(y, n_classes, labels=False)]
    if variant == "repeated":
        X = np.column_stack([X, X[:, 0], -X[:, 1]])
    elif variant == "constant":
        X = np.column_stack([np.full(n + 30, 0.1), X, np.zeros(n + 30)])
    elif variant == "sparse":
        X[:, 2:] *= rng.random((n + 30, p - 2)) < 0.5
        X = sparse.csr_array(X)
    elif variant == "frame":
        X = pd.DataFrame(X).add_prefix("x")
    return X[:n], y[:n], rng.uniform(0.5, 2, n) if variant == "weights" else None, X[n:]


def fit_path(model, X, y, grid=None, weight=None):
    family = family_of(model)
    own = {name: value for name, value in model.get_params().items() if name in family.path_parameters}
    settings = [own | setting for setting in ParameterGrid(grid or {})]
    assert all(family.serves(model, setting) for setting in settings)
    return family.fit(model, settings, check_data(X, y, classify=is_classifier(model), sample_weight=weight))


def fit_each(model, X, y, grid, weight=None):
    options = {} if weight is None else {"sample_weight": weight}
    return [clone(model).set_params(**setting).fit(X, y, **options) for setting in ParameterGrid(grid)]


def assert_predicts_as(predictions, fits, X, atol=1e-9):
    """Every kind of output that the fits have is there and equal, and no other."""
    for name, method in [("proba", "predict_proba"), ("scores", "decision_function")]:
        if hasattr(fits[0], method):
            assert_allclose(getattr(predictions, name), [getattr(fit, method)(X) for fit in fits], atol=atol)
        else:
            assert getattr(predictions, name) is None
    expected = [fit.predict(X).ravel() for fit in fits]
    if is_classifier(fits[0]):
        assert_array_equal(fits[0].classes_[predictions.values], expected)
    else:
        assert_allclose(predictions.values, expected, atol=atol)


def assert_path_matches(model, grid, X, y, weight, new, atol=1e-9):
    before = repr(model)
    path, fits = fit_path(model, X, y, grid, weight), fit_each(model, X, y, grid, weight)
    assert_predicts_as(path.predict(new), fits, new, atol)
    assert_predicts_as(path.fitted(), fits, X, atol)
    for index, fit in enumerate(fits):
        if (held := path.estimator(index)) is not None:
            assert held.get_params(deep=False) == fit.get_params(deep=False)
            assert_predicts_as(path.predict(new)[[index]], [held], new, atol)
    assert repr(model) == before
    assert not getattr(model, "n_features_in_", 0)
