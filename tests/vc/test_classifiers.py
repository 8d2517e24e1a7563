"""Learners, measured dimensions, certificates and the SRM bound."""

import math

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.stats import beta, binom
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_selection import SelectKBest
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, LogisticRegression, PoissonRegressor, RidgeClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import KBinsDiscretizer, PolynomialFeatures, StandardScaler
from sklearn.svm import SVC, SVR
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from support import codes

from wiggleroom import vc
from wiggleroom._core.data import check_data
from wiggleroom.vc._measure import expected_deviation
from wiggleroom.vc._srm import srm_bound

STUMP = DecisionTreeClassifier(max_depth=1)
SQUARE = [(0, 0), (1, 0), (0, 1), (1, 1)]


def problem(n, d=3, noise=0.1, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.uniform(-1, 1, (n, d))
    return X, (X[:, 0] > 0) ^ (rng.random(n) < noise)


@pytest.mark.parametrize(
    "model", [LogisticRegression(C=1e6), SVC(kernel="linear", C=1e6), SVC(C=1e6)], ids=str
)
def test_a_learner_shatters_with_constant_labels_too(model):
    assert vc.shatters(vc.Learner(model, 3), np.eye(4, 3)).shattered is True


def test_a_failed_fit_refutes_nothing():
    assert vc.realize(vc.Learner(LogisticRegression(), 2), SQUARE, [0, 1, 1, 0]).realizable is None
    answer = vc.shatters(vc.Learner(KNeighborsClassifier(3), 2), SQUARE)
    assert (answer.shattered, answer.counterexample) == (None, None)
    assert "could not be fitted" in vc.shatters(vc.Learner(KNeighborsClassifier(9), 2), SQUARE).reason
    with pytest.raises(ValueError, match="'C' parameter"):
        vc.shatters(vc.Learner(LogisticRegression(C=-1), 2), SQUARE)


def test_a_learner_with_three_classes():
    learner = vc.Learner(DecisionTreeClassifier(), 2, n_classes=3)
    assert vc.count_labelings(learner, SQUARE[:3]) == 27
    assert vc.realize(learner, SQUARE, [2, 0, 1, 2]).hypothesis.predict(SQUARE).tolist() == [2, 0, 1, 2]
    assert vc.dimension(vc.Learner(STUMP, 1), n_classes=3).lower == 2


@pytest.mark.parametrize("model", [LogisticRegression(), STUMP], ids=str)
def test_a_learners_dimension(model):
    found = vc.dimension(vc.Learner(model, 2), time_limit=60)
    assert (found.lower, found.upper) == (3, 3)
    assert vc.shatters(vc.Learner(model, 2), found.points).shattered is True


def test_the_curve_of_vapnik_levin_and_lecun():
    expected = [1, 1, 0.72160874457098, 0.4929558161533811, 0.19402447513672058, 0.10468980702798163]
    assert expected_deviation([0.1, 0.5, 1, 2, 10, 30]) == pytest.approx(expected, rel=1e-12)


@pytest.mark.parametrize(("model", "h"), [(RidgeClassifier(1e-6), 11), (STUMP, 6)], ids=str)
def test_measured_dimensions_are_near_the_true_ones(model, h):
    found = vc.measure_dimension(model, n_features=10)
    assert found.value == pytest.approx(h, rel=0.2)
    assert 0 < found.standard_error < 1.5
    assert not found.exact


def test_measuring_sees_the_rank_of_the_users_table():
    X = np.tile(problem(2000)[0], 4)
    found = vc.measure_dimension(RidgeClassifier(1e-6), X=pd.DataFrame(X), n_repeats=5)
    assert found.value == pytest.approx(4, rel=0.3)
    with pytest.raises(ValueError, match="too few rows"):
        vc.measure_dimension(STUMP, X=X[:10])


@pytest.mark.parametrize("k", [1, 5])
def test_measuring_refuses_a_poor_fit(k):
    with pytest.raises(ValueError, match="poor fit"):
        vc.measure_dimension(KNeighborsClassifier(k), n_features=4, n_repeats=3)


@pytest.mark.parametrize(
    ("model", "method"),
    [
        (LogisticRegression(), "vc"),
        (make_pipeline(StandardScaler(), PCA(2), LogisticRegression()), "vc"),
        (make_pipeline(make_column_transformer((StandardScaler(), ["a", "b"])), RidgeClassifier()), "vc"),
        (make_pipeline(StandardScaler(), STUMP), "vc"),
        (make_pipeline(PCA(), STUMP), "holdout"),
        (make_pipeline(SelectKBest(k=1), LogisticRegression()), "holdout"),
        (make_pipeline(SimpleImputer(), LogisticRegression()), "holdout"),
        (make_pipeline(KBinsDiscretizer(strategy="uniform"), LogisticRegression()), "holdout"),
        (RandomForestClassifier(10, max_depth=6), "holdout"),
        (KNeighborsClassifier(), "holdout"),
    ],
)
def test_with_few_rows_to_hold_out_the_method_follows_from_the_type(model, method):
    X, y = problem(1000)
    assert vc.certify(model, pd.DataFrame(X, columns=list("abc")), y, test_size=0.005).method == method
    assert not hasattr(model, "classes_")


@pytest.mark.parametrize("test_size", [0.002, 0.2])
def test_auto_takes_the_tighter_method(test_size):
    X, y = problem(2000)
    auto, *both = (
        vc.certify(RidgeClassifier(), X, y, method=method, test_size=test_size).value
        for method in ("auto", "vc", "holdout")
    )
    assert auto == min(both)


def test_a_vc_certificate_is_the_bound_at_the_training_error():
    X, y = problem(1000)
    labels = np.where(y, "yes", "no")
    found = vc.certify(LogisticRegression(), sparse.csr_array(X), labels, delta=0.01, method="vc")
    assert found.value == vc.bound(np.mean(found.model.predict(X) != labels), 1000, 4, delta=0.01).value
    assert (found.baseline, found.vacuous) == (pytest.approx(min(y.mean(), 1 - y.mean())), False)


def test_a_holdout_model_never_sees_its_test_rows():
    X, y = problem(500, noise=0.5)
    found = vc.certify(KNeighborsClassifier(1), X, y)
    n_errors = np.count_nonzero(found.model.predict(X) != y)
    assert (found.model.n_samples_fit_, found.n_rows) == (400, 100)
    assert found.value == pytest.approx(beta.ppf(0.95, n_errors + 1, 100 - n_errors))
    assert found.vacuous
    assert codes(found.diagnostics) == {"vacuous"}


def test_certify_refusals():
    X, y = problem(50)
    with pytest.raises(ValueError, match="holdout"):
        vc.certify(SVC(), X, y, method="vc")
    with pytest.raises(ValueError, match="classifier"):
        vc.certify(LinearRegression(), X, y)
    with pytest.raises(TypeError, match="Frozen"):
        vc.certify(FrozenEstimator(LogisticRegression().fit(X, y)), X, y)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("model", "method"),
    [
        (RidgeClassifier(), "vc"),
        (DecisionTreeClassifier(max_leaf_nodes=4), "vc"),
        (STUMP, "holdout"),
        (DecisionTreeClassifier(), "holdout"),
        (RidgeClassifier(), "auto"),
    ],
)
def test_certificates_fail_no_more_often_than_delta(model, method):
    delta, n_runs = 0.2, 400
    X_new, truth = problem(20_000, noise=0, seed=n_runs)
    failures = 0
    for seed in range(n_runs):
        found = vc.certify(model, *problem(300, seed=seed), delta=delta, method=method)
        failures += 0.1 + 0.8 * np.mean(found.model.predict(X_new) != truth) > found.value
    assert failures <= binom.ppf(0.99, n_runs, delta)
    assert method == "vc" or failures > 0  # A limit that never failed would be wastefully wide.


