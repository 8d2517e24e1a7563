"""A guarantee on a fitted classifier's error."""

import math
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from wiggleroom._core.data import Dataset, check_data
from wiggleroom._core.diagnostics import Diagnostic
from wiggleroom._core.fitting import draw_seed, fit_in_place
from wiggleroom._core.options import check_choice, check_share
from wiggleroom._core.types import Features, Model
from wiggleroom._families.capacity.growth import LogGrowth
from wiggleroom._families.capacity.lookup import capacity_on
from wiggleroom.vc import _inequalities as inequalities
from wiggleroom.vc._compression import compress
from wiggleroom.vc._learner import classifier_copy
from wiggleroom.vc._results import Certificate

# "auto" compares the bounds at this share of errors. To look at the real one first would void them.
_TYPICAL_ERROR = 0.1


def certify(
    model: Model,
    X: Features,
    y: ArrayLike,
    *,
    delta: float = 0.05,
    method: str = "auto",
    test_size: float = 0.2,
    random_state: int | None = 0,
) -> Certificate:
    """Fit a copy of a classifier, and bound its share of errors on new rows.

    The rows must be independent draws from the distribution of the new ones, and the model must not have
    been chosen or tuned on them.

    Parameters
    ----------
    model : classifier or pipeline
    X : array-like, sparse matrix or data frame
    y : array-like
    delta : float
        The chance that the guarantee fails.
    method : {"auto", "vc", "holdout", "compression"}
        ``"vc"`` trains on every row, and needs a proven growth bound for the whole pipeline. ``"holdout"``
        works for any model and is usually tighter, but trains on fewer rows. ``"compression"`` is for
        support vector machines and perceptrons: it trains on a few rows that suffice to label the others.
        ``"auto"`` chooses before it fits, between ``"vc"`` and ``"holdout"``: the one whose bound would be
        lower for an observed error of 0.1.
    test_size : float
        The share of the rows that ``"holdout"`` sets aside.
    random_state : int, generator or None
        Seeds the split, and a model that has no seed.

    Returns
    -------
    Certificate

    References
    ----------
    Langford (2005), Tutorial on practical prediction theory for classification.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> from sklearn.svm import SVC
    >>> from wiggleroom import vc
    >>> X, y = load_digits(n_class=2, return_X_y=True)
    >>> vc.certify(SVC(kernel="linear"), X, y, method="compression").value < 0.15
    True
    """
    check_choice("method", method, ("auto", "vc", "holdout", "compression"))
    delta, test_size = check_share("delta", delta), check_share("test_size", test_size)
    seed = draw_seed(random_state)
    fitted = classifier_copy(model, seed, "A certificate")
    data = check_data(X, y, classify=True)
    log_growth = _growth_bound(fitted, data) if method in ("auto", "vc") else None
    if method == "auto":
        method = _expected_tightest(data.n, log_growth, test_size, delta)
    if method == "compression":
        found = compress(fitted, data, delta)
        fitted, diagnostics, value = found.model, found.diagnostics, found.bound
        n_errors, n_scored = len(found.mistakes), data.n - len(found.rows)
    elif method == "holdout":
        training, held_out = _split(data, test_size, seed)
        diagnostics = fit_in_place(fitted, training)
        n_errors, n_scored = _count_errors(fitted, held_out), held_out.n
        value = inequalities.clopper_pearson(n_errors, n_scored, delta)
    elif log_growth is not None:
        diagnostics = fit_in_place(fitted, data)
        n_errors, n_scored = _count_errors(fitted, data), data.n
        value = inequalities.hypergeometric(n_errors, n_scored, log_growth, delta)
    else:
        raise ValueError(
            f"method='vc' needs a proven growth bound, and this {type(model).__name__} has none here. "
            "Use method='holdout', or a linear model or a tree of limited size, with only scaling before it."
        )
    baseline = 1 - int(np.bincount(data.target).max()) / data.n
    if value >= baseline:
        message = (
            f"The guarantee is no better than guessing the majority class, which errs on {baseline:.3g}."
        )
        diagnostics += (Diagnostic("vacuous", message),)
    return Certificate(
        value=value,
        method=method,
        model=fitted,
        observed_error=n_errors / n_scored,
        n_rows=n_scored,
        baseline=baseline,
        vacuous=value >= baseline,
        delta=delta,
        diagnostics=diagnostics,
    )


def _expected_tightest(
    n: int, log_growth: LogGrowth | None, test_size: float, delta: float
) -> Literal["vc", "holdout"]:
    """Compression is no candidate: only a fit can tell how many rows it needs."""
    if log_growth is None:
        return "holdout"
    n_held = _count_held_out(n, test_size)
    holdout = inequalities.clopper_pearson(round(_TYPICAL_ERROR * n_held), n_held, delta)
    vc = inequalities.hypergeometric(round(_TYPICAL_ERROR * n), n, log_growth, delta)
    return "vc" if vc < holdout else "holdout"


def _count_errors(model: Model, data: Dataset) -> int:
    return int(np.count_nonzero(np.ravel(model.predict(data.X)) != data.y))


def _count_held_out(n: int, test_size: float) -> int:
    return min(math.ceil(test_size * n), n - 1)


def _growth_bound(model: Model, data: Dataset) -> LogGrowth | None:
    capacity = capacity_on(model, data)
    return None if capacity is None or capacity.recoded else capacity.log_growth


def _split(data: Dataset, test_size: float, seed: int) -> tuple[Dataset, Dataset]:
    """Not stratified: that would use the labels, and the rows held out would no longer be independent."""
    order = np.random.default_rng(seed).permutation(data.n)
    n_held = _count_held_out(data.n, test_size)
    return data.take(np.sort(order[n_held:])), data.take(np.sort(order[:n_held]))
