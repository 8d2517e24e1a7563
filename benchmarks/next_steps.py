"""Checks forecasts, column importance, calibration and df at new x against known truths.

python benchmarks/next_steps.py [forecast] [importance] [calibration] [theory]
"""

import sys
import warnings

import numpy as np
import pandas as pd
from real_tables import TABLES
from scipy.special import expit
from sklearn import ensemble
from sklearn.base import clone
from sklearn.linear_model import Lasso, LinearRegression, LogisticRegression, Ridge
from sklearn.model_selection import TimeSeriesSplit
from sklearn.tree import DecisionTreeRegressor

import wiggleroom as wr

MIN_TEST_ROWS, MAX_TEST_ROWS = 200, 1500
MAX_LEVELS = 8


def as_numbers(X):
    """Standardized numbers and dates, and the commonest levels of the rest. It never sees y."""
    parts = []
    for _, column in X.items():
        if column.dtype.kind in "biufM":
            values = column.rank() if column.dtype.kind == "M" else column.astype(float)
            parts.append(((values - values.mean()) / values.std()).fillna(0))
        else:
            parts += [(column == level).fillna(False) for level in column.value_counts().index[:MAX_LEVELS]]
    return np.column_stack(parts).astype(float)


def models_for(task):
    """Each model, with how many curves to trace and how many pairs of fits give the true gain."""
    trees = {"n_estimators": 40, "min_samples_leaf": 3, "max_features": "sqrt", "random_state": 0}
    rounds = {"max_iter": 25, "learning_rate": 0.2, "max_depth": 3, "min_samples_leaf": 5, "max_bins": 32}
    if task == "regression":
        models = (
            Ridge(10),
            ensemble.RandomForestRegressor(**trees),
            ensemble.HistGradientBoostingRegressor(**rounds),
        )
    else:
        models = (
            LogisticRegression(C=0.1),
            ensemble.RandomForestClassifier(**trees),
            ensemble.HistGradientBoostingClassifier(**rounds),
        )
    return zip(("linear", "forest", "boosting"), models, (3, 1, 1), (20, 8, 8), strict=True)


def test_error(model, X, y, train, test):
    model = clone(model).fit(X[train], y[train])
    if not hasattr(model, "predict_proba"):
        return np.mean((model.predict(X[test]) - y[test]) ** 2)
    misses = -np.eye(y.max() + 1)[y[test]]
    misses[:, model.classes_] += model.predict_proba(X[test])
    return np.square(misses).sum(axis=1).mean() / (2 if y.max() == 1 else 1)


def trace_forecasts():
    """For each table and model: a curve on n rows, and the true errors at n and 2n over fresh draws."""
    for number, table in enumerate(TABLES):
        X, y = table.load()
        n = (400, 150)[number % 2] if len(y) >= 800 + MIN_TEST_ROWS else 120
        X, rng = as_numbers(X), np.random.default_rng(number)
        for name, model, n_curves, n_pairs in models_for(table.task):
            orders = [rng.permutation(len(y)) for _ in range(n_pairs)]
            truth = [
                [test_error(model, X, y, rows[:size], rows[2 * n :][:MAX_TEST_ROWS]) for size in (n, 2 * n)]
                for rows in orders
            ]
            for rows in orders[:n_curves]:
                curve = wr.learning_curve(model, X[rows[:n]], y[rows[:n]], n_resamples=2)
                yield table.held_back, name, curve, n, np.array(truth)


def report_forecasts(traced):
    """Gains are in percent of the true error at n. Coverage allows for the truth's own simulation error."""
    rows = []
    for held_back, name, curve, n, truth in traced:
        level, gains, ahead = truth[:, 0].mean(), truth[:, 0] - truth[:, 1], curve.forecast(2 * n)
        gain, gain_se = curve._gain(2 * n)
        true_se, level_se = np.std([gains, truth[:, 1]], axis=1, ddof=1) / np.sqrt(len(truth))
        rows.append(
            {
                "tables": "held back" if held_back else "first",
                "model": name,
                "true gain": 100 * gains.mean() / level,
                "forecast gain": 100 * gain / level,
                "miss": 100 * abs(gain - gains.mean()) / level,
                "miss of no gain": 100 * abs(gains.mean()) / level,
                "gain in 2 SE": abs(gain - gains.mean()) <= 2 * np.hypot(gain_se, true_se),
                "error in 2 SE": abs(ahead.value - truth[:, 1].mean())
                <= 2 * np.hypot(ahead.standard_error, level_se),
            }
        )
    found = pd.DataFrame(rows)
    for key in ("model", "tables"):
        print(found.groupby(key).mean(numeric_only=True).round(2).to_string(), "\n")
    print(len(found), "curves:", found.mean(numeric_only=True).round(2).to_dict(), "\n")


