"""Paths and formulas are used only where they cost less than real fits, and sparse data stays sparse."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from separate_fits import fit_path
from sklearn.linear_model import Lasso, LogisticRegression, Ridge, RidgeClassifier
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler
from support import codes

import wiggleroom as wr

FOLDS = KFold(3, shuffle=True, random_state=0)


def sparse_problem(n, p, per_row=10, seed=0):
    rng = np.random.default_rng(seed)
    places = np.repeat(np.arange(n), per_row), rng.integers(p, size=n * per_row)
    X = sparse.csr_matrix((rng.random(n * per_row), places), shape=(n, p))
    return X, X @ rng.normal(size=p) + rng.normal(size=n) / 2


@pytest.fixture
def dense_shapes(monkeypatch):
    """The shape of every sparse matrix that is made dense."""
    shapes = []
    for kind in (sparse.csr_matrix, sparse.csr_array, sparse.csc_matrix, sparse.csc_array):

        def toarray(self, *arguments, own=kind.toarray, **options):
            shapes.append(self.shape)
            return own(self, *arguments, **options)

        monkeypatch.setattr(kind, "toarray", toarray)
    return shapes


@pytest.mark.parametrize("cv", [None, FOLDS])
@pytest.mark.parametrize(
    ("model", "grid"),
    [
        (Ridge(), {"alpha": [0.1, 1.0]}),
        (Lasso(), {"alpha": [0.1, 0.01]}),
        (LogisticRegression(), {"C": [1, 99]}),
    ],
)
def test_a_search_on_wide_sparse_data_is_plain_refits(model, grid, cv, dense_shapes):
    X, y = sparse_problem(600, 1500)
    y = y > 0 if "C" in grid else y
    ours = wr.GridSearch(model, grid, cv=cv).fit(X, y)
    assert (ours.method_, dense_shapes) == ("kfold", [])
    assert np.isnan(ours.cv_results_["df"]).all()
    assert not codes(ours.diagnostics_) & {"separation", "not-converged"}
    if cv:
        theirs = GridSearchCV(model, grid, cv=cv).fit(X, y)
        assert_allclose(ours.cv_results_["mean_test_score"], theirs.cv_results_["mean_test_score"])


def test_many_settings_pay_for_the_shortcut():
    search = wr.GridSearch(Ridge(), {"alpha": np.geomspace(3, 300, 50)}).fit(*sparse_problem(600, 1500))
    assert search.method_ in ("loo", "alo")
    assert np.isfinite(search.cv_results_["df"]).all()


def test_what_is_asked_for_by_name_is_given_at_any_cost():
    X, y = sparse_problem(700, 1500)
    assert wr.prediction_error(Ridge(), X, y).method == "kfold"
    assert wr.prediction_error(Ridge(), X, y, method="alo").n_fits == 1
    assert wr.degrees_of_freedom(Ridge(), X, y).exact


def test_many_classes_get_refits():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(400, 20)), np.arange(400) % 40
    assert wr.GridSearch(LogisticRegression(), {"C": [0.1, 1.0]}).fit(X, y).method_ == "kfold"
    assert wr.GridSearch(LogisticRegression(), {"C": [0.1, 1.0]}).fit(X, y % 3).method_ == "alo"


@pytest.mark.parametrize("model", [Ridge(), Ridge(fit_intercept=False), RidgeClassifier()])
@pytest.mark.parametrize(("n", "p", "offset"), [(200, 60, 0), (200, 60, 2000), (60, 200, 0), (60, 200, 2000)])
def test_sparse_ridge_equals_dense_ridge(model, n, p, offset):
    X, y = sparse_problem(n, p, per_row=3)
    X = sparse.hstack([X, offset + y[::-1, None]], format="csr")
    y = np.digitize(y, [-0.5, 0.5]) if isinstance(model, RidgeClassifier) else y
    model, weight = model.set_params(tol=1e-12), np.linspace(0.5, 2, n)
    thin, dense = (fit_path(model, each, y, {"alpha": [0.3, 5.0]}, weight) for each in (X, X.toarray()))
    assert_allclose(thin.df(), dense.df())
    assert_allclose(thin.held_out().leverage, dense.held_out().leverage, atol=1e-8)
    output = "scores" if isinstance(model, RidgeClassifier) else "values"
    for ours, expected in [
        (thin.held_out().predictions, dense.held_out().predictions),
        (thin.fitted(), dense.fitted()),
    ]:
        assert_allclose(getattr(ours, output), getattr(expected, output), atol=1e-6)


@pytest.mark.parametrize(("n", "p"), [(900, 150), (150, 900)])
def test_the_ridge_shortcut_leaves_sparse_columns_sparse(n, p, dense_shapes):
    model = make_pipeline(MaxAbsScaler(), Ridge(alpha=50.0))
    assert wr.prediction_error(model, *sparse_problem(n, p)).method == "alo"
    assert max(rows * columns for rows, columns in dense_shapes) <= min(n, p) ** 2


@pytest.mark.parametrize("C", [1.0, 100.0, 1e4])
@pytest.mark.parametrize("is_sparse", [False, True])
def test_a_penalized_logistic_model_is_not_flagged_for_being_wide(is_sparse, C):
    X, y = sparse_problem(80, 200, per_row=30)
    X = X if is_sparse else np.random.default_rng(0).normal(size=X.shape)
    model, flags = LogisticRegression(C=C), {"separation", "not-converged"}
    assert not codes(wr.prediction_error(model, X, y > 0).diagnostics) & flags
    assert not codes(wr.GridSearch(model, {"C": [C / 100, C]}).fit(X, y > 0).diagnostics_) & flags
    assert not codes(wr.degrees_of_freedom(model, X, y > 0).diagnostics) & flags
