import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone, is_classifier
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GridSearchCV, KFold
from support import codes, load_case, reference_cases

from wiggleroom import (
    GridSearch,
    SubsetClassifier,
    SubsetRegressor,
    degrees_of_freedom,
    information_criteria,
    smoother_matrix,
)
from wiggleroom._core.data import check_data
from wiggleroom._families.base import Declined
from wiggleroom._families.registry import family_of

SETTINGS = [
    {"n_features_to_select": size, "criterion": criterion}
    for size, criterion in [(1, "bic"), (None, "aic"), (3, "bic"), (None, "bic"), (0, "cp"), (1, "aic")]
]


def counts(classify):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(90, 3)), columns=list("abc")).assign(d=rng.choice(list("uvw"), 90))
    y = rng.poisson(np.exp(0.6 * X.a + 0.2 * X.b + 0.4 * (X.d == "u")))
    weight = rng.uniform(0.5, 2, 90)
    return check_data(X, np.minimum(y, 2) if classify else y, classify=classify, sample_weight=weight)


@pytest.mark.parametrize("search", ["exhaustive", "forward", "backward", "stepwise"])
@pytest.mark.parametrize("model", [SubsetRegressor(), SubsetRegressor(family="poisson"), SubsetClassifier()])
def test_one_search_gives_every_settings_own_fit(model, search):
    model, data = clone(model).set_params(search=search), counts(is_classifier(model))
    path = family_of(model).fit(model, SETTINGS, data)
    predictions = path.predict(data.X)
    for index, setting in enumerate(SETTINGS):
        real = clone(model).set_params(**setting).fit(data.X, data.y, data.weight)
        assert path.estimator(index).selected_ == real.selected_
        assert_allclose(predictions.values[index], real.predict(data.X))
        if is_classifier(model):
            assert_allclose(predictions.proba[index], real.predict_proba(data.X))
    assert path.df() is None
    assert not hasattr(model, "n_features_in_")


def test_a_size_that_is_too_large_is_left_to_its_own_fit():
    model = SubsetRegressor()
    with pytest.raises(Declined, match="n_features=4"):
        family_of(model).fit(model, [{"n_features_to_select": 5, "criterion": "bic"}], counts(False))


def true_df(size, X, mean, variance, n_resamples):
    options = {"mean": mean, "noise_variance": variance, "n_resamples": n_resamples}
    return degrees_of_freedom(SubsetRegressor(size), X, mean, method="parametric_bootstrap", **options)


@pytest.mark.slow
def test_the_best_three_of_twenty_noise_columns_cost_far_more_than_three():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(100, 20)), rng.normal(size=100)
    # Orthogonal columns would cost the three largest of twenty chi-squares, about 10.5, and the intercept.
    expected = 1 + np.sort(rng.chisquare(1, (20_000, 20)))[:, -3:].sum(axis=1).mean()
    assert true_df(3, X, np.zeros(100), 1.0, 100).value == pytest.approx(expected, abs=0.8)
    assert degrees_of_freedom(SubsetRegressor(3), X, y).value == pytest.approx(expected, abs=2.5)


@pytest.mark.slow
def test_df_can_exceed_the_columns_and_fall_as_the_model_grows():
    # Two equally good columns: noise decides between them, and so moves the fit a long way.
    X = np.array([[1.0, 1], [1, -1], [-1, 1], [-1, -1]] * 3)
    one, both = (true_df(size, X, 3 * X.sum(axis=1), 1.0, 400) for size in (1, 2))
    assert both.value == pytest.approx(3, abs=0.3)
    assert one.value - 4 * one.standard_error > 3


@pytest.mark.slow
@pytest.mark.parametrize("case", reference_cases("search_df"))
def test_df_of_the_search_agrees_with_r(case):
    data = load_case(case)
    mean = LinearRegression().fit(data.X, data.y).predict(data.X)
    df = true_df(case["params"]["size"], data.X.to_numpy(), mean, case["params"]["sigma2"], 400)
    assert abs(df.value - case["value"]) < 4 * np.hypot(df.standard_error, case["mc_se"])


def test_separation_withholds_the_likelihood():
    x = np.arange(12.0)[:, None]
    criteria = information_criteria(SubsetClassifier(), x, x[:, 0] > 5, n_resamples=4)
    assert criteria.aic is None
    assert "separation" in codes(criteria.diagnostics)


@pytest.mark.parametrize("size", [None, 2])
def test_a_search_has_no_smoother_matrix(size):
    with pytest.raises(ValueError, match="not linear in y"):
        smoother_matrix(SubsetRegressor(size), np.random.default_rng(0).normal(size=(200, 4)))


def test_a_grid_over_sizes_scores_as_scikit_learns_does():
    data, grid, folds = counts(False), {"n_features_to_select": [1, 2, 4]}, KFold(3)
    ours, theirs = (
        kind(SubsetRegressor(), grid, cv=folds).fit(data.X, data.y) for kind in (GridSearch, GridSearchCV)
    )
    assert_allclose(ours.cv_results_["mean_test_score"], theirs.cv_results_["mean_test_score"])
    assert ours.best_estimator_.selected_ == theirs.best_estimator_.selected_
