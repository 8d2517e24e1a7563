"""How well a fit explains its own rows, by its deviance and its log-likelihood: one class a likelihood."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import gammaln, xlogy

from wiggleroom._core import losses
from wiggleroom._core.criteria import gaussian_log_likelihood
from wiggleroom._core.data import Dataset
from wiggleroom._core.diagnostics import Diagnostic
from wiggleroom._core.losses import Truth
from wiggleroom._core.predictions import Predictions
from wiggleroom._core.types import Floats

# For a model of a transformed y: from its fit, y and the fit on its own scale, and the log of the Jacobian.
Rescale = Callable[[Floats], tuple[Floats, Floats, float]]


@dataclass(frozen=True, kw_only=True)
class Misfit:
    """`diagnostic` says why a value is None.

    Attributes
    ----------
    n
        Rows where weights are precisions; the sum of the weights where they are frequencies.
    """

    n: float
    deviance: float | None = None
    log_likelihood: float | None = None
    diagnostic: Diagnostic | None = None


class Likelihood(ABC):
    """Each is known by identity.

    Attributes
    ----------
    name
        What results call it. None for a model that fits no likelihood.
    deviance_title
        What Cp and GCV are in.
    of_counts
        Whether it is a probability of counts, which cannot be ranked against a density.
    n_dispersions
        The parameters that it estimates beside the mean.
    dispersion
        The scale of the deviance's noise, or None if that is the noise variance.
    """

    name: str | None
    deviance_title: str
    of_counts: bool = False
    n_dispersions: int = 0
    dispersion: float | None = None

    @abstractmethod
    def misfit(self, fit: Predictions, data: Dataset, rescale: Rescale | None) -> Misfit:
        """`fit` holds one setting."""


class Gaussian(Likelihood):
    """On the scale that the model was fitted on, and a density of y by the Jacobian."""

    name, deviance_title, n_dispersions = "gaussian", losses.SQUARED.title, 1

    def misfit(self, fit: Predictions, data: Dataset, rescale: Rescale | None) -> Misfit:
        weight, rss = data.weight_or_ones, _sum_of_squares(fit, data)
        if is_rounding(rss, data):
            message = (
                "The fit repeats y, so its Gaussian likelihood has no bound and no criterion can use it."
            )
            return Misfit(n=data.n, deviance=0.0, diagnostic=Diagnostic("near-interpolation", message))
        y, mean, jacobian = (data.y, fit.values[0], 0.0) if rescale is None else rescale(fit.values[0])
        value = gaussian_log_likelihood(weight @ (y - mean) ** 2, data.n, np.log(weight).sum()) + jacobian
        if not np.isfinite(value):
            return Misfit(
                n=data.n, deviance=rss, diagnostic=_withheld("The target's transformation has no slope")
            )
        return Misfit(n=data.n, deviance=rss, log_likelihood=value)


class Poisson(Likelihood):
    name, deviance_title, of_counts, dispersion = "poisson", losses.POISSON.title, True, 1.0

    def misfit(self, fit: Predictions, data: Dataset, rescale: Rescale | None) -> Misfit:
        weight, mean = data.weight_or_ones, fit.values[0]
        n, deviance = float(weight.sum()), float(weight @ losses.POISSON(fit, Truth.of(data))[0])
        if (data.y % 1).any() or rescale is not None:
            reason = "The Poisson likelihood is for whole counts, which this model does not fit"
            return Misfit(n=n, deviance=deviance, diagnostic=_withheld(reason))
        value = float(weight @ (xlogy(data.y, mean) - mean - gammaln(data.y + 1)))
        return Misfit(n=n, deviance=deviance, log_likelihood=value)


class Categorical(Likelihood):
    name, deviance_title, dispersion = "categorical", "mean deviance, which is twice the log loss", 1.0

    def misfit(self, fit: Predictions, data: Dataset, rescale: Rescale | None) -> Misfit:
        weight, proba = data.weight_or_ones, losses.probability_of_truth(fit, Truth.of(data))[0]
        if not proba.all():
            reason = "The model gives a row's own class probability 0"
            return Misfit(n=float(weight.sum()), diagnostic=_withheld(reason))
        value = float(weight @ np.log(proba))
        return Misfit(n=float(weight.sum()), deviance=-2 * value, log_likelihood=value)


class NoLikelihood(Likelihood):
    """A regressor's sum of squares still serves Cp and GCV."""

    name, deviance_title = None, losses.SQUARED.title

    def misfit(self, fit: Predictions, data: Dataset, rescale: Rescale | None) -> Misfit:
        if data.n_classes:
            n = float(data.weight_or_ones.sum())
            return Misfit(n=n, diagnostic=_withheld("The model gives no probabilities"))
        reason = "The model fits no Gaussian or Poisson likelihood"
        return Misfit(n=data.n, deviance=_sum_of_squares(fit, data), diagnostic=_withheld(reason))


GAUSSIAN, POISSON, CATEGORICAL, NO_LIKELIHOOD = Gaussian(), Poisson(), Categorical(), NoLikelihood()


def named_likelihood(name: str | None) -> Likelihood:
    return {each.name: each for each in (GAUSSIAN, POISSON, CATEGORICAL, NO_LIKELIHOOD)}[name]


def is_rounding(rss: float, data: Dataset) -> bool:
    """Whether a residual sum of squares is what arithmetic leaves of y's spread, or of its size."""
    weight = data.weight_or_ones
    spread = weight @ (data.y - np.average(data.y, weights=weight)) ** 2
    return bool(rss <= 1e-20 * spread + 1e-27 * (weight @ data.y**2))


def _sum_of_squares(fit: Predictions, data: Dataset) -> float:
    return float(data.weight_or_ones @ (data.y - fit.values[0]) ** 2)


def _withheld(reason: str) -> Diagnostic:
    return Diagnostic("no-likelihood", f"{reason}, so the criteria that need a likelihood are withheld.")
