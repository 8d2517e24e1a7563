import inspect

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.interpolate import CubicSpline, make_smoothing_spline
from sklearn.kernel_ridge import KernelRidge
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.utils.estimator_checks import parametrize_with_checks
from statsmodels.nonparametric.kernel_regression import KernelReg
from support import load_case, reference_cases

from wiggleroom import KernelSmoother, SmoothingSpline


def wave(n, seed=0):
    rng = np.random.default_rng(seed)
    x = np.sort(rng.uniform(0, 10, n))
    return x[:, None], np.sin(x) + 0.3 * rng.normal(size=n)


@pytest.mark.parametrize("lam", [1e-3, 1.0, 100.0])
def test_spline_agrees_with_scipy(lam):
    X, y = wave(40)
    weight, grid = np.linspace(0.5, 3, 40), np.linspace(X[0], X[-1], 77)
    expected = make_smoothing_spline(X[:, 0], y, weight, lam)(grid[:, 0])
    assert_allclose(SmoothingSpline(lam).fit(X, y, weight).predict(grid), expected, atol=1e-6)


@pytest.mark.parametrize(
    "case", reference_cases("df", "rss", "gcv", where=lambda case: case["model"]["sklearn"] is None)
)
def test_spline_agrees_with_r(case):
    data = load_case(case)
    model, n = SmoothingSpline(case["params"]["lam"]).fit(data.X, data.y), len(data.y)
    rss = np.sum((data.y - model.predict(data.X)) ** 2)
    found = {"df": model.df_, "rss": rss, "gcv": rss / n / (1 - model.df_ / n) ** 2}
    assert found[case["quantity"]] == pytest.approx(case["value"], rel=case["rtol"])


def test_the_extreme_penalties_interpolate_and_give_the_line():
    X, y = wave(15)
    inside, anywhere = np.linspace(X[0], X[-1], 50), np.linspace([-20], [30], 50)
    natural = CubicSpline(X[:, 0], y, bc_type="natural")(inside[:, 0])
    line = np.polyval(np.polyfit(X[:, 0], y, 1), anywhere[:, 0])
    for model in (SmoothingSpline(0), SmoothingSpline(df=15)):
        assert_allclose(model.fit(X, y).predict(inside), natural, atol=1e-8)
    for model in (SmoothingSpline(np.inf), SmoothingSpline(df=2)):
        assert_allclose(model.fit(X, y).predict(anywhere), line, atol=1e-8)


@given(st.integers(0, 1000), st.floats(2, 20), st.integers(-8, 8))
def test_the_df_asked_for_is_the_trace_in_any_units(seed, df, exponent):
    X, y = wave(25, seed)
    model = SmoothingSpline(df=df).fit(X * 10.0**exponent, y)
    same = SmoothingSpline(model.lam_ / 1000.0**exponent)
    assert sum(same.fit(X, unit).predict(X) @ unit for unit in np.eye(25)) == pytest.approx(df)


def test_tied_and_nearly_tied_rows_act_as_weights():
    X, y = wave(20)
    expected = SmoothingSpline(0.5).fit(X, y, np.full(20, 2)).predict(X)
    for gap in (0, 1e-13):
        twice = SmoothingSpline(0.5).fit(np.r_[X, X + gap], np.r_[y + 1, y - 1])
        assert_allclose(twice.predict(X), expected, atol=1e-9)


def test_gcv_finds_the_least_score():
    X, y = wave(120)
    X = X.round(1)

    def score(model):
        return np.mean((y - model.fit(X, y).predict(X)) ** 2) / (1 - model.df_ / 120) ** 2

    assert score(SmoothingSpline()) <= min(score(SmoothingSpline(lam)) for lam in np.logspace(-6, 4, 150))


