"""Whether more rows would help."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from wiggleroom._core.loss_options import LossLike, resolve_loss
from wiggleroom._core.types import Features, Model
from wiggleroom._engine.candidate import Candidate
from wiggleroom._engine.models import are_classifiers
from wiggleroom._engine.setup import Setup
from wiggleroom._methods.forecast import LearningCurve
from wiggleroom._methods.learning_curve import trace_curve


def learning_curve(
    model: Model,
    X: Features,
    y: ArrayLike,
    *,
    sizes: ArrayLike | None = None,
    loss: LossLike = None,
    sample_weight: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    cv: Any = None,
    n_resamples: int | None = None,
    n_jobs: int | None = None,
    random_state: Any = 0,
    progress: bool = False,
) -> LearningCurve:
    """Estimate the error with fewer rows, and from that forecast the error with more.

    Every size is scored on the same rows, so the curve's shape is steadier than its level. At all rows, the
    error is `prediction_error`'s.

    Parameters
    ----------
    model : estimator
        Any regressor or classifier. It is copied, never changed.
    X : array, sparse matrix or data frame
    y : array
    sizes : array, optional
        Numbers of training rows, or shares of all rows up to 1.0. By default, all rows and four halvings.
    cv : int, splitter or (train, test) pairs, optional
        Each fold keeps that many of its training rows; in time order, the latest. Where the folds have far
        fewer than a size asks for, ``n_rows`` says how many they had.
    n_resamples : int, optional
        Without `cv`, how many pairs of samples to fit at each size. By default 5, and fewer on large tables.
    loss, sample_weight, groups, n_jobs, random_state, progress
        As in `prediction_error`. Samples are made of whole groups, but for the last.

    References
    ----------
    Cortes, Jackel, Solla, Vapnik and Denker (1993). Learning curves: asymptotic values and rate of
    convergence.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn.linear_model import LinearRegression
    >>> from wiggleroom import learning_curve
    >>> curve = learning_curve(LinearRegression(), *load_diabetes(return_X_y=True))
    >>> curve.table["n_rows"].tolist()
    [27, 55, 110, 221, 442]
    >>> round(curve.forecast(442).value, -2), round(curve.forecast(884).value, -2)
    (3000.0, 2900.0)
    """
    setup = Setup.check(
        X,
        y,
        classify=are_classifiers([model]),
        sample_weight=sample_weight,
        groups=groups,
        random_state=random_state,
        n_jobs=n_jobs,
        progress=progress,
        cv=cv,
        n_resamples=n_resamples,
    )
    candidate = Candidate.plan(model, setup.seed)
    chosen = resolve_loss(loss, setup.data, has_proba=candidate.offers("predict_proba"))
    counts = None if sizes is None else _check_sizes(sizes, setup.data.n)
    return setup.run(trace_curve(candidate, setup, chosen, counts, n_draws=n_resamples))


def _check_sizes(sizes: ArrayLike, n: int) -> list[int]:
    """Distinct numbers of rows, ascending."""
    given = np.asarray(sizes)
    if given.ndim != 1 or not given.size or given.dtype.kind not in "iuf":
        raise ValueError(f"sizes must be a list of numbers of rows, or of shares of them; got {sizes!r}.")
    counts = np.round(given * n) if given.dtype.kind == "f" and given.max() <= 1 else given
    if not np.all((counts >= 2) & (counts <= n) & (counts == np.round(counts))):
        raise ValueError(
            f"sizes must come to whole numbers from 2 to the {n} rows that there are; got {given.tolist()}. "
            "For more rows, use the result's forecast."
        )
    return np.unique(counts).astype(int).tolist()
