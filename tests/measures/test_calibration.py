import numpy as np
import pandas as pd
import pytest
from scipy.special import logit
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.model_selection import KFold, TimeSeriesSplit, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier
from support import SHARED, classification_data, codes, needs_shared, refit_left_out, regression_data

import wiggleroom as wr


def line(result):
    return [result.slope.value, result.intercept.value]


def test_a_regressor_s_line_is_weighted_least_squares_on_real_refits():
    X, y = regression_data()
    weight = 1.0 + np.arange(40) % 3
    left_out = refit_left_out(Ridge(20), X, y, weight)
    result = wr.calibration(Ridge(20), X, y, sample_weight=weight)
    assert line(result) == pytest.approx(np.polyfit(left_out, y, 1, w=np.sqrt(weight)))
    assert (result.slope.method, result.slope.n_fits) == ("loo", 1)


def test_a_classifier_s_line_and_errors_are_statsmodels():
    sm = pytest.importorskip("statsmodels.api")
    X, y = classification_data()
    model, folds = LogisticRegression(C=0.05, tol=1e-10), KFold(4)
    proba = cross_val_predict(model, X, y, cv=folds, method="predict_proba")[:, 1]
    expected = sm.Logit(y, np.column_stack([logit(proba), np.ones(120)])).fit(disp=0, cov_type="HC0")
    result = wr.calibration(model, X, np.array(["a", "b"])[y], cv=folds)
    assert line(result) == pytest.approx(expected.params, rel=1e-4)
    errors = [result.slope.standard_error, result.intercept.standard_error]
    assert errors == pytest.approx(expected.bse, rel=0.01)


@pytest.mark.slow
@needs_shared
def test_saheart_agrees_with_r():
    """rms::validate(lrm(chd ~ .), B = 200) gives about 0.91 and -0.04."""
    table = pd.read_csv(SHARED / "reference" / "data" / "SAheart.csv")
    names = ["sbp", "tobacco", "ldl", "adiposity", "famhist", "typea", "obesity", "alcohol", "age"]
    X, model = pd.get_dummies(table[names], drop_first=True), LogisticRegression(C=1e12)
    result = wr.calibration(
        make_pipeline(StandardScaler(), model), X, table["chd"], method="optimism_bootstrap"
    )
    assert line(result) == pytest.approx([0.91, -0.04], abs=0.02)


def test_the_bootstrap_agrees_with_its_definition():
    X, y = regression_data(100, 10)
    y = y + 4 * np.random.default_rng(1).standard_normal(100)
    result = wr.calibration(LinearRegression(), X, y, method="optimism_bootstrap", n_resamples=60)
    design, samples = np.c_[X, np.ones(100)], np.random.default_rng(2).integers(100, size=(500, 100))
    # On its own rows, every least-squares fit has slope 1 and intercept 0.
    lines = [np.polyfit(design @ np.linalg.lstsq(design[rows], y[rows])[0], y, 1) for rows in samples]
    assert np.all(abs(line(result) - np.mean(lines, axis=0)) < 3 * np.std(lines, axis=0) / np.sqrt(60))
    assert result.slope.n_fits == 61


def test_with_three_classes_the_true_model_has_slope_one_and_a_shrunken_one_more():
    X, y = classification_data(1500, n_classes=3)
    assert line(wr.calibration(LogisticRegression(), X, y)) == pytest.approx([1, 0], abs=0.05)
    assert wr.calibration(LogisticRegression(C=0.002), X, y).slope.value > 1.5


def test_copies_in_one_group_are_no_more_evidence():
    X, y = regression_data()
    once = wr.calibration(LinearRegression(), X, y)
    rows = np.repeat(np.arange(40), 3)
    thrice = wr.calibration(LinearRegression(), X[rows], y[rows], groups=rows, method="loo")
    assert line(thrice) == pytest.approx(line(once))
    assert thrice.slope.standard_error == pytest.approx(once.slope.standard_error)


def test_in_time_order_only_later_rows_are_scored():
    X, y = regression_data()
    splits = list(TimeSeriesSplit(3).split(X))
    ahead = np.concatenate([Ridge().fit(X[past], y[past]).predict(X[rows]) for past, rows in splits])
    assert line(wr.calibration(Ridge(), X, y, cv=splits)) == pytest.approx(np.polyfit(ahead, y[10:], 1))


def test_lines_that_mean_little_say_so():
    assert "weak-signal" in codes(wr.calibration(DummyRegressor(), *regression_data()).diagnostics)
    assert "clipped" in codes(wr.calibration(DecisionTreeClassifier(), *classification_data()).diagnostics)


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        (LinearSVC(), {}, "no predict_proba"),
        (DecisionTreeClassifier(), {"method": "optimism_bootstrap"}, "separate the classes"),
        (DummyRegressor(strategy="constant", constant=0), {}, "same for every row"),
        (Ridge(), {"method": "training"}, "method must be"),
        (Ridge(), {"method": "optimism_bootstrap", "cv": 3}, "cv sets folds"),
    ],
)
def test_what_has_no_line_is_refused(model, options, message):
    with pytest.raises(ValueError, match=message):
        wr.calibration(model, *classification_data(), **options)