def test_many_random_knots_lose_no_accuracy():
    X, y = wave(50_000)
    model = SmoothingSpline(df=20).fit(X, y)
    assert np.abs(model.predict(X) - np.sin(X[:, 0])).max() < 0.05
    assert_allclose(
        SmoothingSpline(model.lam_).fit(X, 3 * X[:, 0] - 1).predict(X), 3 * X[:, 0] - 1, atol=1e-9
    )


@pytest.mark.parametrize(("x", "fitted", "df"), [([1, 1, 1, 1], [3] * 4, 1), ([1, 1, 2, 2], [1, 1, 5, 5], 2)])
def test_spline_on_one_or_two_distinct_x(x, fitted, df):
    model = SmoothingSpline().fit(np.c_[x], [0, 2, 4, 6])
    assert_allclose(model.predict(np.c_[x]), fitted)
    assert model.df_ == df


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_spline_reads_one_column_of_a_frame(frame):
    X, y = wave(20)
    table = frame({"label": ["a"] * 20, "x": X[:, 0]})
    expected = SmoothingSpline(1.0).fit(X, y).predict(X)
    for feature in ("x", 1):
        assert_allclose(SmoothingSpline(1.0, feature=feature).fit(table, y).predict(table), expected)


def test_gaussian_kernel_agrees_with_statsmodels():
    X, y = wave(40)
    seed = {"rng": 0} if "rng" in inspect.signature(KernelReg).parameters else {}  # From statsmodels 0.15.
    expected = KernelReg(y, X, "c", reg_type="lc", bw=[0.7], **seed).fit(X + 0.1)[0]
    assert_allclose(KernelSmoother(bandwidth=0.7).fit(X, y).predict(X + 0.1), expected)


@pytest.mark.parametrize(
    ("kernel", "second"), [("uniform", 1.0), ("epanechnikov", 0.75), ("tricube", 0.875**3)]
)
def test_compact_kernels(kernel, second):
    model = KernelSmoother(kernel, 2.0).fit([[0], [1], [5]], [0, 1, 100])
    assert_allclose(model.predict([[0]]), second / (1 + second))


@pytest.mark.parametrize("kernel", ["gaussian", "uniform"])
def test_a_row_out_of_reach_gets_its_nearest_neighbor(kernel):
    assert_allclose(KernelSmoother(kernel, 0.01).fit([[0], [1]], [3, 7]).predict([[-500], [500]]), [3, 7])


def test_a_callable_can_be_any_linear_smoother():
    X, y = wave(20)
    ridge = KernelSmoother(lambda A, B: rbf_kernel(A, B) @ np.linalg.inv(rbf_kernel(B) + np.eye(len(B))))
    expected = KernelRidge(kernel="rbf").fit(X, y).predict(X + 0.1)
    assert_allclose(ridge.set_params(normalize=False).fit(X, y).predict(X + 0.1), expected)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (SmoothingSpline(1.0, 4), "not both"),
        (SmoothingSpline(-1.0), "at least 0"),
        (SmoothingSpline(df=11), "distinct x, here 10"),
        (SmoothingSpline(feature="x"), "no column names"),
        (SmoothingSpline(feature=1), "position below 1"),
        (KernelSmoother("gausian"), "Did you mean 'gaussian'"),
        (KernelSmoother(bandwidth=0), "positive"),
        (KernelSmoother(normalize=False), "for a callable"),
        (KernelSmoother(lambda A, B: A), "shape"),
        (KernelSmoother(lambda A, B: np.nan * A * B.T), "NaN"),
    ],
)
def test_mistakes_are_named(model, message):
    X, y = wave(10)
    with pytest.raises(ValueError, match=message):
        model.fit(X, y).predict(X)


@pytest.mark.slow
@parametrize_with_checks(
    [SmoothingSpline(), SmoothingSpline(1.0), KernelSmoother()],
    expected_failed_checks=lambda model: (
        {"check_sample_weight_equivalence_on_dense_data": "GCV counts rows, since weights are precisions"}
        if getattr(model, "lam", 0) is None
        else {}
    ),
)
def test_scikit_learn_contract(estimator, check):
    check(estimator)
