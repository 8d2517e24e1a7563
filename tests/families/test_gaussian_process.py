"""Gaussian processes with a fixed kernel, against real refits."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from separate_fits import assert_path_matches, make_problem
from sklearn.base import clone
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, DotProduct, Matern, WhiteKernel
from sklearn.model_selection import LeaveOneOut, cross_val_predict

import wiggleroom as wr

MODELS = [
    GaussianProcessRegressor(alpha=0.1, optimizer=None),
    GaussianProcessRegressor(RBF(3.0, "fixed") + WhiteKernel(0.2, "fixed"), normalize_y=True),
    GaussianProcessRegressor(
        DotProduct() * (Matern([2.0, 3, 4]) + WhiteKernel(0.1)) ** 2,
        alpha=0.3,
        optimizer=None,
        normalize_y=True,
    ),
]
X, y, _, NEW = make_problem(n=25, p=3)


@pytest.mark.parametrize("model", MODELS)
def test_each_noise_level_is_its_own_fit(model):
    assert_path_matches(model, {"alpha": [1.0, 0.01]}, X, y, None, NEW)


@pytest.mark.parametrize("model", MODELS)
def test_leave_one_out_equals_refits(model):
    found = wr.prediction_error(model, X, y)
    assert (found.method, found.exact, found.n_fits) == ("loo", True, 1)
    assert_allclose(found.pointwise, (cross_val_predict(model, X, y, cv=LeaveOneOut()) - y) ** 2)


@pytest.mark.parametrize("model", MODELS)
def test_df_is_the_trace_of_the_smoother_that_real_fits_give(model):
    smoother = clone(model).fit(X, np.eye(len(y))).predict(X)
    found = wr.degrees_of_freedom(model, X, y)
    assert found.exact
    assert found.value == pytest.approx(np.trace(smoother))
    assert_allclose(wr.smoother_matrix(model, X, y), smoother, atol=1e-10)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(
    "model",
    [
        GaussianProcessRegressor(RBF() + WhiteKernel(0.2, "fixed")),
        GaussianProcessRegressor(RBF(300.0, "fixed"), alpha=1e-12),
    ],
    ids=["a tuned kernel", "noise lost in rounding"],
)
def test_others_get_refits(model):
    assert wr.prediction_error(model, X[:12, :1], y[:12]).method == "kfold"
