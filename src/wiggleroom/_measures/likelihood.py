"""How well a fit explains its own rows: its deviance and its log-likelihood."""

from dataclasses import dataclass

import numpy as np
from scipy.special import gammaln, xlogy

from wiggleroom._core.criteria import gaussian_log_likelihood
from wiggleroom._core.data import Dataset
from wiggleroom._core.diagnostics import Diagnostic
from wiggleroom._core.fitting import will_offer
from wiggleroom._core.losses import LOSSES, Truth, probability_of_truth
from wiggleroom._core.predictions import Predictions
from wiggleroom._core.types import Floats
from wiggleroom._families.likelihoods import regression_likelihood
from wiggleroom._families.pipelines import TargetMap
from wiggleroom._measures.branches import Branch

STEP = 1e-5


@dataclass(frozen=True, kw_only=True)
class Misfit:
    """`doubt` says why a value is None.

    Attributes
    ----------
    n
        Rows where weights are precisions; the sum of the weights where they are frequencies.
    """

    n: float
    deviance: float | None = None
    log_likelihood: float | None = None
    doubt: Diagnostic | None = None


def likelihood_of(branch: Branch, data: Dataset) -> str:
    """``"gaussian"``, ``"categorical"``, ``"poisson"`` or ``"none"``."""
    if data.n_classes:
        return "categorical" if will_offer(branch.model, "predict_proba") else "none"
    likelihood = regression_likelihood(branch.model)
    return "gaussian" if likelihood == "unknown" else likelihood


def assumed_likelihood(branch: Branch, data: Dataset) -> list[Diagnostic]:
    """A diagnostic if the Gaussian likelihood is only a default."""
    if data.n_classes or regression_likelihood(branch.model) != "unknown":
        return []
    message = (
        f"The loss that {branch.name} fits is not known, so its criteria assume Gaussian noise. If it models "
        "counts, quantiles or skewed amounts, rank by error."
    )
    return [Diagnostic("assumed-likelihood", message)]


def measure_misfit(branch: Branch, fit: Predictions, data: Dataset) -> Misfit:
    """`fit` holds one setting."""
    kind, weight = likelihood_of(branch, data), data.weight_or_ones
    total = float(weight.sum())
    if kind == "categorical":
        proba = probability_of_truth(fit, Truth.of(data))[0]
        if not proba.all():
            return Misfit(n=total, doubt=_no_likelihood("The model gives a row's own class probability 0"))
        log_likelihood = float(weight @ np.log(proba))
        return Misfit(n=total, deviance=-2 * log_likelihood, log_likelihood=log_likelihood)
    if data.n_classes:
        return Misfit(n=total, doubt=_no_likelihood(f"{branch.name} gives no probabilities"))
    if kind == "poisson":
        deviance, mean = float(weight @ LOSSES["poisson"].function(fit, Truth.of(data))[0]), fit.values[0]
        if (data.y % 1).any() or branch.anatomy.target_stages:
            doubt = _no_likelihood(
                "The Poisson likelihood is for whole counts, which this model does not fit"
            )
            return Misfit(n=total, deviance=deviance, doubt=doubt)
        log_likelihood = float(weight @ (xlogy(data.y, mean) - mean - gammaln(data.y + 1)))
        return Misfit(n=total, deviance=deviance, log_likelihood=log_likelihood)
    rss = float(weight @ (data.y - fit.values[0]) ** 2)
    if kind == "none":
        doubt = _no_likelihood(f"{branch.name} fits no Gaussian or Poisson likelihood")
        return Misfit(n=data.n, deviance=rss, doubt=doubt)
    if is_rounding(rss, data):
        message = "The fit repeats y, so its Gaussian likelihood has no bound and no criterion can use it."
        return Misfit(n=data.n, deviance=0.0, doubt=Diagnostic("near-interpolation", message))
    value = _gaussian(branch, fit.values[0], data)
    if not np.isfinite(value):
        return Misfit(
            n=data.n, deviance=rss, doubt=_no_likelihood("The target's transformation has no slope")
        )
    return Misfit(n=data.n, deviance=rss, log_likelihood=value)


def is_rounding(rss: float, data: Dataset) -> bool:
    """Whether a residual sum of squares is what arithmetic leaves of y's spread, or of its size."""
    weight = data.weight_or_ones
    spread = weight @ (data.y - np.average(data.y, weights=weight)) ** 2
    return bool(rss <= 1e-20 * spread + 1e-27 * (weight @ data.y**2))


def _gaussian(branch: Branch, fit: Floats, data: Dataset) -> float:
    """Gaussian on the scale that the model was fitted on, and a density of y by the Jacobian."""
    y, weight, jacobian = data.y, data.weight_or_ones, 0.0
    for stage in branch.anatomy.target_stages:
        target_map = TargetMap(stage, y)
        step = STEP * (y if y.min() > 0 else np.maximum(np.abs(y), y.std() / 1000))
        if not target_map.is_smooth:
            return np.nan
        with np.errstate(all="ignore"):
            slopes = (target_map.forward(y + step) - target_map.forward(y - step)) / (2 * step)
            jacobian += np.log(np.abs(slopes)).sum()
            y, fit = target_map.forward(y), target_map.forward(fit)
    return gaussian_log_likelihood(weight @ (y - fit) ** 2, data.n, np.log(weight).sum()) + float(jacobian)


def _no_likelihood(reason: str) -> Diagnostic:
    return Diagnostic("no-likelihood", f"{reason}, so the criteria that need a likelihood are withheld.")
