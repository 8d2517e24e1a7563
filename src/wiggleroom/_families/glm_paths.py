"""Penalty paths of logistic, softmax and Poisson models, with the guards on their shortcuts."""

from abc import abstractmethod
from collections.abc import Sequence

import numpy as np
from scipy import sparse
from scipy.special import chdtrc, expit, softmax
from sklearn.base import clone
from sklearn.utils.validation import validate_data

from wiggleroom._core.data import Dataset
from wiggleroom._core.diagnostics import Diagnostic
from wiggleroom._core.predictions import Predictions
from wiggleroom._core.types import Features, Floats, Model, Setting
from wiggleroom._families.base import Declined, HeldOut, Path, dense_matrix, fit_or_decline
from wiggleroom._parallel.isolation import limit_threads
from wiggleroom._solvers.glm_path import PenaltyPath
from wiggleroom._solvers.glm_problem import MAX_HESSIAN_SIZE
from wiggleroom._solvers.linear_losses import count_responses, predicted_classes

# Past this df for each observed response, one Newton step no longer stands in for a refit.
MAX_DF_SHARE = 0.5
# On separated classes, the step was good to about 10% while the left-out loss stayed within this many times
# the training loss, and up to several times off beyond it.
MAX_LOSS_RATIO = 5.0
# Pearson's dispersion is worth a doubt once it is this large, and beyond chance at this level.
MAX_DISPERSION = 1.5
DISPERSION_LEVEL = 0.001
# Cells of the dense matrix for each stored one, past which a large sparse fit is cheaper than a dense path.
_MAX_FILL = 200
# Up to this size the steps are short, and alternate between NumPy's BLAS and SciPy's, whose threads fight.
_ONE_THREAD_CELLS = 10_000_000


class _GlmPath(Path):
    """Each strength multiplies the penalty against the weighted sum of the loss.

    With no finite optimum, predictions depend on where a solver stops, so the model's own fit is used.
    The same goes for separated classes under a penalty far too weak to be felt at the solver's `tol`.
    """

    no_optimum: Diagnostic

    def __init__(
        self,
        model: Model,
        settings: Sequence[Setting],
        data: Dataset,
        *,
        strengths: Sequence[float],
        weight: Floats,
        l1_ratio: float = 0.0,
        constant: float | None = None,
        tol: float = 0.0,
    ) -> None:
        super().__init__(data)
        self._model, self._settings = model, settings
        X = _affordable_matrix(data, selects=l1_ratio > 0)
        negated, self._places = np.unique(-np.array(strengths, dtype=float), return_inverse=True)
        self._is_small = X.size * count_responses(data.n_classes) <= _ONE_THREAD_CELLS
        with limit_threads(self._is_small):
            self._path = path = PenaltyPath(
                X if constant is None else np.column_stack([X, np.full(data.n, constant)]),
                data.target,
                weight,
                data.n_classes,
                np.abs(negated),
                l1_ratio=l1_ratio,
                fit_intercept=bool(model.fit_intercept) and constant is None,
            )
        if not path.converged:
            raise Declined("its solver found no optimum at the weakest penalties")
        self._slopes, self._intercepts = path.slopes[..., : X.shape[1]], path.intercepts
        if constant is not None:
            self._intercepts = path.slopes[..., -1] * constant
        self._real_fits: dict[int, Model] = {}
        pulls = -negated * (l1_ratio + (1 - l1_ratio) * np.abs(path.slopes).max(axis=(1, 2))) / weight.sum()
        for place in range(len(negated)):
            # So low a loss leaves every row on its own class's side.
            unfelt = pulls[place] < tol / 10 and path.losses[place] < path.problem.share.min() * np.log(2)
            if not (path.separated[place] or unfelt):
                continue
            self._real_fits[place] = real = self._at(int(np.argmax(self._places == place)))
            fit_or_decline(real, data)
            self._slopes[place], self._intercepts[place] = real.coef_, real.intercept_

    @abstractmethod
    def _predictions(self, scores: Floats) -> Predictions:
        """From settings x responses x rows."""

    def predict(self, X: Features) -> Predictions:
        X = dense_matrix(X)
        slopes = self._slopes[self._places]
        if X.shape[1] != slopes.shape[2]:
            raise Declined(f"X has {X.shape[1]} features, but the model was fitted on {slopes.shape[2]}")
        scores = (slopes.reshape(-1, X.shape[1]) @ X.T).reshape(*slopes.shape[:2], len(X))
        scores += self._intercepts[self._places, :, None]
        return self._predictions(scores)

    def df(self) -> Floats:
        with limit_threads(self._is_small):
            return self._path.df()[self._places]

    def df_is_rough(self) -> bool:
        return self._path.mixed

    def held_out(self) -> HeldOut:
        scores = self._path.scores()
        separates = [self._separates(setting) for setting in scores]
        with limit_threads(self._is_small):
            leverage = self._path.leave_out(scores)
        guards = [self._guard(place, scores[place], separates[place]) for place in range(len(scores))]
        if self.data.n_classes and self._model.fit_intercept:
            scores[~self._path.slopes.any(axis=(1, 2))] = self._left_out_shares()
        scores, leverage = scores[self._places], leverage[self._places]
        return HeldOut(
            predictions=self._predictions(scores),
            method="alo",
            leverage=leverage,
            guards={index: guard for index, place in enumerate(self._places) if (guard := guards[place])},
        )

    def diagnostics(self) -> dict[int, Diagnostic]:
        return dict.fromkeys(np.flatnonzero(self._path.separated[self._places]).tolist(), self.no_optimum)

    def estimator(self, index: int) -> Model | None:
        return self._real_fits.get(self._places[index])

    def _at(self, index: int) -> Model:
        return clone(self._model).set_params(**self._settings[index])

    def _left_out_shares(self) -> Floats:
        """The exact scores of a model with no slopes. A Newton step would put it ahead of the baseline."""
        own = np.eye(self.data.n_classes)[:, self.data.target] * self._path.problem.share
        # A hair more is taken out, so that rounding cannot put it ahead either.
        logs = np.log(np.maximum(own.sum(axis=1, keepdims=True) - own * (1 + 1e-9), 1e-300))
        return logs[1:] - logs[:1] if len(logs) == 2 else logs - logs.mean(axis=0)

    def _separates(self, scores: Floats) -> bool:
        return self.data.n_classes > 0 and np.array_equal(predicted_classes(scores), self.data.target)

    def _guard(self, place: int, left_out: Floats, separates: bool) -> Diagnostic | None:
        if self._path.separated[place]:
            return self.no_optimum
        df, observed = self._path.df()[place], self.data.n * max(self.data.n_classes - 1, 1)
        if separates and self._path.problem.evaluate(left_out)[0] > MAX_LOSS_RATIO * self._path.losses[place]:
            return Diagnostic(
                "separation",
                "The fit separates the classes, and the penalty is so weak that a few rows fix the boundary. "
                "Approximate leave-one-out is unreliable there.",
            )
        if df > MAX_DF_SHARE * observed:
            return Diagnostic(
                "near-interpolation",
                f"The model has {df:.0f} degrees of freedom for {self.data.n} rows, too many for approximate "
                "leave-one-out.",
            )
        return None


