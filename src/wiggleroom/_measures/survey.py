"""All that one fit of a branch's path on every row can tell."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from wiggleroom._core.data import Dataset, take_rows
from wiggleroom._core.design import count_columns
from wiggleroom._core.diagnostics import Diagnostic
from wiggleroom._core.losses import Loss, Truth
from wiggleroom._core.predictions import Predictions
from wiggleroom._core.types import Features, Floats, Ints, Mask, Model
from wiggleroom._families.base import Declined, Shortcut, declining, dense_matrix
from wiggleroom._families.steps import Learns
from wiggleroom._measures.branches import Branch
from wiggleroom._measures.fits import PathFit, require_outputs

# Rows of higher leverage than this are refitted.
LEVERAGE_BEHIND_LEARNED_STEPS = 0.5
LEVERAGE_IN_APPROXIMATIONS = 0.9
LEVERAGE_NEAR_ONE = 1 - 1e-5
OUTLYING_SHARE = 0.75  # Without a row that holds this much of a column's variance, its scale would halve.
MAX_OUTLIERS = 3

AUDIT_ROWS = 1000

LEARNED_FEATURES = Diagnostic(
    "learned-features",
    "An earlier step learns its features from the rows, so it suits them better than new ones, which a "
    "one-fit estimate cannot see.",
)


@dataclass(kw_only=True, eq=False)
class LeftOut:
    """Losses of left-out rows, by a shortcut. Dictionaries are by index in the branch.

    Attributes
    ----------
    losses
        Settings x rows, for each loss.
    suspects
        The rows whose leverage is too high for the formula, highest first.
    n_broken
        How many of those have a leverage of 1, where the formula means nothing.
    outliers
        Rows that set the scale of a column. A strong penalty hides that from their leverage.
    """

    method: Shortcut
    losses: list[Floats]
    guards: dict[int, Diagnostic]
    suspects: dict[int, Ints]
    n_broken: dict[int, int]
    outliers: Ints
    unscored: Mask | None


@dataclass(kw_only=True, eq=False)
class Survey:
    """Whatever is None could not be had, and `reason` says why.

    Attributes
    ----------
    audit
        The path's predictions on `audit_rows`, to hold the model's own fit against.
    estimators
        Fitted models that came free, by index in the branch.
    """

    df: Floats | None = None
    df_is_rough: bool = False
    left_out: LeftOut | None = None
    reason: str = ""
    n_columns: int = 0
    doubts: dict[int, tuple[Diagnostic, ...]] = field(default_factory=dict)
    audit: Predictions | None = None
    estimators: dict[int, Model] = field(default_factory=dict)


def audit_rows(n: int) -> Ints:
    return np.arange(0, n, -(-n // AUDIT_ROWS))


def survey_branch(data: Dataset, task: tuple[Branch, Sequence[Loss]]) -> Survey:
    """With losses, it also tries the family's shortcut for left-out rows."""
    branch, losses = task
    survey = Survey()
    try:
        fit = PathFit(branch, data)
        survey.n_columns, found = count_columns(fit.head.data.X), fit.path.diagnostics()
        for index in range(len(branch.settings)):
            survey.doubts[index] = (*fit.solver_diagnostics, *([found[index]] if index in found else []))
        if branch.sees_through:
            with suppress(Declined):
                survey.df, survey.df_is_rough = fit.path.df(), fit.path.df_is_rough()
        if branch.family.own_solver:
            with suppress(Declined):
                survey.audit = fit.predict(take_rows(data.X, audit_rows(data.n)))
        if losses:
            survey.left_out = _leave_out(fit, branch, data, losses)
    except Declined as error:
        survey.reason = str(error)
        return survey
    best = 0
    if survey.left_out is not None:
        best = int(np.nan_to_num(survey.left_out.losses[0] @ data.weight_or_ones, nan=np.inf).argmin())
    # Folds may pick another setting. A solver's fits are only coefficients, so all of those are kept.
    for index in range(len(branch.settings)) if branch.family.own_solver else [best]:
        if (estimator := fit.estimator(index)) is not None:
            survey.estimators[index] = estimator
    return survey


def _leave_out(fit: PathFit, branch: Branch, data: Dataset, losses: Sequence[Loss]) -> LeftOut:
    held, learns = fit.head.review(fit.path.held_out()), branch.anatomy.learns
    with declining(), np.errstate(all="ignore"):  # Rows of leverage 1 hold any value until they are refitted.
        require_outputs(held.predictions, [loss.needs for loss in losses], branch.name)
        predictions = fit.head.restore(held.predictions)
        values = [loss.function(predictions, Truth.of(data)) for loss in losses]
    method: Shortcut = "alo" if held.method == "loo" and learns else held.method
    guards = dict(held.guards)
    if learns == Learns.STRUCTURE:
        guards = dict.fromkeys(range(len(branch.settings)), LEARNED_FEATURES) | guards
    limit = LEVERAGE_NEAR_ONE if method == "loo" else LEVERAGE_IN_APPROXIMATIONS
    limit = LEVERAGE_BEHIND_LEARNED_STEPS if learns else limit
    suspects, n_broken = {}, {}
    for index, leverage in enumerate(() if held.leverage is None else held.leverage):
        if (rows := np.flatnonzero(~(leverage <= limit))).size:
            suspects[index] = rows[np.argsort(-np.nan_to_num(leverage[rows], nan=1), kind="stable")]
            n_broken[index] = int(np.sum(~(leverage[rows] <= LEVERAGE_NEAR_ONE)))
    rescaled = learns == Learns.SUMMARIES and held.leverage is not None
    return LeftOut(
        method=method,
        losses=values,
        guards=guards,
        suspects=suspects,
        n_broken=n_broken,
        outliers=_outliers(fit.head.data.X) if rescaled else np.empty(0, dtype=np.intp),
        unscored=held.unscored,
    )


def _outliers(X: Features) -> Ints:
    """The rows that hold most of a column's spread. One that holds all of it is a category seen once."""
    try:
        X = dense_matrix(X)
    except Declined:
        return np.empty(0, dtype=np.intp)
    n, mean = len(X), X.mean(axis=0)
    farthest = np.maximum(X.max(axis=0) - mean, mean - X.min(axis=0))
    with np.errstate(all="ignore"):
        shares = farthest**2 * n / (n - 1) / (np.einsum("rc,rc->c", X, X) - n * mean**2)
    # A scaler leaves its outlier nearly a unit out, or more. A spline's outermost column stays well below.
    columns = np.flatnonzero((shares > OUTLYING_SHARE) & (shares < 1 - 1e-9) & (farthest > 0.8))
    columns = columns[np.argsort(-shares[columns], kind="stable")]
    return pd.unique(np.abs(X[:, columns] - mean[columns]).argmax(axis=0))[:MAX_OUTLIERS]
