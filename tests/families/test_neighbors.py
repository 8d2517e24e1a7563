import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse
from separate_fits import VARIANTS, assert_path_matches, fit_path, make_problem
from sklearn.base import clone
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from support import refit_left_out

from wiggleroom._core.versions import SKLEARN
from wiggleroom._families.base import Declined

GRID = {"n_neighbors": [5, 1, 12, 5, 2]}


def tapered(distance):
    """Depends on k, through the farthest neighbor."""
    return 1.5 - distance / (distance.max(axis=1, keepdims=True) + 1)


WEIGHTS = ["uniform", "distance", tapered]


def neighbors(n_classes, **options):
    return (KNeighborsClassifier if n_classes else KNeighborsRegressor)(**options)


@pytest.mark.parametrize("weights", WEIGHTS)
@pytest.mark.parametrize("variant", [variant for variant in VARIANTS if variant != "weights"])
@pytest.mark.parametrize("n_classes", [0, 2, 3])
def test_path_equals_separate_fits(weights, variant, n_classes):
    model = neighbors(n_classes, weights=weights)
    assert_path_matches(model, GRID, *make_problem(variant, n_classes=n_classes), atol=1e-6)


@pytest.mark.parametrize("options", [{}, {"algorithm": "brute"}, {"p": 1}, {"weights": "distance"}], ids=str)
@pytest.mark.parametrize("n_classes", [0, 3])
def test_ties_are_broken_as_separate_fits_break_them(options, n_classes):
    if SKLEARN < (1, 9) and n_classes and "p" in options:
        pytest.skip("scikit-learn 1.7 fails on text labels under the Manhattan distance")
    X, y, _, new = make_problem(n=120, p=3, n_classes=n_classes)
    grid = {"n_neighbors": [1, 3, 10, 70, 120]}
    assert_path_matches(neighbors(n_classes, **options), grid, X.round(), y, None, new.round())


def test_columns_far_from_the_origin():
    X, y, _, new = make_problem()
    assert_path_matches(KNeighborsRegressor(), GRID, X + 1e9, y, None, new + 1e9)


@pytest.mark.parametrize("weights", WEIGHTS)
@pytest.mark.parametrize("n_classes", [0, 3])
def test_left_out_equals_refits(weights, n_classes):
    X, y, _, _ = make_problem(n=25, n_classes=n_classes)
    model, ks = neighbors(n_classes, weights=weights), [4, 1, 24]
    held = fit_path(model, X, y, {"n_neighbors": ks}).held_out()
    assert (held.method, held.guards) == ("loo", {})
    method = "predict_proba" if n_classes else "predict"
    real = [refit_left_out(clone(model).set_params(n_neighbors=k), X, y, method=method) for k in ks]
    assert_allclose(held.predictions.proba if n_classes else held.predictions.values, real)


def test_a_row_is_left_out_but_its_twin_is_not():
    X, y = np.repeat([[0.0], [1], [3], [7]], 2, axis=0), np.arange(8.0)
    held = fit_path(KNeighborsRegressor(1), X, y).held_out()
    assert held.method == "loo"
    assert_allclose(held.predictions.values[0], [1, 0, 3, 2, 5, 4, 7, 6])


def test_a_few_ties_are_approximate_and_many_are_guarded():
    X, y, _, _ = make_problem()
    X[0] = X[1]
    held = fit_path(KNeighborsRegressor(), X, y, GRID).held_out()
    assert (held.method, held.guards) == ("alo", {})
    held = fit_path(KNeighborsRegressor(), (X[:, :1] > 1) * 0.1, y).held_out()
    assert held.guards[0].code == "tied-neighbors"


@given(
    seed=st.integers(0, 1000),
    k=st.integers(1, 12),
    levels=st.sampled_from([2, 4, 1000]),
    weights=st.sampled_from(WEIGHTS),
    metric=st.sampled_from(["minkowski", "manhattan", "cosine"]),
    container=st.sampled_from([np.asarray, sparse.csr_array]),
)
def test_df_and_smoother_are_the_real_self_weights(seed, k, levels, weights, metric, container):
    rng = np.random.default_rng(seed)
    X = container(rng.integers(levels, size=(30, 2)).astype(float))
    model = KNeighborsRegressor(k, weights=weights, metric=metric)
    real = clone(model).fit(X, np.eye(30)).predict(X)
    path = fit_path(model, X, rng.normal(size=30))
    assert_allclose(path.smoother(), real, atol=1e-9)
    assert path.df()[0] == pytest.approx(np.trace(real))


@pytest.mark.parametrize(("n_classes", "responses"), [(0, 1), (2, 1), (4, 3)])
def test_df_is_n_over_k_for_each_response(n_classes, responses):
    X, y, _, _ = make_problem(n_classes=n_classes)
    path = fit_path(neighbors(n_classes), X, y, GRID)
    assert_allclose(path.df(), responses * 80 / np.array(GRID["n_neighbors"]))
    assert (path.smoother() is None) == bool(n_classes)


def test_declines_more_neighbors_than_rows():
    X, y, _, _ = make_problem(n=10)
    with pytest.raises(Declined, match="more than the 10 rows"):
        fit_path(KNeighborsRegressor(11), X, y)
    with pytest.raises(Declined, match="fewer than"):
        fit_path(KNeighborsRegressor(10), X, y).held_out()
