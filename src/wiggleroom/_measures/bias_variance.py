"""Bias, variance and noise, where the truth is known."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from wiggleroom._core.data import check_features, count_rows
from wiggleroom._core.options import check_count
from wiggleroom._core.results import Estimate
from wiggleroom._core.types import Features, Model
from wiggleroom._engine.candidate import Candidate
from wiggleroom._engine.models import are_classifiers
from wiggleroom._engine.setup import Setup
from wiggleroom._measures.smoother import smoother_by_formula, smoother_by_refits
from wiggleroom._methods.bias_variance import BiasVariance, split_by_simulation, split_by_smoother

MAX_EXACT_ROWS = 5000  # The smoother matrix then takes 200 MB.


def bias_variance(
    model: Model,
    X: Features,
    *,
    mean: ArrayLike,
    noise_variance: float | Estimate,
    n_resamples: int = 200,
    n_jobs: int | None = None,
    random_state: Any = 0,
) -> BiasVariance:
    """Split a regressor's squared error at the rows of X into squared bias, variance and noise.

    The model is fitted to a known mean plus Gaussian noise, many times over. For a linear smoother the answer
    is exact: up to 5,000 rows by formula, and without one if there are no more rows than `n_resamples`.

    Parameters
    ----------
    model : regressor
        It is copied, never changed. Its own seed stays fixed, so only the noise in y makes its fit vary.
    X : array, sparse matrix or data frame
    mean : array
        The true mean of y in each row.
    noise_variance : float
    n_resamples : int
        How many responses to draw.
    n_jobs, random_state
        As in `prediction_error`.

    References
    ----------
    Geman, Bienenstock and Doursat (1992). Neural networks and the bias/variance dilemma.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn.neighbors import KNeighborsRegressor
    >>> from wiggleroom import bias_variance
    >>> X = np.random.default_rng(0).random((50, 1))
    >>> parts = bias_variance(KNeighborsRegressor(5), X, mean=np.sin(6 * X[:, 0]), noise_variance=1)
    >>> round(parts.variance, 6), parts.exact
    (0.2, True)
    """
    if are_classifiers([model]):
        raise ValueError("bias_variance splits a squared error, so it is for regressors.")
    n, center = count_rows(check_features(X)), np.asarray(mean)
    if center.shape not in ((n,), (n, 1)) or center.dtype.kind not in "biuf" or not np.isfinite(center).all():
        raise ValueError(
            f"mean must hold a finite number for each of the {n} rows; got shape {center.shape}."
        )
    setup = Setup.check(
        X,
        center,
        classify=False,
        sample_weight=None,
        groups=None,
        random_state=random_state,
        n_jobs=n_jobs,
        progress=False,
        n_resamples=check_count("n_resamples", n_resamples, 2),
        noise_variance=noise_variance,
    )
    if setup.noise_variance is None:
        raise ValueError("noise_variance must be a positive number; got None.")
    candidate = Candidate.plan(model, setup.seed)
    [branch] = candidate.branches
    matrix = smoother_by_formula(branch, setup.data) if n <= MAX_EXACT_ROWS else None
    if matrix is None and n <= min(n_resamples, MAX_EXACT_ROWS):
        matrix = smoother_by_refits(branch, setup)
    if matrix is not None:
        return split_by_smoother(matrix, setup.data.y, setup.noise_variance)
    return setup.run(split_by_simulation(candidate, setup, setup.noise_variance, n_resamples))
