"""Models that we know nothing about: other libraries', and users' own."""

import numpy as np
import pytest
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, clone
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, KFold, cross_val_predict
from support import classification_data, codes, regression_data
from xgboost import XGBClassifier, XGBRegressor

import wiggleroom as wr

X, Y = regression_data(48, 3)
LABELS = np.digitize(Y, np.quantile(Y, [1 / 3, 2 / 3]))
WEIGHT = np.random.default_rng(1).uniform(0.5, 2, 48)
FOLDS = KFold(3)
LIGHT = {"n_estimators": 4, "learning_rate": 0.5, "min_child_samples": 3, "verbose": -1, "n_jobs": 1}
BOOSTED = [
    LGBMRegressor(**LIGHT, max_depth=2),
    LGBMClassifier(**LIGHT, max_depth=2),
    XGBRegressor(n_estimators=4, max_depth=2, n_jobs=1),
    XGBClassifier(n_estimators=4, max_depth=2, n_jobs=1),
]


class Shrunk:
    """Ridge regression with nothing of scikit-learn's."""

    def __init__(self, alpha=1.0):
        self.alpha = alpha

    def get_params(self, deep=True):
        return {"alpha": self.alpha}

    def set_params(self, **params):
        vars(self).update(params)
        return self

    def fit(self, X, y):
        centered = X - X.mean(axis=0)
        self.coef_ = np.linalg.solve(centered.T @ centered + self.alpha * np.eye(X.shape[1]), centered.T @ y)
        self.intercept_ = y.mean() - X.mean(axis=0) @ self.coef_
        return self

    def predict(self, X):
        return X @ self.coef_ + self.intercept_

    def score(self, X, y):
        return 1 - np.mean((y - self.predict(X)) ** 2) / np.var(y)


class ShrunkEstimator(Shrunk, BaseEstimator):
    pass


class ShrunkRegressor(Shrunk, RegressorMixin, BaseEstimator):
    pass


class HalvedRidge(Ridge):
    def fit(self, X, y):
        return super().fit(X, y / 2)


class Nearest:
    def fit(self, X, y):
        self.classes_ = np.unique(y)
        self.centers_ = np.array([X[y == label].mean(axis=0) for label in self.classes_])
        return self

    def predict(self, X):
        return self.classes_[np.square(X[:, None] - self.centers_).sum(axis=2).argmin(axis=1)]


class MixinFirst(Nearest, ClassifierMixin, BaseEstimator):
    pass


class MixinLast(Nearest, BaseEstimator, ClassifierMixin):
    pass


class BeforeTags(Nearest, BaseEstimator):
    _estimator_type = "classifier"


@pytest.mark.slow
@pytest.mark.parametrize("model", BOOSTED, ids=lambda model: type(model).__name__)
def test_boosting_libraries(model):
    classify = isinstance(model, ClassifierMixin)
    y, grid = LABELS if classify else Y, {"max_depth": [1, 2]}
    result = wr.assess(model, X, y, cv=FOLDS, sample_weight=WEIGHT, n_resamples=4)
    method = "predict_proba" if classify else "predict"
    held = cross_val_predict(model, X, y, cv=FOLDS, method=method, params={"sample_weight": WEIGHT})
    losses = np.square(held - np.eye(3)[y]).sum(axis=1) if classify else (held - y) ** 2
    assert result.error.value == pytest.approx(np.average(losses, weights=WEIGHT), rel=1e-5)
    assert 4 < result.df.value < len(y) * (1 + classify)
    assert "weights-ignored" not in codes(result.diagnostics)

    ours, theirs = (search(model, grid, cv=FOLDS).fit(X, y) for search in (wr.GridSearch, GridSearchCV))
    assert ours.cv_results_["mean_test_score"] == pytest.approx(theirs.cv_results_["mean_test_score"], 1e-5)
    assert ours.predict(X) == pytest.approx(theirs.predict(X))

    models = {"baseline": DummyClassifier() if classify else DummyRegressor(), "boosted": (model, grid)}
    assert type(wr.compare(models, X, y, cv=FOLDS, df=False).best_model) is type(model)


@pytest.mark.slow
@pytest.mark.parametrize("kind", [Shrunk, ShrunkEstimator, ShrunkRegressor])
def test_a_users_own_regressor(kind):
    result, known = (wr.assess(model, X, Y, cv=FOLDS) for model in (kind(20), Ridge(20)))
    assert result.error.value == pytest.approx(known.error.value)
    assert result.df.value == pytest.approx(known.df.value, abs=4 * result.df.standard_error)

    grid = {"alpha": [1, 300]}
    expected = GridSearchCV(Ridge(), grid, cv=FOLDS).fit(X, Y).cv_results_["mean_test_score"]
    for options in ({}, {"scoring": "r2"}, {"one_standard_error": True}):
        search = wr.GridSearch(kind(), grid, cv=FOLDS, **options).fit(X, Y)
        assert search.cv_results_["mean_test_score"] == pytest.approx(expected)
        assert type(search.best_estimator_) is kind
    assert wr.GridSearch(kind(), grid, criterion="aic").fit(X, Y).best_params_ == {"alpha": 1}
    comparison = wr.compare({"mean": DummyRegressor(), "own": (kind(), grid)}, X, Y, df=False)
    assert comparison.best_model.alpha == 1


@pytest.mark.parametrize("kind", [MixinFirst, MixinLast, BeforeTags])
def test_a_users_own_classifier(kind):
    X, y = classification_data(45, n_classes=3)
    wrong = np.mean(cross_val_predict(MixinFirst(), X, y, cv=FOLDS) != y)
    result = wr.assess(kind(), X, y, cv=FOLDS, n_resamples=4)
    assert (result.loss, result.df.method) == ("zero_one", "label_flips")
    assert result.error.value == pytest.approx(wrong)
    search = wr.GridSearch(kind(), {}, cv=FOLDS, scoring="accuracy").fit(X, y)
    assert search.best_score_ == pytest.approx(1 - wrong)
    comparison = wr.compare({"own": kind(), "baseline": DummyClassifier()}, X, y, cv=FOLDS, df=False)
    assert comparison.table.loc["own", "error"] == pytest.approx(wrong)


def test_a_subclass_gets_none_of_its_parents_formulas():
    model, grid = HalvedRidge(), {"alpha": [1, 30]}
    result = wr.assess(model, X, Y)
    assert (result.error.method, result.df.method) == ("kfold", "perturbation")
    assert result.df.value == pytest.approx(wr.degrees_of_freedom(Ridge(), X, Y).value / 2, rel=0.01)
    ours, theirs = (search(model, grid, cv=FOLDS).fit(X, Y) for search in (wr.GridSearch, GridSearchCV))
    assert ours.cv_results_["mean_test_score"] == pytest.approx(theirs.cv_results_["mean_test_score"])
    comparison = wr.compare({"halved": model, "ridge": Ridge()}, X, Y, df=False)
    assert comparison.table["method"].to_dict() == {"ridge": "loo", "halved": "kfold"}
    assert comparison.models["halved"].coef_ == pytest.approx(clone(model).fit(X, Y).coef_)
