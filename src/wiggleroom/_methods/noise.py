"""The variance of y about its true mean, and a stand-in for that mean. Each is estimated once a call."""

from dataclasses import replace

import numpy as np

from wiggleroom._core.diagnostics import Diagnostic
from wiggleroom._core.loss_matrix import LossMatrix
from wiggleroom._core.losses import SQUARED
from wiggleroom._core.results import Estimate, number_or_none
from wiggleroom._core.types import Floats
from wiggleroom._core.uncertainty import Uncertainty
from wiggleroom._engine.scheduler import Plan, once
from wiggleroom._engine.setup import Setup
from wiggleroom._methods.pilot import smooth_fit, try_pilots
from wiggleroom._methods.uncertainty import uncertainty_of
from wiggleroom._solvers.ridge import RANK_TOLERANCE, predict_linear, solve_ridge

MIN_ROWS_TO_CHECK = 30  # With fewer, a pilot beats the linear fit by luck.
# The linear fit is inadequate if a pilot's error is clearly below this share of its variance.
INADEQUATE = 0.9


def noise_of(setup: Setup) -> Plan[Estimate]:
    """The call's noise variance, with the diagnostics that concern a number in proportion to it."""
    if setup.noise_variance is not None:
        return Estimate(value=setup.noise_variance, standard_error=None, method="given", exact=True, n_fits=0)
    noise = yield from once(estimate_noise, setup, "auto")
    return replace(
        noise, diagnostics=tuple(each for each in noise.diagnostics if each.code == "noise-from-pilot")
    )


def smooth_mean(setup: Setup) -> Plan[Floats]:
    """A smooth stand-in for the true mean of y, or for the true probabilities of the classes."""
    return (yield from once(smooth_fit, setup))


def estimate_noise(setup: Setup, method: str) -> Plan[Estimate]:
    if method == "out_of_sample":
        return (yield from _out_of_sample(setup))
    found = _least_squares(setup, usable=method == "auto")
    if found is None:
        reason = "Least squares leaves too few residual degrees of freedom"
        if method == "least_squares":
            raise ValueError(f"{reason} to estimate the noise. Use method='out_of_sample'.")
        return (yield from _out_of_sample(setup, reason))
    linear, squares = found
    if method == "auto" and setup.data.n >= MIN_ROWS_TO_CHECK and (yield from _is_inadequate(setup, squares)):
        return (yield from _out_of_sample(setup, f"A linear fit is inadequate (it gives {linear.value:.4g})"))
    return linear


def _least_squares(setup: Setup, *, usable: bool) -> tuple[Estimate, Floats] | None:
    """RSS / (n - rank), and squared residuals scaled so that their mean is that."""
    data, X = setup.data, setup.design
    X, weight = X if X.size else np.zeros((data.n, 1)), data.weight_or_ones
    fit = solve_ridge(X, data.y[:, None], weight, np.zeros(1), fit_intercept=True, cutoff=RANK_TOLERANCE)
    spare = data.n - round(fit.df[0])
    if spare < (np.clip(data.n // 6, 1, 5) if usable else 1):
        return None
    squares = (data.y - predict_linear(X, fit.coef, fit.intercept)[0, :, 0]) ** 2
    value = float(weight @ squares / spare)
    error = value * (2 / spare) ** 0.5
    estimate = Estimate(
        value=value,
        standard_error=error,
        method="least_squares",
        exact=True,
        n_fits=1,
        _uncertainty=Uncertainty(spread=error, bounds=(0.0, np.inf)),
    )
    return estimate, squares * data.n / spare


def _is_inadequate(setup: Setup, squares: Floats) -> Plan[bool]:
    pilot = (yield from once(try_pilots, setup))[0]
    linear = replace(pilot.losses, losses=squares[None, pilot.rows[pilot.losses.columns]])
    pair = LossMatrix.join([pilot.losses, linear])
    gain = pair.minus(0)
    return bool(pair.means[0] < INADEQUATE * pair.means[1] and gain.means[1] > 2 * gain.standard_errors[1])


def _out_of_sample(setup: Setup, reason: str | None = None) -> Plan[Estimate]:
    pilots = yield from once(try_pilots, setup)
    losses, mean_weight = pilots[0].losses, float(setup.data.weight_or_ones[pilots[0].rows].mean())
    message = (
        f"{reason}, so the noise variance is the held-out error of a flexible fit ({pilots[0].name}): an "
        "upper estimate."
    )
    return Estimate(
        value=float(losses.means[0]) * mean_weight,
        standard_error=number_or_none(losses.standard_errors[0] * mean_weight),
        method="out_of_sample",
        exact=False,
        n_fits=sum(pilot.n_fits for pilot in pilots),
        diagnostics=(Diagnostic("noise-from-pilot", message), *setup.duplicates)
        if reason
        else setup.duplicates,
        _uncertainty=uncertainty_of(replace(losses, losses=losses.losses * mean_weight), SQUARED, 0, 0.0),
    )
