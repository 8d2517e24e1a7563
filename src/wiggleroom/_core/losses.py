"""The losses that errors are measured in."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from scipy.special import xlogy

from wiggleroom._core.data import Dataset
from wiggleroom._core.diagnostics import Diagnostic
from wiggleroom._core.options import check_choice
from wiggleroom._core.predictions import Predictions
from wiggleroom._core.types import Floats, Ints

SMALLEST_PROBABILITY = float(np.finfo(np.float64).eps)  # As scikit-learn's log_loss.

LossLike = str | Callable[[Any, Any], Any] | None


@dataclass(frozen=True, eq=False)
class Truth:
    """The responses of some rows, coded as in the `Dataset` that they come from."""

    target: NDArray[Any]
    classes: NDArray[Any] | None
    weight: Floats | None
    rows: Ints | None = None  # In the user's input. None for responses that are made up.

    @classmethod
    def of(cls, data: Dataset, rows: Ints | slice = slice(None)) -> "Truth":
        weight = None if data.weight is None else data.weight[rows]
        return cls(data.target[rows], data.classes, weight, data.rows[rows])

    def decode(self, values: NDArray[Any]) -> NDArray[Any]:
        """Numbers as they are; classes as the user's own labels."""
        return values if self.classes is None else self.classes[values]


@dataclass(frozen=True, eq=False)
class Loss:
    """Lower is better.

    Attributes
    ----------
    function
        Gives settings x rows; or, if not `per_row`, one value a setting for the rows taken together.
    needs
        The output that it reads: ``"ranking"`` takes scores or probabilities, and ``"any"`` may read all.
    """

    name: str
    function: Callable[[Predictions, Truth], Floats]
    per_row: bool = True
    needs: Literal["values", "proba", "ranking", "any"] = "values"


def _squared(predictions: Predictions, truth: Truth) -> Floats:
    residuals = predictions.values - truth.target
    return np.square(residuals, out=residuals)


def _absolute(predictions: Predictions, truth: Truth) -> Floats:
    return np.abs(predictions.values - truth.target)


def _poisson(predictions: Predictions, truth: Truth) -> Floats:
    mean = np.where(predictions.values >= 0, predictions.values, np.nan)
    return 2 * (xlogy(truth.target, truth.target) - xlogy(truth.target, mean) - truth.target + mean)


def _zero_one(predictions: Predictions, truth: Truth) -> Floats:
    return (predictions.values != truth.target).astype(np.float64)


def probability_of_truth(predictions: Predictions, truth: Truth) -> Floats:
    """The probability that each setting gave each row's own class."""
    return _probabilities(predictions)[:, np.arange(len(truth.target)), truth.target]


def _log_loss(predictions: Predictions, truth: Truth) -> Floats:
    return -np.log(np.maximum(probability_of_truth(predictions, truth), SMALLEST_PROBABILITY))


def _brier(predictions: Predictions, truth: Truth) -> Floats:
    proba = _probabilities(predictions)
    if proba.shape[2] == 2:
        return (proba[..., 1] - truth.target) ** 2
    misses = proba - np.eye(proba.shape[2])[truth.target]
    return np.einsum("srk,srk->sr", misses, misses)


def _probabilities(predictions: Predictions) -> Floats:
    if predictions.proba is None:
        raise ValueError("This loss needs predict_proba, which the model lacks. Use loss='zero_one'.")
    return predictions.proba


def _one_less_auc(predictions: Predictions, truth: Truth) -> Floats:
    """For more than two classes, the mean over each class against the rest. NaN for rows of one class."""
    ranking = predictions.scores if predictions.proba is None else predictions.proba
    if ranking is None:
        raise ValueError("loss='roc_auc' needs predict_proba or decision_function, which the model lacks.")
    present = np.unique(truth.target)
    if len(present) < 2:
        return np.full(len(ranking), np.nan)
    if ranking.ndim == 2 or ranking.shape[2] == 2:
        columns = {1: ranking if ranking.ndim == 2 else ranking[..., 1]}
    else:
        columns = {code: ranking[..., code] for code in present}
    weight = np.ones(len(truth.target)) if truth.weight is None else truth.weight
    areas = [[_auc(row, truth.target == code, weight) for row in rows] for code, rows in columns.items()]
    return 1 - np.mean(areas, axis=0)


