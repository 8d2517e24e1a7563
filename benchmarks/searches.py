"""Random search with racing, beside RandomizedSearchCV, and beside Optuna's TPE at equal CPU time.

python benchmarks/searches.py [TABLE...]
"""

import sys
import time
import warnings
from typing import Any

import numpy as np
import optuna
from harness import print_machine, print_row
from lightgbm import LGBMClassifier, LGBMRegressor
from real_tables import TABLES, Table
from scipy.stats import loguniform, randint, uniform
from sklearn.base import clone
from sklearn.model_selection import KFold, RandomizedSearchCV, cross_val_score
from threadpoolctl import threadpool_limits

from wiggleroom import RandomizedSearch

NAMES = ("diamonds", "hotel_rates", "mlc_churn", "hpc_data", "credit_data")
N_SETTINGS, N_ROWS = 40, 3000
FOLDS = KFold(5, shuffle=True, random_state=0)
SPACE = {
    "learning_rate": loguniform(0.01, 0.3),
    "num_leaves": randint(4, 64),
    "min_child_samples": randint(5, 100),
    "colsample_bytree": uniform(0.4, 0.6),
    "reg_lambda": loguniform(0.01, 30),
}


def suggest(trial: optuna.Trial) -> dict[str, Any]:
    """From the same space."""
    return {
        "learning_rate": trial.suggest_float("learning_rate", 0.01, 0.3, log=True),
        "num_leaves": trial.suggest_int("num_leaves", 4, 63),
        "min_child_samples": trial.suggest_int("min_child_samples", 5, 99),
        "colsample_bytree": trial.suggest_float("colsample_bytree", 0.4, 1),
        "reg_lambda": trial.suggest_float("reg_lambda", 0.01, 30, log=True),
    }


def measure(table: Table) -> tuple[float, float, float, float]:
    """Our CPU seconds and the peer's; and our test error over the peer's and over Optuna's."""
    X, y, X_test, y_test = table.split(N_ROWS)
    labels = X.select_dtypes(exclude=["number", "bool", "datetime"]).columns
    X = X.select_dtypes(exclude="datetime").astype(dict.fromkeys(labels, "category"))
    X_test = X_test[X.columns].astype(X.dtypes)
    classify = table.task == "classification"
    model = (LGBMClassifier if classify else LGBMRegressor)(n_jobs=1, verbose=-1, random_state=0)
    scoring = "neg_brier_score" if classify else "neg_mean_squared_error"

    def test_error(fitted: Any) -> float:
        if not classify:
            return float(np.mean((fitted.predict(X_test) - y_test) ** 2))
        return float(np.mean((fitted.predict_proba(X_test) - np.eye(y.max() + 1)[y_test]) ** 2))

    seconds, errors = [], []
    for kind in (RandomizedSearch, RandomizedSearchCV):
        start = time.process_time()
        search = kind(model, SPACE, n_iter=N_SETTINGS, cv=FOLDS, scoring=scoring, random_state=0).fit(X, y)
        seconds.append(time.process_time() - start)
        errors.append(test_error(search))
    study, start = (
        optuna.create_study(direction="maximize", sampler=optuna.samplers.TPESampler(seed=0)),
        time.process_time(),
    )
    while time.process_time() - start < seconds[0]:
        trial = study.ask()
        study.tell(
            trial,
            cross_val_score(
                clone(model).set_params(**suggest(trial)), X, y, cv=FOLDS, scoring=scoring
            ).mean(),
        )
    by_tpe = test_error(clone(model).set_params(**study.best_params).fit(X, y))
    return seconds[0], seconds[1], errors[0] / errors[1], errors[0] / by_tpe


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    print_machine()
    print_row(
        ["Table", "Ours, s", "Times faster (2.5 wanted)", "Error / full search's", "Error / TPE's"],
        header=True,
    )
    rows = []
    with threadpool_limits(1):
        for each in (table for table in TABLES if table.name in (sys.argv[1:] or NAMES)):
            rows.append(measure(each))
            ours, theirs, *ratios = rows[-1]
            print_row([each.name, ours, theirs / ours, *ratios])
    ours, theirs, *ratios = np.array(rows).T
    print_row(["All", ours.sum(), theirs.sum() / ours.sum(), *(each.mean() for each in ratios)])
