"""Metadata routing, rows of weight zero, callbacks and seeds, beside scikit-learn's own tools."""

import numpy as np
import pytest
from sklearn import config_context
from sklearn.datasets import make_regression
from sklearn.ensemble import VotingRegressor
from sklearn.exceptions import UnsetMetadataPassedError
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifier
from sklearn.metrics import get_scorer
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold, cross_val_predict, cross_validate
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, TargetEncoder
from sklearn.tree import DecisionTreeRegressor

import wiggleroom as wr
from wiggleroom._core.versions import SKLEARN

X, Y = make_regression(60, 3, noise=30, random_state=1)
WEIGHT, OTHER = np.exp(np.random.default_rng(1).normal(size=(2, 60)))
GROUPS = np.arange(60) % 6
FOLDS = KFold(3, shuffle=True, random_state=1)
ALPHAS = {"alpha": [1, 50]}


@pytest.fixture
def routing():
    with config_context(enable_metadata_routing=True):
        yield


def ridge(request):
    return Ridge(20).set_fit_request(sample_weight=request)


def scaled(scaler_request, ridge_request):
    return make_pipeline(StandardScaler().set_fit_request(sample_weight=scaler_request), ridge(ridge_request))


def scorer(request):
    return get_scorer("neg_mean_squared_error").set_score_request(sample_weight=request)


def assert_same_search(model, grid, y=Y, cv=FOLDS, scoring=None, **params):
    ours, theirs = (
        search(model, grid, cv=cv, scoring=scoring).fit(X, y, **params)
        for search in (wr.GridSearch, GridSearchCV)
    )
    assert ours.cv_results_["mean_test_score"] == pytest.approx(theirs.cv_results_["mean_test_score"])
    assert ours.predict(X) == pytest.approx(theirs.predict(X))


@pytest.mark.parametrize(
    ("to_fit", "to_score"),
    [(True, True), (True, False), (False, True), ("other", True), (True, "other"), ("other", "other")],
)
def test_a_search_follows_requests_and_aliases(routing, to_fit, to_score):
    params = {"sample_weight": WEIGHT} if True in (to_fit, to_score) else {}
    if "other" in (to_fit, to_score):
        params["other"] = OTHER
    assert_same_search(ridge(to_fit), ALPHAS, scoring=scorer(to_score), **params)


@pytest.mark.parametrize("requests", [(True, True), (True, False), (False, True)])
def test_a_search_weights_the_steps_that_ask(routing, requests):
    grid = {"ridge__alpha": [10, 50]}
    assert_same_search(scaled(*requests), grid, scoring=scorer(True), sample_weight=WEIGHT)


def test_a_splitter_gets_its_alias(routing):
    assert_same_search(Ridge(), ALPHAS, cv=GroupKFold(3).set_split_request(groups="site"), site=GROUPS)


@pytest.mark.skipif(SKLEARN < (1, 9), reason="GridSearchCV of scikit-learn 1.7 does not refuse it either")
def test_a_request_left_unset_beside_a_set_one_is_refused(routing):
    with pytest.raises(UnsetMetadataPassedError):
        wr.GridSearch(ridge(True), ALPHAS, scoring="r2").fit(X, Y, sample_weight=WEIGHT)


@pytest.mark.parametrize("name", ["sample_weight", "other"])
def test_a_nested_search_passes_metadata_to_fit_and_score(routing, name):
    request = name == "sample_weight" or name
    ours, theirs = (
        cross_validate(
            search(ridge(request), ALPHAS, cv=FOLDS, scoring=scorer(request)),
            X,
            Y,
            params={name: WEIGHT},
            cv=2,
        )["test_score"]
        for search in (wr.GridSearch, GridSearchCV)
    )
    assert ours == pytest.approx(theirs)


@pytest.mark.parametrize(
    "make",
    [
        lambda: scaled(True, True),
        lambda: scaled(True, False),
        lambda: VotingRegressor([("a", ridge(True)), ("b", ridge(False))]),
    ],
)
def test_the_measures_follow_requests(routing, make):
    predicted = cross_val_predict(make(), X, Y, cv=FOLDS, params={"sample_weight": WEIGHT})
    expected = np.average((predicted - Y) ** 2, weights=WEIGHT)
    assert wr.prediction_error(make(), X, Y, cv=FOLDS, sample_weight=WEIGHT).value == pytest.approx(expected)
    best = wr.compare({"it": make()}, X, Y, cv=FOLDS, sample_weight=WEIGHT, df=False).best_model
    assert best.predict(X) == pytest.approx(make().fit(X, Y, sample_weight=WEIGHT).predict(X))