def _auc(scores: Floats, positive: NDArray[np.bool_], weight: Floats) -> float:
    # A fiftieth of the time of roc_auc_score, which matters over settings x folds.
    levels = np.unique(scores, return_inverse=True)[1]
    above, below = np.bincount(levels, weight * positive), np.bincount(levels, weight * ~positive)
    return float(above @ (np.cumsum(below) - below / 2) / (above.sum() * below.sum()))


def _users_loss(function: Callable[[Any, Any], Any], predictions: Predictions, truth: Truth) -> Floats:
    y = truth.decode(truth.target)
    losses = np.array([function(y, truth.decode(values)) for values in predictions.values], dtype=np.float64)
    if losses.shape != predictions.values.shape:
        raise ValueError(
            f"A callable loss must give one loss per row: expected shape {y.shape}, got {losses.shape[1:]}."
        )
    return losses


REGRESSION_LOSSES = {
    "squared": Loss("squared", _squared),
    "absolute": Loss("absolute", _absolute),
    "poisson": Loss("poisson", _poisson),
}
CLASSIFICATION_LOSSES = {
    "zero_one": Loss("zero_one", _zero_one),
    "log_loss": Loss("log_loss", _log_loss, needs="proba"),
    "brier": Loss("brier", _brier, needs="proba"),
    "roc_auc": Loss("roc_auc", _one_less_auc, per_row=False, needs="ranking"),
}
LOSSES = REGRESSION_LOSSES | CLASSIFICATION_LOSSES


def resolve_loss(loss: LossLike, data: Dataset, *, has_proba: bool) -> Loss:
    """The loss that a user's argument names, or the default for this task."""
    if callable(loss):
        name = getattr(loss, "__name__", "custom")
        return Loss(f"custom_{name}" if name in LOSSES else name, partial(_users_loss, loss))
    if loss is None:
        loss = "squared" if data.classes is None else "brier" if has_proba else "zero_one"
    check_choice("loss", loss, LOSSES)
    task, fitting = (
        ("regression", REGRESSION_LOSSES)
        if data.classes is None
        else ("classification", CLASSIFICATION_LOSSES)
    )
    if loss not in fitting:
        raise ValueError(f"The loss {loss!r} is not for {task}. Choose from {', '.join(map(repr, fitting))}.")
    if loss == "poisson" and data.target.min() < 0:
        raise ValueError(f"The loss 'poisson' is for counts, but y goes down to {data.target.min():g}.")
    return fitting[loss]


def loss_diagnostics(
    loss: Loss, losses: Floats, weight: Floats, name_row: Callable[[int], str]
) -> tuple[Diagnostic, ...]:
    """Doubts about the mean of one setting's `losses`. `name_row` says where the user finds one of them."""
    diagnostics = []
    if loss.name == "log_loss" and (clipped := np.sum(losses >= -np.log(SMALLEST_PROBABILITY))):
        diagnostics.append(
            Diagnostic(
                "clipped",
                f"The true class got probability 0 in {clipped} of {len(losses)} rows. It was clipped to "
                f"{SMALLEST_PROBABILITY:.0e}, so this log loss has an arbitrary size. Prefer 'brier'.",
            )
        )
    if (infinite := np.flatnonzero(losses == np.inf)).size:
        message = (
            f"The loss is infinite in {infinite.size} rows, first at {name_row(int(infinite[0]))}: the "
            "model ruled out what happened. Use another loss, or a smoother model."
        )
        diagnostics.append(Diagnostic("influential-row", message))
    shares = weight * losses
    if loss.name != "zero_one" and shares.min() >= 0 and 0 < shares.sum() < np.inf:
        share = shares.max() / shares.sum()
        if share > np.clip(10 / len(shares), 0.25, 0.8):  # Among few rows, a large share is ordinary.
            diagnostics.append(
                Diagnostic(
                    "influential-row",
                    f"One row ({name_row(int(shares.argmax()))}) carries {share:.0%} of the error, so the "
                    "error and its standard error are unsteady. Check that row.",
                )
            )
    return tuple(diagnostics)
