import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.model_selection import KFold, cross_val_predict
from support import codes

import wiggleroom as wr
from wiggleroom import AdditiveRegressor, FormulaClassifier, FormulaRegressor

RNG = np.random.default_rng(1)
N = 36
X = pd.DataFrame(
    {"size": RNG.uniform(1, 9, N), "site": RNG.choice(["a", "b"], N), "years": RNG.uniform(1, 3, N)}
)
MEAN = (np.sqrt(X["size"]) * np.where(X.site == "b", 2, 1)).to_numpy()
AMOUNT, COUNT = RNG.gamma(6, MEAN / 6), RNG.poisson(RNG.gamma(3, MEAN * X.years / 3))
WEIGHT = RNG.uniform(0.5, 2, N)
TERMS = "np.log(size) + site"


def real_error(model, X, y):
    """The weighted squared error of real refits without each row."""
    method = "predict_proba" if isinstance(model, FormulaClassifier) else "predict"
    held = cross_val_predict(model, X, y, cv=KFold(N), method=method, params={"sample_weight": WEIGHT})
    return np.average((held.reshape(N, -1)[:, -1] - y) ** 2, weights=WEIGHT)


@pytest.mark.filterwarnings("ignore:Column 'site' holds a level")
def test_least_squares_is_exact_even_with_a_lone_level():
    model, rows = FormulaRegressor(TERMS + " + I(2 * np.log(size))"), X.assign(site=["c", *X.site[1:]])
    found = wr.assess(model, rows, AMOUNT, sample_weight=WEIGHT)
    assert (found.df.value, found.df.exact, found.error.method, found.error.exact) == (4, True, "loo", True)
    assert found.error.value == pytest.approx(real_error(model, rows, AMOUNT))
    smoother = wr.smoother_matrix(model, rows, AMOUNT, sample_weight=WEIGHT)
    assert smoother @ AMOUNT == pytest.approx(clone(model).fit(rows, AMOUNT, WEIGHT).predict(rows))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("model", "y"),
    [
        (FormulaRegressor("bs(size, df=4)"), AMOUNT),
        (FormulaRegressor(TERMS, link="log"), AMOUNT),
        (FormulaRegressor(TERMS, family="gamma"), AMOUNT),
        (FormulaRegressor(TERMS, family="gamma", link="inverse"), AMOUNT),
        (FormulaRegressor(TERMS, family="poisson", exposure="years"), COUNT),
        (FormulaRegressor(TERMS, family="negative_binomial", exposure="years"), COUNT),
        (FormulaClassifier(TERMS, link="probit"), (COUNT > 5).astype(int)),
    ],
)
def test_the_others_are_near_real_refits(model, y):
    found = wr.prediction_error(model, X, y, sample_weight=WEIGHT)
    assert (found.method, found.exact) == ("alo", False)
    assert found.value == pytest.approx(real_error(model, X, y), rel=0.02)


@pytest.mark.filterwarnings("ignore")
def test_separation_withholds_the_criteria():
    for model, y in [
        (FormulaClassifier(TERMS), COUNT > 5),
        (FormulaRegressor(TERMS, family="poisson"), COUNT),
    ]:
        found = wr.information_criteria(model, X, y * (X.site == "b").to_numpy())
        assert found.aic is None and "separation" in codes(found.diagnostics)


def test_ric_charges_nothing_for_an_intercept():
    numbers = X[["size", "years"]]
    for formula, charged in [("size", 1), ("0 + size + years", 2)]:
        found = wr.information_criteria(FormulaRegressor(formula), numbers, AMOUNT, noise_variance=1.0)
        assert found.ric == pytest.approx(-2 * found.log_likelihood + 2 * charged * np.log(2))


@pytest.mark.slow
def test_an_additive_model_pays_for_choosing_its_penalties():
    rng, rows = np.random.default_rng(0), X[["size"]]
    model, mean = AdditiveRegressor(), np.zeros(N)
    as_given = np.mean([1 + model.fit(rows, rng.normal(size=N)).term_df_.sum() for _ in range(100)])
    found = wr.degrees_of_freedom(model, rows, AMOUNT, mean=mean, noise_variance=1.0, n_resamples=300)
    assert found.value > as_given + found.standard_error
    assert wr.prediction_error(model, rows, AMOUNT).method == "kfold"