def forecast():
    report_forecasts(trace_forecasts())


def importance():
    """Two real columns and twenty of noise, on 200 rows."""
    forest = ensemble.RandomForestRegressor(20, min_samples_leaf=2, max_features=0.33)
    groups = np.arange(200) // 5
    cases = {
        "least squares": (LinearRegression(), {}, 50),
        "logistic": (LogisticRegression(), {}, 30),
        "logistic, AUC": (LogisticRegression(), {"loss": "roc_auc"}, 30),
        "forest": (forest, {}, 30),
        "forest of classifiers": (ensemble.RandomForestClassifier(20), {}, 30),
        "groups, columns of the group": (Ridge(), {"groups": groups}, 30),
        "weights": (Ridge(), {"sample_weight": np.random.default_rng(0).exponential(size=200)}, 30),
        "time order": (Ridge(), {"cv": TimeSeriesSplit(5)}, 30),
    }
    for name, (model, options, n_runs) in cases.items():
        scores = []
        for seed in range(n_runs):
            rng = np.random.default_rng(seed)
            X, noise = rng.standard_normal((200, 22)), rng.standard_normal(200)
            if "groups" in options:
                X[:, 12:], noise = X[groups, 12:], (noise + rng.standard_normal(40)[groups]) / np.sqrt(2)
            y = X[:, 0] + X[:, 1] + noise
            y = y > 0 if hasattr(model, "predict_proba") else y
            table = wr.column_importance(model, X, y, random_state=seed, **options).sort_index()
            scores.append((table["increase"] / table["increase_se"]).fillna(0))
        real, idle = np.hsplit(np.array(scores), [2])
        print(
            f"{name:30} noise within 2 SE {np.mean(abs(idle) <= 2):.1%} of {idle.size}, "
            f"above {np.mean(idle > 2):.1%}; real columns above {np.mean(real > 2):.0%}"
        )


def calibration():
    """The held-out slope of an overfitted logistic regression, against that on 10,000 new rows."""
    coef, found = np.r_[1, 0.7, 0.5, np.zeros(12)], []
    for seed in range(100):
        rng = np.random.default_rng(seed)
        X = rng.standard_normal((10_300, 15))
        y, model = rng.random(len(X)) < expit(X @ coef - 0.5), LogisticRegression(C=100)
        scores = clone(model).fit(X[:300], y[:300]).decision_function(X[300:])
        truth = LogisticRegression(C=1e9).fit(scores[:, None], y[300:]).coef_.item()
        slope = wr.calibration(model, X[:300], y[:300]).slope
        found.append((truth, slope.value, abs(slope.value - truth) <= 2 * slope.standard_error))
    print("true slope {:.3f}, estimated {:.3f}, within 2 SE {:.0%}".format(*np.mean(found, axis=0)))


def theory():
    """Least squares on 100 rows of Gaussian columns, and the parts of three models' errors."""
    model = LinearRegression(fit_intercept=False)
    for p in (5, 20, 50, 80, 110, 150, 300, 1000):
        found = []
        for seed in range(30):
            rng = np.random.default_rng(seed)
            X = rng.standard_normal((100, p))
            y = X[:, 0] + rng.standard_normal(100)
            found.append(wr.degrees_of_freedom(model, X, y, method="random_x", noise_variance=1).value)
        print(f"{p} columns: {np.mean(found):.1f} df at new x")
    rng = np.random.default_rng(0)
    X = rng.standard_normal((100, 5))
    mean = np.sin(2 * X[:, 0]) + X[:, 1]
    for model in (Ridge(10), Lasso(0.1), DecisionTreeRegressor(max_depth=3)):
        parts = wr.bias_variance(model, X, mean=mean, noise_variance=1)
        draws = rng.normal(mean, 1, (500, 2, 100))
        errors = [np.mean((clone(model).fit(X, y).predict(X) - new) ** 2) for y, new in draws]
        total, spread = parts.bias_squared + parts.variance + parts.noise, np.std(errors) / np.sqrt(500)
        print(f"{model}: parts add to {total:.3f}, simulated error {np.mean(errors):.3f} ± {spread:.3f}")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    parts = {part.__name__: part for part in (forecast, importance, calibration, theory)}
    for part in sys.argv[1:] or parts:
        parts[part]()
