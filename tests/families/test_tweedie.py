import numpy as np
import pytest
from sklearn.base import clone
from sklearn.linear_model import GammaRegressor, TweedieRegressor
from sklearn.metrics import mean_tweedie_deviance
from sklearn.model_selection import GridSearchCV, KFold
from support import codes, refit_left_out

import wiggleroom as wr

RNG = np.random.default_rng(0)
X = RNG.normal(size=(50, 3))
AMOUNT = RNG.gamma(4, 5 * np.exp(X @ [0.5, -0.3, 0]) / 4)
WEIGHT = RNG.uniform(0.5, 2, 50)
EXACT = {"solver": "newton-cholesky", "tol": 1e-9}
CASES = [
    pytest.param(GammaRegressor(**EXACT), 2, AMOUNT, id="gamma"),
    pytest.param(TweedieRegressor(**EXACT), 0, AMOUNT - 9, id="0"),
    pytest.param(TweedieRegressor(power=1, **EXACT), 1, AMOUNT, id="1"),
    pytest.param(TweedieRegressor(power=1.5, **EXACT), 1.5, AMOUNT * (RNG.random(50) > 0.3), id="1.5"),
    pytest.param(TweedieRegressor(power=3, tol=1e-9), 3, AMOUNT, id="3"),
]


@pytest.mark.parametrize(("model", "power", "y"), CASES)
@pytest.mark.parametrize("intercept", [True, False])
def test_a_path_scores_as_separate_fits_do(model, power, y, intercept):
    model, grid = clone(model).set_params(fit_intercept=intercept), {"alpha": [0.0, 0.05, 3.0]}
    ours = wr.GridSearch(model, grid, cv=KFold(2), refit=False).fit(X, y)
    theirs = GridSearchCV(model, grid, cv=KFold(2), refit=False).fit(X, y)
    assert ours.cv_results_["mean_test_score"] == pytest.approx(
        theirs.cv_results_["mean_test_score"], rel=1e-4
    )


@pytest.mark.parametrize(("model", "power", "y"), CASES[:-1])
def test_one_fit_is_near_real_leave_one_out(model, power, y):
    model, loss = clone(model).set_params(alpha=0.02), f"tweedie:{power}"
    found = wr.assess(model, X, y, loss=loss, sample_weight=WEIGHT)
    expected = mean_tweedie_deviance(
        y, refit_left_out(model, X, y, WEIGHT), sample_weight=WEIGHT, power=power
    )
    assert found.error.method == "alo"
    assert found.error.value - found.training_error == pytest.approx(
        expected - found.training_error, rel=0.08
    )


def test_a_loss_that_is_not_convex_takes_one_fit_only_where_no_row_stands_out():
    model, calm = TweedieRegressor(power=3, alpha=0.02, tol=1e-9), np.tanh(X)
    y = np.random.default_rng(1).gamma(40, np.exp(0.3 * calm[:, 0]) / 40)
    found = wr.prediction_error(model, calm, y, loss="tweedie:3")
    expected = mean_tweedie_deviance(y, refit_left_out(model, calm, y), power=3)
    assert (found.method, found.value) == ("alo", pytest.approx(expected, rel=0.005))
    assert wr.prediction_error(model, X, AMOUNT, sample_weight=WEIGHT).method == "kfold"


def test_a_search_takes_one_fit():
    search = wr.GridSearch(GammaRegressor(), {"alpha": [0.0, 0.05, 3.0]}).fit(X, AMOUNT)
    assert (search.method_, search.cv_results_["df"][0]) == ("alo", 4)


@pytest.mark.parametrize(("model", "power", "y"), CASES)
def test_df_is_the_rank_or_the_trace(model, power, y):
    plain = wr.degrees_of_freedom(clone(model).set_params(alpha=0), X, y)
    assert (plain.value, plain.method) == (4, "exact")
    model = clone(model).set_params(alpha=0.3)
    design, working = np.c_[np.ones(50), X], model.fit(X, y).predict(X) ** (2 - power if power else 0)
    information = design.T * working @ design / 50
    trace = np.trace(np.linalg.solve(information + np.diag([0, 0.3, 0.3, 0.3]), information))
    assert wr.degrees_of_freedom(model, X, y).value == pytest.approx(trace, abs=0.15)


@pytest.mark.parametrize("options", [{"power": 1.5, "link": "identity"}, {"link": "log"}, {"power": -1}])
def test_other_links_and_powers_get_refits(options):
    with pytest.raises(ValueError, match="no formula"):
        wr.degrees_of_freedom(TweedieRegressor(alpha=5, **options), X / 9, AMOUNT, method="exact")


def test_a_solver_that_stops_at_once_on_large_amounts_is_followed():
    model, y, grid = TweedieRegressor(power=3), 1e5 * AMOUNT, {"alpha": [0.0, 1e-7]}
    ours = wr.GridSearch(model, grid, cv=KFold(2), refit=False).fit(X, y).cv_results_["mean_test_score"]
    assert ours == pytest.approx(
        GridSearchCV(model, grid, cv=KFold(2)).fit(X, y).cv_results_["mean_test_score"]
    )


def test_zeros_that_a_column_picks_out_are_separation():
    flagged = np.c_[X, np.arange(50) < 6]
    found = wr.degrees_of_freedom(
        TweedieRegressor(power=1.4, alpha=0), flagged, AMOUNT * (np.arange(50) >= 6)
    )
    assert "separation" in codes(found.diagnostics)


def test_a_y_out_of_range_fails_in_the_models_own_words():
    with pytest.raises(ValueError, match="out of the valid range"):
        wr.prediction_error(GammaRegressor(), X, AMOUNT - 9)