def test_a_step_that_splits_by_groups_gets_them(routing):
    if getattr(TargetEncoder(), "shuffle", None) is True:
        pytest.skip("before scikit-learn 1.9, TargetEncoder takes no splitter")
    model, levels = make_pipeline(TargetEncoder(cv=GroupKFold(2)), Ridge()), X.round()
    predicted = cross_val_predict(model, levels, Y, cv=GroupKFold(3), params={"groups": GROUPS})
    error = wr.prediction_error(model, levels, Y, cv=GroupKFold(3), groups=GROUPS)
    assert error.value == pytest.approx(np.mean((predicted - Y) ** 2))


def test_routing_without_requests_changes_nothing():
    model = make_pipeline(StandardScaler(), wr.GridSearch(Ridge(), ALPHAS))
    arguments = {"cv": 2, "groups": GROUPS, "sample_weight": WEIGHT}
    expected = wr.prediction_error(model, X, Y, **arguments).value
    with config_context(enable_metadata_routing=True):
        assert wr.prediction_error(model, X, Y, **arguments).value == expected


def test_a_shortcut_leaves_out_the_weights_that_are_declined(routing):
    error = wr.prediction_error(ridge(False), X, Y, sample_weight=WEIGHT)
    assert error.pointwise == pytest.approx(wr.prediction_error(Ridge(20), X, Y).pointwise)
    assert "weights-ignored" in {diagnostic.code for diagnostic in error.diagnostics}


@pytest.mark.parametrize(
    ("model", "grid", "y"),
    [
        (Ridge(), ALPHAS, Y),
        (RidgeClassifier(class_weight="balanced"), ALPHAS, Y > 40),
        (DecisionTreeRegressor(max_depth=1, random_state=0), {"min_samples_leaf": [5, 9]}, Y),
    ],
)
def test_a_search_keeps_rows_of_weight_zero(model, grid, y):
    assert_same_search(model, grid, y, sample_weight=np.where(X[:, 0] < -0.3, 0, WEIGHT))


@pytest.mark.parametrize("last", [Ridge(), KNeighborsRegressor()])
def test_rows_of_weight_zero_reach_a_pipelines_steps(last):
    weight, model = np.where(X[:, 0] < 0, 0, 1.0), make_pipeline(StandardScaler(), last)
    is_ridge = isinstance(last, Ridge)
    name = "ridge__alpha" if is_ridge else "kneighborsregressor__n_neighbors"
    search = wr.GridSearch(model, {name: [5, 20]}, cv=FOLDS, scoring="neg_mean_squared_error")
    scores = search.fit(X, Y, sample_weight=weight).cv_results_["split0_test_score"]
    train, test = next(FOLDS.split(X))
    params = {"ridge__sample_weight": weight[train]} if is_ridge else {}
    predicted = model.set_params(**{name: 20}).fit(X[train], Y[train], **params).predict(X[test])
    assert -scores[1] == pytest.approx(np.average((predicted - Y[test]) ** 2, weights=weight[test]))


def test_callbacks_hear_of_a_search():
    callback = pytest.importorskip("sklearn.callback")
    heard = []

    class Listener:
        def setup(self, estimator, context):
            heard.append("setup")

        def on_fit_task_begin(self, estimator, context):
            heard.append(context.task_name)

        def on_fit_task_end(self, estimator, context):
            heard.append("end")

        def teardown(self, estimator, context):
            heard.append("teardown")

    monitor = callback.ScoringMonitor(scoring="r2")
    search = wr.GridSearch(Ridge(), ALPHAS).set_callbacks(Listener(), monitor).fit(X, Y)
    assert heard == ["setup", "fit", "search", "end", "refit-with-best-params", "end", "end", "teardown"]
    assert search.method_ == "loo"


@pytest.mark.parametrize(("last", "y"), [(Ridge(), Y), (LogisticRegression(), Y > 0)])
def test_a_target_encoder_gets_the_seed(last, y):
    model, levels = make_pipeline(TargetEncoder(), last), X.round()
    first, again, other = (
        wr.prediction_error(model, levels, y, cv=FOLDS, random_state=seed).value for seed in (0, 0, 1)
    )
    assert first == again != other


def test_the_one_standard_error_rule_under_r2_goes_by_pooled_squared_error():
    grid = {"alpha": np.geomspace(0.01, 1000, 40)}
    by_r2, by_squares = (
        wr.GridSearch(Ridge(), grid, cv=20, scoring=scoring, one_standard_error=True).fit(X, Y)
        for scoring in (None, "neg_mean_squared_error")
    )
    assert by_r2.best_index_ == by_squares.best_index_
