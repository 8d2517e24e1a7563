"""Whether a model's predictions can be taken at their word."""

from typing import Any

from numpy.typing import ArrayLike

from wiggleroom._core.options import check_choice
from wiggleroom._core.types import Features, Model
from wiggleroom._engine.candidate import Candidate
from wiggleroom._engine.models import are_classifiers
from wiggleroom._engine.setup import Setup
from wiggleroom._methods.calibration import Calibration, calibrate_by_bootstrap, calibrate_held_out
from wiggleroom._methods.error import check_method
from wiggleroom._methods.held_out import HELD_OUT_METHODS


def calibration(
    model: Model,
    X: Features,
    y: ArrayLike,
    *,
    method: str = "auto",
    sample_weight: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    cv: Any = None,
    n_resamples: int | None = None,
    n_jobs: int | None = None,
    random_state: Any = 0,
    progress: bool = False,
) -> Calibration:
    """Estimate the slope and intercept of outcomes on predictions for new rows. Ideally they are 1 and 0.

    For a classifier, they are those of a logistic regression on the log odds of the second class. With more
    classes, one line is fitted to each class against the rest. For a regressor, they are by least squares.

    Parameters
    ----------
    model : estimator
        A regressor, or a classifier with `predict_proba`. It is copied, never changed.
    X : array, sparse matrix or data frame
    y : array
    method : str
        ``"auto"``, ``"loo"``, ``"alo"``, ``"oob"``, ``"kfold"`` and ``"holdout"`` use held-out predictions,
        as in `prediction_error`. ``"optimism_bootstrap"`` corrects the line on the training rows.
    n_resamples : int, optional
        For the bootstrap, which takes 200 by default.
    sample_weight, groups, cv, n_jobs, random_state, progress
        As in `prediction_error`.

    References
    ----------
    Harrell, Lee and Mark (1996). Multivariable prognostic models.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn.linear_model import Ridge
    >>> from wiggleroom import calibration
    >>> round(calibration(Ridge(1.0), *load_diabetes(return_X_y=True)).slope.value, 1)  # Shrunk too far.
    1.4
    """
    check_choice("method", method, (*HELD_OUT_METHODS, "optimism_bootstrap"))
    check_method(method, cv)
    setup = Setup.check(
        X,
        y,
        classify=are_classifiers([model]),
        sample_weight=sample_weight,
        groups=groups,
        random_state=random_state,
        n_jobs=n_jobs,
        progress=progress,
        method=method,
        cv=cv,
        n_resamples=n_resamples,
    )
    candidate = Candidate.plan(model, setup.seed)
    if setup.data.n_classes and not candidate.offers("predict_proba"):
        raise ValueError(
            f"{candidate.name} has no predict_proba, so there are no probabilities to check. "
            "CalibratedClassifierCV gives it some."
        )
    plan = calibrate_by_bootstrap if method == "optimism_bootstrap" else calibrate_held_out
    return setup.run(plan(candidate, setup))
