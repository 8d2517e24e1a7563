"""A guarantee on a fitted classifier's error."""

import math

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
from wiggleroom.vc._learner import classifier_copy
from wiggleroom.vc._results import Certificate

# "auto" holds rows out if the VC bound would be above this even for a model with no training errors.
_USEFUL = 0.25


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
    method : {"auto", "vc", "holdout"}
        ``"vc"`` trains on every row, and needs a proven growth bound for the whole pipeline. ``"holdout"``
        works for any model and is usually tighter, but trains on fewer rows. ``"auto"`` chooses before it
        fits: ``"vc"`` if that would prove an error of at most 0.25 for a perfect fit.
    test_size : float
        The share of the rows that ``"holdout"`` sets aside.
    random_state : int, generator or None
        Seeds the split, and a model that has no seed.

    Returns
    -------
    Certificate
    """
    check_choice("method", method, ("auto", "vc", "holdout"))
    delta, test_size = check_share("delta", delta), check_share("test_size", test_size)
    seed = draw_seed(random_state)
    fitted = classifier_copy(model, seed, "A certificate")
    data = check_data(X, y, classify=True)
    log_growth = None if method == "holdout" else _growth_bound(fitted, data)
    if method == "vc" and log_growth is None:
        raise ValueError(
            f"method='vc' needs a proven growth bound, and this {type(model).__name__} has none here. "
            "Use method='holdout', or a linear model or a tree of limited size, with only scaling before it."
        )
    if (
        method == "auto"
        and log_growth
        and inequalities.hypergeometric(0, data.n, log_growth, delta) > _USEFUL
    ):
        log_growth = None
    training, scored = (data, data) if log_growth else _split(data, test_size, seed)
    diagnostics = fit_in_place(fitted, training)
    n_errors = int(np.count_nonzero(np.ravel(fitted.predict(scored.X)) != scored.y))
    if log_growth:
        value = inequalities.hypergeometric(n_errors, data.n, log_growth, delta)
    else:
        value = inequalities.clopper_pearson(n_errors, scored.n, delta)
    baseline = 1 - int(np.bincount(data.target).max()) / data.n
    if value >= baseline:
        message = (
            f"The guarantee is no better than guessing the majority class, which errs on {baseline:.3g}."
        )
        diagnostics += (Diagnostic("vacuous", message),)
    return Certificate(
        value=value,
        method="vc" if log_growth else "holdout",
        model=fitted,
        observed_error=n_errors / scored.n,
        n_rows=scored.n,
        baseline=baseline,
        vacuous=value >= baseline,
        delta=delta,
        diagnostics=diagnostics,
    )


def _growth_bound(model: Model, data: Dataset) -> LogGrowth | None:
    capacity = capacity_on(model, data)
    return None if capacity is None or capacity.recoded else capacity.log_growth


def _split(data: Dataset, test_size: float, seed: int) -> tuple[Dataset, Dataset]:
    """Not stratified: that would use the labels, and the rows held out would no longer be independent."""
    order = np.random.default_rng(seed).permutation(data.n)
    n_held = min(math.ceil(test_size * data.n), data.n - 1)
    return data.take(np.sort(order[n_held:])), data.take(np.sort(order[:n_held]))
