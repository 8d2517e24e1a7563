"""Least squares and ridge: exact df and leave-one-out, for every penalty from one decomposition."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse
from sklearn.base import clone
from sklearn.linear_model import LinearRegression, Ridge, RidgeClassifier
from sklearn.utils.class_weight import compute_sample_weight

from wiggleroom._core.data import Dataset
from wiggleroom._core.diagnostics import Diagnostic
from wiggleroom._core.fitting import falls_short
from wiggleroom._core.predictions import Predictions
from wiggleroom._core.types import Features, Floats, Model, Setting
from wiggleroom._families.base import (
    Declined,
    Family,
    HeldOut,
    Path,
    Prior,
    declining,
    dense_matrix,
    fit_or_decline,
    is_number,
)
from wiggleroom._families.options import names
from wiggleroom._solvers.ridge import predict_linear, solve_ridge

_ITERATIVE = ("lsqr", "sparse_cg")


class RidgePath(Path):
    """A classifier is fitted as `RidgeClassifier` does it, on targets of -1 and 1."""

    def __init__(self, model: Model, alphas: Sequence[float], data: Dataset, cutoff: float = 0.0) -> None:
        super().__init__(data)
        weight, Y = data.weight_or_ones, data.target[:, None]
        if data.n_classes:
            Y = np.where(np.arange(data.n_classes == 2, data.n_classes) == Y, 1.0, -1.0)
            if model.class_weight:
                with declining():
                    weight = weight * compute_sample_weight(model.class_weight, data.y)
        if data.n_classes == 1 or not (weight > 0).all():
            raise Declined("a class has no weight")
        self._Y = Y
        # Balanced weights are learned from the rows, so they move when one is left out.
        self._learned_weights = getattr(model, "class_weight", None) == "balanced"
        self.solution = solve_ridge(
            dense_matrix(data.X),
            Y,
            weight,
            np.array(alphas, dtype=np.float64),
            fit_intercept=bool(model.fit_intercept),
            cutoff=cutoff,
        )

    def predict(self, X: Features) -> Predictions:
        return self._wrap(predict_linear(dense_matrix(X), self.solution.coef, self.solution.intercept))

    def df(self) -> Floats:
        return self.solution.df * max(self.data.n_classes - 1, 1)

    def held_out(self) -> HeldOut:
        scores, leverage = self.solution.left_out()
        exact = not (self.solution.lost_rank or self._learned_weights)
        return HeldOut(predictions=self._wrap(scores), method="loo" if exact else "alo", leverage=leverage)

    def smoother(self) -> Floats | None:
        return None if self.data.n_classes else self.solution.smoother()

    def diagnostics(self) -> dict[int, Diagnostic]:
        if not (lost := self.solution.lost_rank):
            return {}
        diagnostic = Diagnostic(
            "rank-deficient",
            f"The columns differ so much in scale that the solver's tol dropped {lost} real "
            f"direction{'s' * (lost > 1)}. The numbers describe that smaller fit. Standardize the columns.",
        )
        return dict.fromkeys(range(len(self.solution.df)), diagnostic)

    def require_reached(self, model: Model, index: int) -> None:
        """Decline if an iterative solver stops short of this setting's optimum, as it does on raw powers."""
        data = self.data
        fit_or_decline(model, data)
        reached = (model.decision_function if data.n_classes else model.predict)(data.X)
        coef, intercept = self.solution.coef[:, index], self.solution.intercept[index]
        if falls_short(reached.reshape(data.n, -1), data.X @ coef + intercept, self._Y):
            raise Declined("its solver stops short of the optimum on these columns; standardize them")

    def _wrap(self, scores: Floats) -> Predictions:
        if not self.data.n_classes:
            return Predictions(scores[..., 0])
        return Predictions.from_scores(scores[..., 0] if self.data.n_classes == 2 else scores)


class LeastSquaresFamily(Family):
    types = (LinearRegression,)
    examined = names("fit_intercept copy_X tol n_jobs positive")
    shortcut = "loo"
    has_df = True

    def covers(self, model: Model, setting: Setting) -> bool:
        return _is_plain(model) and is_number(model.tol)

    def fit(self, model: Model, settings: Sequence[Setting], data: Dataset) -> Path:
        if not sparse.issparse(data.X):  # The model drops singular values below tol times the largest.
            return RidgePath(model, [0.0] * len(settings), data, model.tol)
        path = RidgePath(model, [0.0] * len(settings), data)
        path.require_reached(clone(model), 0)
        return path

    def prior(self, model: Model) -> Prior | None:
        return None if model.positive else "flat"


class RidgeFamily(Family):
    types = (Ridge, RidgeClassifier)
    path_parameters = ("alpha",)
    examined = names("alpha fit_intercept copy_X max_iter tol class_weight solver positive random_state")
    shortcut = "loo"
    has_df = True

    def covers(self, model: Model, setting: Setting) -> bool:
        solves = model.solver in ("auto", "cholesky", "svd") or (
            model.solver in _ITERATIVE and is_number(model.tol, high=1e-4)
        )
        return solves and model.max_iter is None and _is_plain(model) and is_number(setting["alpha"])

    def fit(self, model: Model, settings: Sequence[Setting], data: Dataset) -> Path:
        path = RidgePath(model, [setting["alpha"] for setting in settings], data)
        if path.solution.lost_rank:
            raise Declined("its columns differ too much in scale for the formula; standardize them")
        if model.solver in _ITERATIVE or (model.solver == "auto" and sparse.issparse(data.X)):
            hardest = min(range(len(settings)), key=lambda index: settings[index]["alpha"])
            path.require_reached(clone(model).set_params(**settings[hardest]), hardest)
        return path

    def prior(self, model: Model) -> Prior | None:
        return None if model.positive else "gaussian" if np.any(model.alpha) else "flat"


def _is_plain(model: Model) -> bool:
    return model.positive is False and isinstance(model.fit_intercept, bool | np.bool_)
