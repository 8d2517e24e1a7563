"""Degrees of freedom at new x, and the split of the error into bias, variance and noise."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.figure import Figure
from sklearn.base import clone
from sklearn.dummy import DummyRegressor
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.linear_model import Lasso, LinearRegression, LogisticRegression, Ridge
from sklearn.model_selection import TimeSeriesSplit
from sklearn.tree import DecisionTreeRegressor
from support import classification_data, refit_left_out, regression_data

import wiggleroom as wr
from wiggleroom.plots import ComplexityDisplay


def at_new_x(model, X, y, **options):
    return wr.degrees_of_freedom(model, X, y, method="random_x", **options)


@pytest.mark.parametrize("p", [5, 40, 80])
def test_least_squares_has_about_one_df_a_column_at_new_x(p):
    model = LinearRegression(fit_intercept=False)
    found = [at_new_x(model, *regression_data(100, p, seed), noise_variance=1).value for seed in range(12)]
    assert np.mean(found) == pytest.approx(p, rel=0.12)


def test_df_at_new_x_fall_along_the_second_descent():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((60, 1000))
    y = X[:, 0] / 2 + rng.standard_normal(60)
    found = [at_new_x(LinearRegression(), X[:, :p], y, noise_variance=1).value for p in (62, 80, 150, 1000)]
    assert np.all(np.diff([59, *found]) < 0)


@settings(max_examples=6, deadline=None, derandomize=True)
@given(st.integers(0, 1000), st.integers(1, 30), st.floats(0.01, 100))
def test_df_at_new_x_solve_their_equation(seed, p, noise):
    X, y = regression_data(15, p, seed)
    gap = np.mean((y - refit_left_out(Ridge(), X, y)) ** 2 - (y - Ridge().fit(X, y).predict(X)) ** 2)
    df = at_new_x(Ridge(), X, y, noise_variance=noise)
    assert df.value / 15 + df.value / (14 - df.value) == pytest.approx(gap / noise)
    assert 0 <= df.interval()[0] <= df.value <= df.interval()[1] <= 14


def test_df_at_new_x_ignore_the_size_of_the_weights():
    X, y = regression_data(25)
    weighted = at_new_x(LinearRegression(), X, y, sample_weight=np.full(25, 7))
    assert weighted.value == pytest.approx(at_new_x(LinearRegression(), X, y).value)


def test_df_at_new_x_need_a_regressor_and_noise():
    with pytest.raises(ValueError, match="for regressors"):
        at_new_x(LogisticRegression(), *classification_data())
    X, _ = regression_data(20)
    with pytest.raises(ValueError, match="no noise"):
        at_new_x(LinearRegression(), X, X.sum(axis=1))


def test_a_search_is_drawn_against_df_at_new_x_or_a_parameter():
    X, y = regression_data()
    grid = {"alpha": [10, 0.01, 1], "fit_intercept": [True, False]}
    search = wr.GridSearch(Ridge(), grid, noise_variance=1).fit(X, y)
    params = search.cv_results_["params"]
    display = ComplexityDisplay.from_estimator(search, X, y, x="random_x", ax=Figure().subplots())
    expected = [at_new_x(Ridge(**setting), X, y, noise_variance=1).value for setting in params]
    np.testing.assert_allclose(display.complexity, expected)
    display = ComplexityDisplay.from_estimator(search, X, y, x="alpha", ax=Figure().subplots())
    assert display.complexity.tolist() == [setting["alpha"] for setting in params]
    assert [curve[0].tolist() for curve in display.curves] == [[0.01, 1, 10]] * 2
    assert (display.ax_.get_xlabel(), display.ax_.get_xscale()) == ("alpha", "log")
    with pytest.raises(ValueError, match="Did you mean 'alpha'"):
        ComplexityDisplay.from_estimator(search, X, y, x="alphas")


def test_a_comparison_is_drawn_against_them_too():
    X, y = regression_data()
    result = wr.compare({"ridge": (Ridge(), {"alpha": [0.1, 100]}), "mean": DummyRegressor()}, X, y)
    display = ComplexityDisplay.from_comparison(result, Figure().subplots(), x="alpha")
    np.testing.assert_array_equal(display.complexity, [0.1, np.nan])
    display = ComplexityDisplay.from_comparison(result, Figure().subplots(), x="random_x")
    expected = at_new_x(Ridge(0.1), X, y, noise_variance=result.table["error"].min())
    assert display.complexity[0] == pytest.approx(expected.value)


@pytest.mark.parametrize(("n", "cv"), [(100_001, None), (200, TimeSeriesSplit(3))])
def test_errors_on_different_rows_give_no_df_at_new_x(n, cv):
    result = wr.compare({"ridge": Ridge()}, *regression_data(n), cv=cv)
    with pytest.raises(ValueError, match="on the same rows"):
        ComplexityDisplay.from_comparison(result, Figure().subplots(), x="random_x")


def test_a_model_that_stopped_gets_no_df_at_new_x():
    models = {"ridge": Ridge(), "stump": DecisionTreeRegressor(max_depth=1)}
    result = wr.compare(models, *regression_data(1000), df=False)
    assert "stopped" in [each.code for each in result.table["diagnostics"]["stump"]]
    display = ComplexityDisplay.from_comparison(result, Figure().subplots(), x="random_x")
    assert np.isfinite(display.complexity).tolist() == [True, False]


def test_least_squares_has_no_bias_and_a_variance_of_its_size():
    X, _ = regression_data()
    parts = wr.bias_variance(LinearRegression(), X, mean=X.sum(axis=1), noise_variance=2)
    assert (parts.bias_squared, parts.variance, parts.noise) == pytest.approx((0, 2 * 5 / 40, 2))


@pytest.mark.parametrize(
    ("model", "exact"),
    [
        (Ridge(10), True),
        (GaussianProcessRegressor(alpha=1, optimizer=None), True),
        (Lasso(0.2), False),
        (DecisionTreeRegressor(max_depth=2, random_state=0), False),
    ],
)
def test_the_parts_add_up_to_the_simulated_error(model, exact):
    X, _ = regression_data(30, 2)
    mean, rng = np.sin(2 * X[:, 0]) + X[:, 1], np.random.default_rng(1)
    parts = wr.bias_variance(model, X, mean=mean, noise_variance=0.5, n_resamples=100)
    fits = np.array([clone(model).fit(X, y).predict(X) for y in rng.normal(mean, 0.5**0.5, (100, 30))])
    error = np.mean((rng.normal(mean, 0.5**0.5, (20, 100, 30)) - fits) ** 2)
    assert parts.exact == exact
    assert parts.bias_squared + parts.variance + parts.noise == pytest.approx(error, rel=0.04)
    assert parts.variance == pytest.approx(fits.var(axis=0, ddof=1).mean(), rel=0.25)


def test_few_draws_do_not_pass_variance_off_as_bias():
    X, _ = regression_data(2000, 1)
    parts = wr.bias_variance(DecisionTreeRegressor(), X, mean=X[:, 0], noise_variance=1, n_resamples=2)
    assert (parts.bias_squared, parts.variance) == pytest.approx((0, 1), abs=0.08)


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        (LogisticRegression(), {}, "for regressors"),
        (Ridge(), {"mean": np.zeros(3)}, "mean must"),
        (Ridge(), {"mean": np.full(40, np.nan)}, "mean must"),
        (Ridge(), {"noise_variance": -1}, "noise_variance must"),
        (Ridge(), {"noise_variance": None}, "noise_variance must"),
        (Ridge(), {"n_resamples": 1}, "n_resamples must"),
    ],
)
def test_bias_variance_refuses_bad_input(model, options, message):
    with pytest.raises(ValueError, match=message):
        wr.bias_variance(model, regression_data()[0], **{"mean": np.zeros(40), "noise_variance": 1} | options)
