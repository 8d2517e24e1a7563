import numpy as np
import pytest
from matplotlib.figure import Figure
from scipy.special import expit
from sklearn.metrics import hinge_loss
from sklearn.svm import SVC

from wiggleroom import LogisticClassifier
from wiggleroom.plots.surrogate import SurrogateLossDisplay


def test_the_lines_are_the_four_losses_and_their_gradients():
    m, ax = np.array([-3, -0.5, 0.5, 3]), Figure().subplots()
    display = SurrogateLossDisplay.from_losses(margins=m, ax=ax)
    wrong = expit(-m)
    expected = [
        [m < 0, np.maximum(-m, 0), wrong**2, np.log1p(np.exp(-m))],
        [0 * m, -1.0 * (m < 0), -2 * wrong**2 * (1 - wrong), -wrong],
    ]
    np.testing.assert_allclose([[line.get_ydata() for line in row] for row in display.lines_], expected)
    assert display.ax_ is ax
    axes = Figure().subplots(1, 2)
    assert display.plot(ax=axes).axes_.tolist() == axes.tolist()


def test_an_estimators_margins_give_its_own_loss():
    X, y = np.arange(6.0)[:, None], np.array(list("aababb"))
    model = LogisticClassifier().fit(X, y)
    display = SurrogateLossDisplay.from_estimator(model, X, y, losses="log_loss", ax=Figure().subplots())
    assert np.log1p(np.exp(-display.observed)).mean() == pytest.approx(model.loss_curve_[-1])
    assert list(display.losses) == ["log_loss"]


def test_the_hinge_loss_is_scikit_learns():
    X, y = np.arange(6.0)[:, None], np.array(list("aababb"))
    model = SVC(kernel="linear").fit(X, y)
    display = SurrogateLossDisplay.from_estimator(model, X, y, losses="hinge", ax=Figure().subplots())
    drawn = np.interp(display.observed, *display.lines_[0, 0].get_data())
    assert drawn.mean() == pytest.approx(hinge_loss(y, model.decision_function(X)), abs=1e-3)
    assert np.interp([-2, 0.9, 1.1], *display.lines_[1, 0].get_data()).tolist() == [-1, -1, 0]


def test_bad_requests_are_named():
    X, y = np.arange(6.0)[:, None], [0, 1, 2] * 2
    with pytest.raises(ValueError, match="Did you mean 'log_loss'"):
        SurrogateLossDisplay.from_losses(["logloss"])
    with pytest.raises(ValueError, match="two classes"):
        SurrogateLossDisplay.from_estimator(LogisticClassifier(alpha=1).fit(X, y), X, y)
