import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from scipy import sparse
from sklearn.utils.estimator_checks import parametrize_with_checks
from support import classification_data

from wiggleroom import PerceptronClassifier
from wiggleroom._solvers.linear_losses import Perceptron


@pytest.mark.slow
@parametrize_with_checks([PerceptronClassifier(), PerceptronClassifier(average=True)])
def test_scikit_learn_contract(estimator, check):
    check(estimator)


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("average", [False, True])
@pytest.mark.parametrize("fit_intercept", [False, True])
@pytest.mark.parametrize("n_classes", [2, 4])
def test_each_update_is_a_step_against_the_gradient_of_the_perceptron_loss(
    n_classes, fit_intercept, average, container
):
    X, y = classification_data(80, 6, n_classes)
    X[np.abs(X) < 0.5] = 0
    weights, history, mistakes = np.zeros((1 if n_classes == 2 else n_classes, 7)), [], 0
    for row in np.tile(np.arange(80), 3):
        x = np.append(X[row], fit_intercept)
        gradient = Perceptron()((weights @ x)[:, None], y[[row]])[1]
        weights = weights - 0.5 * gradient * x * (2 if n_classes == 2 else 1)  # Labels of ±1 differ by 2.
        mistakes += gradient.any()
        history.append(weights)
    model = PerceptronClassifier(0.5, 3, average, False, fit_intercept).fit(container(X), y)
    expected = np.mean(history, axis=0) if average else weights
    np.testing.assert_allclose(np.c_[model.coef_, model.intercept_], expected, atol=1e-10)
    assert (model.n_updates_, model.n_iter_, model.converged_) == (mistakes, 3, False)


@given(st.integers(0, 10**6), st.integers(2, 5), st.integers(2, 6))
def test_updates_on_separable_data_respect_the_margin_bound(seed, n_classes, p):
    rng = np.random.default_rng(seed)
    X, truth = rng.normal(size=(150, p)), rng.normal(size=(n_classes, p))
    truth -= truth.mean(axis=0)
    ranked = np.sort(X @ truth.T / np.linalg.norm(truth), axis=1)
    margins = ranked[:, -1] - ranked[:, -2]
    kept = margins > np.median(margins)
    X, y = X[kept], (X[kept] @ truth.T).argmax(axis=1)
    assume(len(set(y)) > 1)
    model = PerceptronClassifier(fit_intercept=False, max_iter=10**5).fit(X, y)
    assert model.converged_
    assert model.score(X, y) == 1
    assert model.mistakes_[-1] == 0
    # An update has length sqrt(2)|x|. With two classes this is the familiar (R / margin)².
    assert model.n_updates_ <= 2 * (X**2).sum(axis=1).max() / margins[kept].min() ** 2
    assert model.n_updates_ <= (model.radius_ / model.margin_) ** 2


@given(st.integers(0, 10**6), st.integers(2, 4), st.booleans(), st.sampled_from([np.array, sparse.csr_array]))
def test_margin_and_radius_are_distances_and_bound_the_updates(seed, n_classes, average, container):
    rng = np.random.default_rng(seed)
    y = np.arange(24) % n_classes
    X = 3 * rng.normal(size=(n_classes, 3))[y] + rng.normal(size=(24, 3))
    model = PerceptronClassifier(0.3, 30, average).fit(container(X), y)
    rows, weights = np.c_[X, np.ones(24)], np.c_[model.coef_, model.intercept_]
    if n_classes == 2:
        weights = np.r_[-weights, weights]
    leads = [
        x @ (weights[own] - other)
        for x, own in zip(rows, y, strict=True)
        for other in np.delete(weights, own, 0)
    ]
    assert model.margin_ == pytest.approx(min(leads) / np.sqrt(2 * np.sum(weights**2)))
    assert model.radius_ == pytest.approx(np.linalg.norm(rows, axis=1).max())
    assert (model.margin_ > 0) == (model.score(X, y) == 1)
    assert model.margin_ <= 0 or model.n_updates_ <= (model.radius_ / model.margin_) ** 2


def test_the_bound_is_met_on_orthogonal_rows_and_withheld_for_a_continued_fit():
    X, y = np.r_[np.eye(4), -np.eye(4)], [1] * 4 + [0] * 4
    model = PerceptronClassifier(fit_intercept=False, shuffle=False).fit(X, y)
    assert (model.n_updates_, model.radius_, model.margin_) == (4, 1, 0.5)
    model.partial_fit(X[:2], y[:2])
    assert (model.margin_, model.radius_) == (None, None)


@pytest.mark.parametrize("shuffle", [False, True])
def test_partial_fit_continues_where_it_stopped(shuffle):
    X, y = classification_data(80, 6, 3)
    labels = np.array(["c", "a", "b"])[y]
    whole = PerceptronClassifier(max_iter=2, average=True, shuffle=shuffle).fit(X, labels)
    model = PerceptronClassifier(average=True, shuffle=shuffle)
    for rows in np.array_split(np.tile(np.arange(80), 2), 2 if shuffle else 160):
        model.partial_fit(X[rows], labels[rows], classes=["a", "b", "c"])
    np.testing.assert_allclose(model.coef_, whole.coef_)
    assert model.n_updates_ == whole.n_updates_


def test_partial_fit_names_what_is_wrong_with_the_classes():
    X, y = classification_data(80, 6, 3)
    with pytest.raises(ValueError, match="first call"):
        PerceptronClassifier().partial_fit(X, y)
    with pytest.raises(ValueError, match="y holds 2"):
        PerceptronClassifier().partial_fit(X, y, classes=[0, 1])
    with pytest.raises(ValueError, match="differs from the earlier"):
        PerceptronClassifier().fit(X, y).partial_fit(X, y, classes=[0, 1, 2, 3])


@pytest.mark.parametrize(
    "option", [{"learning_rate": 0}, {"learning_rate": np.nan}, {"max_iter": 0}, {"average": "no"}]
)
def test_bad_options_are_named(option):
    with pytest.raises((TypeError, ValueError), match=next(iter(option))):
        PerceptronClassifier(**option).fit(*classification_data(80, 6, 2))
