"""Which input columns a model's predictions depend on."""

from typing import Any

import pandas as pd
from numpy.typing import ArrayLike

from wiggleroom._core.loss_options import LossLike, resolve_loss
from wiggleroom._core.types import Features, Model
from wiggleroom._engine.candidate import Candidate
from wiggleroom._engine.models import are_classifiers
from wiggleroom._engine.setup import Setup
from wiggleroom._methods.importance import measure_importance


def column_importance(
    model: Model,
    X: Features,
    y: ArrayLike,
    *,
    loss: LossLike = None,
    sample_weight: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    cv: Any = None,
    n_resamples: int | None = None,
    n_jobs: int | None = None,
    random_state: Any = 0,
    progress: bool = False,
) -> pd.DataFrame:
    """Estimate how much the error rises when each input column is shuffled among held-out rows.

    It says what the model relies on, not what causes y, nor what a refit without the column would lose:
    columns that carry the same information can stand in for each other.

    Parameters
    ----------
    model : estimator
        Any regressor or classifier. It is copied, never changed. A column is shuffled before any step of a
        pipeline, so a category or a text counts as one.
    X : array, sparse matrix or data frame
    y : array
    cv : int, splitter or (train, test) pairs, optional
        By default, 5 shuffled folds. Values move only among the held-out rows of one fold.
    n_resamples : int, optional
        Shuffles of each column in each fold. By default 5, and fewer on large tables.
    loss, sample_weight, groups, n_jobs, random_state, progress
        As in `prediction_error`.

    Returns
    -------
    DataFrame
        By column name or position, largest first: the ``increase`` in mean loss, and ``increase_se``. Both
        are NaN for a column that never varies within a fold. Diagnostics are in ``attrs["diagnostics"]``.

    References
    ----------
    Breiman (2001). Random forests.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn.linear_model import Ridge
    >>> from wiggleroom import column_importance
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> sorted(column_importance(Ridge(0.1), X, y).index[:3])
    ['bmi', 'bp', 's5']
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
    return setup.run(measure_importance(candidate, setup, chosen))
