"""Leave-one-out near and past the point where least squares interpolates."""

import numpy as np
import pytest
from sklearn.kernel_approximation import RBFSampler
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.random_projection import GaussianRandomProjection
from support import refit_left_out, regression_data

import wiggleroom as wr


def assert_one_fit_equals_refits(model, X, y, weight=None):
    error = wr.prediction_error(model, X, y, sample_weight=weight)
    assert (error.method, error.exact, error.n_fits) == ("loo", True, 1)
    np.testing.assert_allclose(error.pointwise, (y - refit_left_out(model, X, y, weight)) ** 2, rtol=1e-4)


@pytest.mark.parametrize("p", [38, 39, 40])
@pytest.mark.parametrize(
    "model", [LinearRegression(), LinearRegression(fit_intercept=False), Ridge(1e-9, solver="svd")]
)
def test_about_as_many_columns_as_rows(model, p):
    assert_one_fit_equals_refits(model, *regression_data(40, p), 1.0 + np.arange(40) % 2)


def test_a_repeated_row_past_interpolation():
    X, y = regression_data(30, 50)
    X[1] = X[0]
    assert_one_fit_equals_refits(LinearRegression(), X, y)


def test_many_rows_of_leverage_all_but_one():
    X, y = regression_data(500, 498)
    error = wr.prediction_error(LinearRegression(), X, y)
    assert error.method == "loo" and error.n_fits < 5
    row = error.pointwise.argmax()
    refit = LinearRegression().fit(np.delete(X, row, axis=0), np.delete(y, row))
    assert error.pointwise[row] == pytest.approx((y[row] - refit.predict(X[[row]])[0]) ** 2, rel=1e-4)


@pytest.mark.parametrize("width", [28, 60])
@pytest.mark.parametrize("step", [RBFSampler(gamma=0.1), GaussianRandomProjection()])
def test_random_features_learn_nothing_from_the_rows(step, width):
    model = make_pipeline(step.set_params(n_components=width, random_state=0), LinearRegression())
    assert_one_fit_equals_refits(model, *regression_data(30, 80))


def test_a_width_that_follows_the_rows_is_not_called_exact():
    model = make_pipeline(RBFSampler(gamma="scale", n_components=5), LinearRegression())
    assert not wr.prediction_error(model, *regression_data()).exact


def test_a_function_that_picks_columns_keeps_the_formula():
    X, y = regression_data(30, 50)
    model = make_pipeline(FunctionTransformer(lambda rows: rows[:, :28]), LinearRegression())
    error = wr.prediction_error(model, X, y)
    assert error.n_fits < 5
    np.testing.assert_allclose(error.pointwise, (y - refit_left_out(model, X, y)) ** 2, rtol=1e-4)


def test_one_setting_past_the_formula_does_not_send_a_grid_to_folds():
    X, y = regression_data(30, 2)
    model = make_pipeline(RBFSampler(gamma=0.02, random_state=0), LinearRegression())
    grid = {"rbfsampler__n_components": [2, 3, 4, 60]}
    search = wr.GridSearch(model, grid, scoring="neg_mean_squared_error").fit(X, y)
    scores = search.cv_results_["mean_test_score"]
    for width, score in zip(grid["rbfsampler__n_components"], scores, strict=True):
        left_out = refit_left_out(model.set_params(rbfsampler__n_components=width), X, y)
        assert -score == pytest.approx(np.mean((y - left_out) ** 2), rel=0.05)
