from itertools import product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.linear_model import LinearRegression, RidgeClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.tree import DecisionTreeClassifier
from support import codes

from wiggleroom import vc
from wiggleroom.vc._maximum import exact_maximum

CLASSES = [
    vc.Thresholds(),
    vc.Intervals(),
    vc.Intervals(2),
    vc.Stumps(2),
    vc.Boxes(1),
    vc.Boxes(2),
    vc.Boxes(3),
    vc.Balls(1),
    vc.Balls(2),
    vc.Balls(2, centered=True),
    vc.HalfSpaces(1),
    vc.HalfSpaces(2),
    vc.HalfSpaces(2, intercept=False),
    vc.Polynomials(1, 0),
    vc.Polynomials(1, 2),
    vc.Sine(),
    vc.Formula("a*x1 + b*x2**2 - 1"),
]


def realized(hypotheses, points):
    labelings = product((0, 1), repeat=len(points))
    return np.array([labels for labels in labelings if vc.realize(hypotheses, points, labels).realizable])


@pytest.mark.parametrize("hypotheses", CLASSES, ids=str)
@settings(max_examples=3)
@given(seed=st.integers(0, 10**6))
def test_the_maximum_is_that_over_all_labelings(hypotheses, seed):
    rng = np.random.default_rng(seed)
    reach = 4 if hypotheses.d == 1 else 1  # A small grid has many ties, and many points in line.
    points = rng.permutation(list(product(range(-reach, reach + 1), repeat=hypotheses.d)))[:5]
    labelings, maximum = realized(hypotheses, points), exact_maximum(hypotheses, hypotheses._read(points))
    for gains in rng.integers(-3, 4, (40, 5)):
        assert maximum(gains) == (labelings @ gains).max()


@pytest.mark.parametrize(
    ("hypotheses", "points"),
    [
        (vc.Intervals(), [0, 1, 1, 2, 2, 2]),
        (vc.Formula("a*x1 >= 1"), [-1, 0, 1, 2]),
        (vc.Formula("a < x1 < b"), [0, 1, 2]),
        (vc.SetSystem([[1, 0, 0], [0, 1, 1], [1, 1, 0]]), [0, 1, 2, 2]),
    ],
    ids=str,
)
def test_the_estimate_is_the_mean_over_all_signs(hypotheses, points):
    signs = np.array(list(product((-1, 1), repeat=len(points))))
    truth = (signs @ (2 * realized(hypotheses, points) - 1).T).max(axis=1).mean() / len(points)
    found = vc.rademacher(hypotheses, points, n_resamples=1500)
    assert found.value == pytest.approx(truth, abs=3 * found.standard_error)
    assert found.standard_error < 0.02
    assert (found.method, found.diagnostics) == ("exact_maximum", ())


def test_it_is_one_on_shattered_points_and_sees_rows_that_lie_in_a_line():
    rng = np.random.default_rng(0)
    assert vc.rademacher(vc.HalfSpaces(20), rng.normal(size=(21, 20)), n_resamples=5).value == 1
    assert vc.rademacher(vc.Sine(), 0.5 ** np.arange(40), n_resamples=5).value == 1
    x = np.arange(40)
    in_line = vc.rademacher(vc.HalfSpaces(2), np.c_[x, 2 * x]).value
    assert in_line == vc.rademacher(vc.Stumps(1), x).value
    assert in_line < vc.rademacher(vc.HalfSpaces(2), rng.normal(size=(40, 2))).value - 0.05


@pytest.mark.parametrize(
    "learner", [RidgeClassifier(), vc.Learner(RidgeClassifier(), 2), vc.Formula("a*x1 + b*x2 + c")], ids=str
)
def test_a_learner_gives_a_lower_estimate_and_says_so(learner):
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 2)))
    found, best = (vc.rademacher(subject, X, n_resamples=10) for subject in (learner, vc.HalfSpaces(2)))
    assert 0.05 < found.value < best.value
    assert (found.method, codes(found.diagnostics)) == ("fitted", {"lower-estimate"})


def test_a_fitted_class_keeps_the_sign_of_its_offset(monkeypatch):
    x = np.arange(30) / 30
    monkeypatch.setattr("wiggleroom.vc._maximum._MAX_PROGRAMS", 0)
    for seed in range(12):
        found, best = (
            vc.rademacher(subject, x, n_resamples=2, random_state=seed)
            for subject in (vc.Formula("x1 - t"), vc.Thresholds())
        )
        assert found.method == "fitted"
        assert found.value <= best.value


def test_a_classifier_that_memorizes_scores_one():
    assert vc.rademacher(KNeighborsClassifier(1), np.arange(30)[:, None], n_resamples=3).value == 1


@pytest.mark.slow
@pytest.mark.parametrize("subject", [vc.Boxes(2), DecisionTreeClassifier(max_depth=2)], ids=str)
def test_workers_change_nothing(subject):
    X = np.random.default_rng(0).normal(size=(40, 2))
    assert len({vc.rademacher(subject, X, n_resamples=20, n_jobs=n).value for n in (1, 2)}) == 1


@pytest.mark.parametrize(
    ("subject", "X", "message"),
    [
        (vc.Formula("a < x1 < b"), range(13), "Too many rows"),
        (vc.Boxes(4), np.random.default_rng(0).normal(size=(100, 4)), "Too many rows"),
        (vc.Intervals(), [], "number of rows"),
        (vc.Intervals(), [1, np.nan], "finite"),
        (vc.HalfSpaces(2), np.eye(3), "2 coordinates"),
        (LinearRegression(), np.eye(3), "needs a classifier"),
        (vc.Learner(RidgeClassifier(), 3, n_classes=3), np.eye(3), "two classes"),
    ],
)
def test_refusals(subject, X, message):
    with pytest.raises(ValueError, match=message):
        vc.rademacher(subject, X)