class ClassPath(_GlmPath):
    no_optimum = Diagnostic(
        "separation",
        "The classes are separable, wholly or in part, so the likelihood has no finite maximum and the "
        "size of the coefficients depends on where the solver stopped. Add a penalty.",
    )

    def _predictions(self, scores: Floats) -> Predictions:
        if scores.shape[1] > 1:
            proba = softmax(scores, axis=1).transpose(0, 2, 1)
            return Predictions(scores.argmax(axis=1), proba, scores.transpose(0, 2, 1))
        proba = np.empty((len(scores), scores.shape[2], 2))
        expit(scores[:, 0], out=proba[..., 1])
        np.subtract(1, proba[..., 1], out=proba[..., 0])
        return Predictions((scores[:, 0] > 0).astype(np.intp), proba, scores[:, 0])


class SagaPath(ClassPath):
    """A large search over an L1 penalty, which hands over its exact solutions as fitted models.

    Saga can take thousands of passes to come near one of them, a hundred times the cost of the whole path.
    """

    def estimator(self, index: int) -> Model:
        if (real := super().estimator(index)) is not None:
            return real
        model, place = self._at(index), self._places[index]
        validate_data(model, self.data.X, skip_check_array=True)
        model.classes_, model.n_iter_ = self.data.classes, np.zeros(1, dtype=np.int32)
        model.coef_, model.intercept_ = self._slopes[place].copy(), self._intercepts[place].copy()
        return model


class CountPath(_GlmPath):
    no_optimum = Diagnostic(
        "separation",
        "Some rows with a count of 0 can be told from all others, so the likelihood has no finite maximum "
        "and the size of the coefficients depends on where the solver stopped. Add a penalty.",
    )

    def _predictions(self, scores: Floats) -> Predictions:
        return Predictions(np.exp(np.minimum(scores[:, 0], 300)))  # A row of leverage 1 may have any score.

    def diagnostics(self) -> dict[int, Diagnostic]:
        data, diagnostics = self.data, {}
        for index, (mean, df) in enumerate(zip(self.fitted().values, self.df(), strict=True)):
            pearson = data.n * np.average(
                (data.target - mean) ** 2 / np.maximum(mean, 1e-100), weights=data.weight
            )
            left = data.n - df
            if left >= 1 and pearson > MAX_DISPERSION * left and chdtrc(left, pearson) < DISPERSION_LEVEL:
                diagnostics[index] = Diagnostic(
                    "overdispersion",
                    f"The counts vary {pearson / left:.1f} times as much as a Poisson model allows, so its "
                    "likelihood criteria favor too large a model. Rank by error instead.",
                )
        return diagnostics | super().diagnostics()


def _affordable_matrix(data: Dataset, selects: bool) -> Floats:
    """X made dense, unless the model's own refits would cost less than Hessians of that size."""
    if data.n_classes == 1:
        raise Declined("these rows hold only one class")
    X = dense_matrix(data.X)
    size = count_responses(data.n_classes) * (min(X.shape) + 1)
    if size > MAX_HESSIAN_SIZE and not selects:
        raise Declined(f"its {size} coefficients are too many for their Hessian to be factored")
    if sparse.issparse(data.X) and size > 1000 and X.size > _MAX_FILL * data.X.nnz:
        raise Declined("the matrix is too large and sparse for dense Hessians to pay")
    return X
