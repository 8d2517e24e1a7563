import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LinearRegression
from sklearn.utils.estimator_checks import parametrize_with_checks
from support import SHARED, needs_shared

from wiggleroom import AdditiveClassifier, AdditiveRegressor, SmoothingSpline
from wiggleroom._solvers import reml


def table(n=200, seed=0):
    """A wave, a line and a category, and the sum of their effects."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"wave": rng.uniform(0, 6, n), "line": rng.normal(size=n)})
    X["site"] = rng.choice(["a", "b", "c"], n)
    return X, (np.sin(X.wave) + 0.4 * X.line + 0.5 * (X.site == "b")).to_numpy(), rng


def draw(family, score, rng):
    if family == "gaussian":
        return score + rng.normal(0, 0.5, len(score))
    if family == "binomial":
        return (2 * score + rng.logistic(size=len(score)) > 0).astype(int)
    if family == "softmax":
        return (np.outer(score, [-1.5, 0, 1.5]) + rng.gumbel(size=(len(score), 3))).argmax(axis=1)
    mean = np.exp(1 + score)
    if family == "gamma":
        return rng.gamma(1.5, mean / 1.5)
    return rng.poisson(mean if family == "poisson" else rng.gamma(2, mean / 2))


def model_for(family):
    return AdditiveClassifier() if family in ("binomial", "softmax") else AdditiveRegressor(family=family)


def mean_of(model, X):
    return model.predict_proba(X)[:, 1] if hasattr(model, "classes_") else model.predict(X)


# mgcv 1.8-41, gam(y ~ s(wave, bs = "cr") + s(line, bs = "cr") + site, method = "REML"): the curves' df, and
# the first row's fitted mean.
MGCV = {
    "gaussian": (5.930, 1.303, -0.29962),
    "binomial": (4.330, 1.000, 0.37225),
    "poisson": (5.647, 1.001, 1.86834),
    "gamma": (4.934, 3.499, 1.75834),
    "negative_binomial": (4.424, 1.001, 2.04813),
}


@pytest.mark.parametrize("family", MGCV)
def test_df_and_fit_match_mgcv(family):
    X, score, rng = table()
    model = model_for(family).fit(X, draw(family, score, rng))
    assert model.term_df_.tolist() == pytest.approx([*MGCV[family][:2], 2], abs=0.07)
    assert mean_of(model, X)[0] == pytest.approx(MGCV[family][2], rel=2e-3)
    assert list(model.penalties_.index) == ["wave", "line"]


@needs_shared
def test_published_tables_match_mgcv():
    heart, cycle = (pd.read_csv(SHARED / "reference/data" / name) for name in ("SAheart.csv", "mcycle.csv"))
    model = AdditiveClassifier().fit(heart[["sbp", "tobacco", "ldl", "obesity", "age", "famhist"]], heart.chd)
    assert model.term_df_.tolist() == pytest.approx([1.79, 1, 1, 2.11, 2.18, 1], abs=0.02)
    assert AdditiveRegressor().fit(cycle[["times"]], cycle.accel).term_df_.sum() == pytest.approx(
        8.44, abs=0.01
    )


def test_with_a_knot_at_each_value_it_is_the_smoothing_spline_of_that_penalty():
    rng = np.random.default_rng(0)
    x, weight = rng.choice(50 * rng.uniform(size=12) ** 2, (80, 1)), rng.uniform(0.2, 3, 80)
    y = np.sin(x[:, 0] / 8) + rng.normal(0, 0.2, 80)
    model = AdditiveRegressor(n_basis=30).fit(x, y, weight)
    spline = SmoothingSpline(lam=model.penalties_[0]).fit(x, y, weight)
    beyond = np.linspace(-20, 70, 50)[:, None]
    assert model.predict(beyond) == pytest.approx(spline.predict(beyond), abs=1e-7)
    assert 1 + model.term_df_.sum() == pytest.approx(spline.df_)


def test_the_criterion_has_its_gradient_for_several_classes(monkeypatch):
    solvers, solve = [], reml.RemlSolver.solve
    monkeypatch.setattr(
        reml.RemlSolver, "solve", lambda self, start: solvers.append(self) or solve(self, start)
    )
    X, score, rng = table()
    model = AdditiveClassifier().fit(X, draw("softmax", score, rng))
    assert model.term_df_["site"] == pytest.approx(4) and model.term_df_["wave"] > 5
    (solver,), at = solvers, np.array([-6.0, -4.0])
    start = solver._problem.start()

    def fit(log_penalties):
        return solver._fit(log_penalties, start, solver._hessian(start))

    slopes = [(fit(at + step).criterion - fit(at - step).criterion) / 0.02 for step in 0.01 * np.eye(2)]
    assert solver._derivatives(fit(at))[0] == pytest.approx(slopes, abs=1e-3)


@settings(max_examples=8, deadline=None, derandomize=True)
@given(st.integers(0, 1000), st.sampled_from([1e-12, 1e-3, 1e9]))
def test_units_do_not_matter(seed, unit):
    X, score, rng = table(80, seed)
    y, moved = draw("gaussian", score, rng), X.assign(wave=unit * (1000 - X.wave))
    plain, other = (
        AdditiveRegressor().fit(X, y),
        AdditiveRegressor().fit(moved, (y + 50) / unit, np.full(80, 7)),
    )
    assert other.term_df_.tolist() == pytest.approx(plain.term_df_.tolist(), abs=1e-3)
    assert other.predict(moved) * unit - 50 == pytest.approx(plain.predict(X), abs=1e-4)


@pytest.mark.parametrize("family", ["poisson", "gamma", "softmax"])
def test_other_weights_are_frequencies(family):
    X, score, rng = table()
    y, weight = draw(family, score, rng), rng.integers(0, 4, 200)
    rows = np.repeat(np.arange(200), weight)
    weighted, repeated = model_for(family).fit(X, y, weight), model_for(family).fit(X.iloc[rows], y[rows])
    assert mean_of(weighted, X) == pytest.approx(mean_of(repeated, X), rel=1e-4)


def test_which_columns_get_a_curve():
    X, score, rng = table()
    X = X.assign(few=rng.integers(0, 5, 200), flag=X.line > 0, constant=3.0, copy=X.line)
    y = draw("gaussian", score, rng) + (X.few == 2)
    assert list(AdditiveRegressor().fit(X, y).penalties_.index) == ["wave", "line", "copy"]
    df = AdditiveRegressor(["few", 0, "flag"]).fit(X, y).term_df_
    assert 3 < df["few"] <= 4
    assert df[["flag", "constant", "line", "copy"]].tolist() == pytest.approx([1, 0, 0.5, 0.5])
    numbers = X[["wave", "line"]]
    straight = AdditiveRegressor([]).fit(numbers, y)
    assert straight.predict(numbers) == pytest.approx(LinearRegression().fit(numbers, y).predict(numbers))


@pytest.mark.filterwarnings("error")
def test_awkward_tables():
    rng = np.random.default_rng(0)
    x = np.exp(rng.normal(0, 4, (300, 1)))
    y = np.tanh(np.log(x[:, 0]))
    assert AdditiveRegressor().fit(x, y + rng.normal(0, 0.1, 300)).score(x, y) > 0.9
    X = rng.normal(size=(30, 8))  # More coefficients than rows.
    assert AdditiveRegressor().fit(X, X[:, 0] ** 2 + rng.normal(0, 0.3, 30)).term_df_.idxmax() == 0
    for y in (np.full(30, 2.0), 3 + X[:, 1]):
        exact = AdditiveRegressor().fit(X, y)
        assert exact.predict(X) == pytest.approx(y)
        assert exact.term_df_.tolist() == pytest.approx(np.ones(8), abs=0.01)


def test_separation_is_reported():
    X, score, rng = table()
    with pytest.warns(ConvergenceWarning, match="predict some rows perfectly"):
        model = AdditiveClassifier().fit(X, draw("binomial", score, rng) * (X.site != "c"))
    assert model.predict_proba(X[X.site == "c"])[:, 1].max() < 1e-4


def test_curves_that_split_the_classes_are_reported():
    X = np.random.default_rng(0).normal(size=(100, 1))
    with pytest.warns(ConvergenceWarning, match="predict some rows perfectly"):
        model = AdditiveClassifier().fit(X, np.abs(X[:, 0]) > 1)
    assert model.predict([[-2], [0], [2]]).tolist() == [True, False, True]


def test_a_pickle_predicts_alike_and_a_new_level_gets_the_average():
    X, score, rng = table()
    model = pickle.loads(pickle.dumps(AdditiveRegressor().fit(X, draw("gaussian", score, rng))))
    assert model.predict(X.assign(site="new")).mean() == pytest.approx(model.predict(X).mean())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"smooth": ["site"]}, "'site', which holds categories"),
        ({"smooth": ["wav"]}, "smooth names 'wav', which is not a column"),
        ({"n_basis": 2}, "n_basis must be a whole number of at least 3"),
        ({"family": "poison"}, "Did you mean 'poisson'"),
        ({"family": "gamma"}, "needs y above 0"),
        ({"family": "negative_binomial"}, "not negative"),
    ],
)
def test_bad_input_is_named(options, message):
    with pytest.raises(ValueError, match=message):
        AdditiveRegressor(**options).fit(*table()[:2])


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@parametrize_with_checks([AdditiveRegressor(), AdditiveRegressor(family="poisson"), AdditiveClassifier()])
def test_scikit_learn_contract(estimator, check):
    check(estimator)
