"""Baselines, least squares, ridge and kernel ridge, against real refits."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from separate_fits import fit_path, make_problem
from sklearn.base import clone
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import LinearRegression, Ridge, RidgeClassifier
from sklearn.model_selection import GridSearchCV, KFold
from support import classification_data, codes, refit_left_out, regression_data

import wiggleroom as wr
from wiggleroom._core.versions import TOL_CUTS_RANK

DESIGNS = {
    "tall": lambda X: X[:, :4],
    "square": lambda X: X[:, :19],
    "wide": lambda X: X,
    "repeated": lambda X: X[:, [0, 1, 1, 2]],
    "constant": lambda X: np.c_[X[:, :3], np.full(len(X), 0.1)],
    "only constant": lambda X: np.full((len(X), 2), 0.1),
    "wide of low rank": lambda X: X[:, :5] @ X[:5],
    "seen once": lambda X: np.c_[X[:, :3], np.arange(len(X)) == 3],
    "far from zero": lambda X: X[:, :3] + 1e4,
}
MODELS = [
    DummyRegressor(),
    LinearRegression(),
    LinearRegression(fit_intercept=False),
    Ridge(0.5),
    Ridge(2, fit_intercept=False),
    KernelRidge(0.3, kernel="rbf", gamma=0.1),
]


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("design", DESIGNS)
@pytest.mark.parametrize("model", MODELS, ids=str)
def test_formulas_equal_refits(model, design, weighted):
    X, y = regression_data(20, 30)
    X, weight = DESIGNS[design](X), np.random.default_rng(1).uniform(0.2, 3, 20) if weighted else None
    if design == "only constant" and type(model) is LinearRegression and model.fit_intercept:
        slow = refit_left_out(DummyRegressor(), X, y, weight)  # The solver fits the rounding of the mean.
    else:
        slow = refit_left_out(model, X, y, weight)
    error = wr.prediction_error(model, X, y, sample_weight=weight)
    assert (error.method, error.exact) == ("loo", True)
    assert error.n_fits <= 2
    np.testing.assert_allclose(error.pointwise, (y - slow) ** 2, rtol=1e-5, atol=1e-6)

    H = wr.smoother_matrix(model, X, sample_weight=weight)
    assert wr.degrees_of_freedom(model, X, y, sample_weight=weight).value == pytest.approx(np.trace(H))
    if design != "only constant":
        np.testing.assert_allclose(H @ y, clone(model).fit(X, y, sample_weight=weight).predict(X), atol=1e-6)


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("design", ["tall", "wide", "repeated", "constant"])
@pytest.mark.parametrize("model", [Ridge(tol=1e-12), KernelRidge(kernel="poly", degree=2)], ids=str)
def test_a_path_equals_separate_fits(model, design, container):
    X, y = regression_data(25, 30)
    X, weight = container(DESIGNS[design](X)), np.random.default_rng(1).uniform(0.2, 3, 25)
    options = {"param_grid": {"alpha": [10, 0.01, 1, 1]}, "cv": KFold(3)}
    ours, theirs = (
        search(model, **options).fit(X, y, sample_weight=weight) for search in (wr.GridSearch, GridSearchCV)
    )
    np.testing.assert_allclose(*(s.cv_results_["mean_test_score"] for s in (ours, theirs)), rtol=1e-6)
    assert ours.selected_error_.n_fits == 3


@pytest.mark.parametrize("class_weight", [None, {0: 3.0}])
@pytest.mark.parametrize("n_classes", [2, 3])
def test_the_ridge_classifier(n_classes, class_weight):
    X, y = classification_data(40, n_classes=n_classes)
    model = RidgeClassifier(5, class_weight=class_weight)
    error = wr.prediction_error(model, X, y)
    assert (error.method, error.n_fits) == ("loo", 1)
    np.testing.assert_array_equal(error.pointwise, refit_left_out(model, X, y) != y)
    assert wr.degrees_of_freedom(RidgeClassifier(1e-9), X, y).value == pytest.approx(4 * (n_classes - 1))


def test_class_shares():
    X, y = classification_data(30, n_classes=3)
    weight = np.random.default_rng(0).uniform(0.5, 2, 30)
    slow = refit_left_out(DummyClassifier(), X, y, weight, "predict_proba")
    found = wr.assess(DummyClassifier(), X, y, sample_weight=weight)
    np.testing.assert_allclose(found.error.pointwise, ((slow - np.eye(3)[y]) ** 2).sum(axis=1))
    assert found.df.value == 2


def test_ill_conditioned_columns_keep_their_digits():
    x = np.linspace(1, 3, 40)
    X, y = x[:, None] ** np.arange(1, 8), np.sin(3 * x) + np.random.default_rng(0).normal(0, 0.1, 40)
    model = Ridge(1e-12, solver="svd")
    np.testing.assert_allclose(
        wr.prediction_error(model, X, y).pointwise, (y - refit_left_out(model, X, y)) ** 2, rtol=1e-5
    )


@pytest.mark.skipif(not TOL_CUTS_RANK, reason="before scikit-learn 1.9, tol drops no direction")
def test_a_rank_lost_to_the_tolerance_is_described_and_flagged():
    x = np.random.default_rng(0).uniform(50, 230, 100)
    X, y = x[:, None] ** np.arange(1, 5), np.sin(x / 30)
    found = wr.assess(LinearRegression(), X, y)
    assert found.df.value == pytest.approx(found.model.rank_ + 1) and found.df.value < 5
    assert "rank-deficient" in codes(found.df.diagnostics) & codes(found.error.diagnostics)
    assert found.error.value == pytest.approx(
        np.mean((y - refit_left_out(LinearRegression(), X, y)) ** 2), rel=0.02
    )


@pytest.mark.parametrize(
    "model",
    [LinearRegression(positive=True), Ridge(solver="sag"), DummyRegressor(strategy="median")],
    ids=str,
)
def test_options_without_a_formula_get_refits(model):
    assert wr.prediction_error(model, *regression_data()).method == "kfold"


@given(st.integers(3, 15), st.integers(1, 20), st.floats(1e-3, 1e3), st.integers(0, 99))
def test_ridge_df_sums_the_shrinkage_factors(n, p, alpha, seed):
    X, y = regression_data(n, p, seed)
    squares = np.linalg.svd(X - X.mean(axis=0), compute_uv=False) ** 2
    df = wr.degrees_of_freedom(Ridge(alpha), X, y).value
    assert df == pytest.approx(1 + np.sum(squares / (squares + alpha)))


@pytest.mark.parametrize("variant", ["frame", "weights"])
@pytest.mark.parametrize(("p", "intercept"), [(5, True), (5, False), (120, True)])
def test_the_final_ridge_from_a_path_is_as_its_own_fit(variant, p, intercept):
    X, y, weight, _ = make_problem(variant, p=p)
    ours = fit_path(Ridge(fit_intercept=intercept), X, y, {"alpha": [1, 3]}, weight).estimator(1)
    own = Ridge(3, fit_intercept=intercept).fit(X, y, sample_weight=weight)
    assert (repr(ours), vars(ours).keys(), ours.solver_) == (repr(own), vars(own).keys(), own.solver_)
    np.testing.assert_allclose(ours.coef_, own.coef_, atol=1e-10)
    assert ours.intercept_ == pytest.approx(own.intercept_)