def test_srm_shares_delta_among_the_settings():
    data = check_data(*problem(1000), classify=True)
    found = srm_bound(LogisticRegression(), data, 0.1, None, n_settings=10)
    assert (found.value, found.capacity, found.diagnostics) == (
        vc.bound(0.1, 1000, 4, delta=0.005).value,
        4,
        (),
    )
    assert srm_bound(DummyClassifier(), data, 0.5, None, 10).capacity == 1
    none = srm_bound(KNeighborsClassifier(), data, 0.0, None, 10)
    assert (none.value, none.diagnostics[0].code) == (None, "no-growth-bound")


def test_srm_flags_what_is_not_proven():
    X, y = problem(100)
    data = check_data(X, y, classify=False)
    found = srm_bound(LinearRegression(), data, 2.0, 10.0, 1)
    assert (found.value, found.diagnostics[0].code) == (pytest.approx(2 * 2.5747965301977285), "unproven")
    assert srm_bound(LinearRegression(), data, 0.0, 100.0, 1).value == math.inf
    assert srm_bound(LinearRegression(), data, 2.0, None, 1).value is None
    weighted = check_data(X, y, classify=True, sample_weight=np.arange(1, 101))
    assert srm_bound(STUMP, weighted, 0.1, None, 1).diagnostics[0].code == "unproven"


def test_only_a_finite_dimension_needs_the_number_of_features():
    assert vc.dimension(KNeighborsClassifier()).lower == math.inf
    with pytest.raises(ValueError, match="pass n_features"):
        vc.dimension(STUMP)


def test_a_learners_search_that_was_cut_short_says_so():
    assert "ran out of time" in vc.dimension(vc.Learner(STUMP, 1), time_limit=0).reason
    assert "time" not in vc.dimension(vc.Learner(STUMP, 1), time_limit=60).reason


@pytest.mark.parametrize(
    ("regressor", "formula"),
    [
        (LinearRegression(), "a*x1 + b*x2 + c"),
        (LinearRegression(fit_intercept=False), "a*x1 + b*x2"),
        (make_pipeline(StandardScaler(), PoissonRegressor()), "a*x1 + b*x2 + c"),
        (
            make_pipeline(PolynomialFeatures(2), LinearRegression()),
            "a*x1**2 + b*x1*x2 + c*x2**2 + d*x1 + e*x2",
        ),
        (SVR(kernel="poly", degree=2), "a*x1**2 + b*x1*x2 + c*x2**2"),
    ],
)
def test_a_linear_regressor_has_the_dimension_of_its_level_sets(regressor, formula):
    found, h = vc.dimension(regressor, n_features=2), vc.dimension(vc.Formula(formula, threshold=True)).upper
    assert (found.lower, found.upper) == (h, h)


def test_regressors_that_are_fitted_or_not_linear():
    assert vc.dimension(LinearRegression().fit(*problem(10))).upper == 4
    with pytest.raises(ValueError, match="degrees_of_freedom"):
        vc.dimension(DecisionTreeRegressor(), n_features=2)
    with pytest.raises(ValueError, match="two classes"):
        vc.dimension(LinearRegression(), n_features=2, n_classes=3)
