"""The likelihood of counts whose variance is mean + mean² / theta."""

import math
from collections.abc import Callable

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import betaln, xlogy

from wiggleroom._core.types import Floats

# Counts that vary no more than Poisson ones have their maximum at infinity, for which the upper end stands.
_LOG_THETA_RANGE = (-12.0, 20.0)


def log_likelihood(counts: Floats, mean: Floats, weight: Floats, theta: float) -> float:
    """With weights as frequencies."""
    # The beta function keeps its digits at a large theta, where a difference of log gammas would not.
    ways = -betaln(counts + 1, theta) - np.log(counts + theta)
    return float(weight @ (ways + xlogy(counts, mean / (mean + theta)) - theta * np.log1p(mean / theta)))


def estimate_theta(counts: Floats, mean: Floats, weight: Floats) -> float:
    """The theta of largest likelihood at these means."""
    return minimize_over_theta(lambda theta: -log_likelihood(counts, mean, weight, theta), tolerance=1e-9)


def minimize_over_theta(objective: Callable[[float], float], *, tolerance: float) -> float:
    """The theta at which `objective` is least, to a relative `tolerance`."""
    found = minimize_scalar(
        lambda log_theta: objective(math.exp(log_theta)),
        bounds=_LOG_THETA_RANGE,
        options={"xatol": tolerance},
    )
    return math.exp(found.x)
