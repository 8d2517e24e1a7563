"""The formulas of the information criteria, from a log-likelihood or a deviance."""

import math

LIKELIHOOD_CRITERIA = ("aic", "aicc", "bic", "ric", "mdl", "dic")
CRITERIA = (*LIKELIHOOD_CRITERIA, "cp", "gcv")


def gaussian_log_likelihood(rss: float, n: float, sum_log_weight: float = 0.0) -> float:
    """At the variance that maximizes it, with weights as precisions. `rss` must be positive."""
    return sum_log_weight / 2 - n / 2 * (math.log(2 * math.pi * rss / n) + 1)


def likelihood_criteria(
    log_likelihood: float, df: float, n: float, *, n_dispersions: int, n_columns: int, intercept_df: float
) -> dict[str, float]:
    """Each of `LIKELIHOOD_CRITERIA`. DIC is right only where the prior is flat or Gaussian."""
    k = df + n_dispersions  # Such as a Gaussian model's variance.
    misfit = -2 * log_likelihood
    aic, bic = misfit + 2 * k, misfit + k * math.log(n)
    return {
        "aic": aic,
        "aicc": aic + 2 * k * (k + 1) / (n - k - 1) if n - k - 1 > 1e-9 else math.inf,
        "bic": bic,
        "ric": misfit + 2 * (df - intercept_df) * math.log(max(n_columns, 1)),
        "mdl": bic / 2,
        "dic": misfit + 2 * df,
    }


def mallows_cp(deviance: float, df: float, total_weight: float, dispersion: float) -> float:
    """The mean deviance, plus its expected optimism."""
    return (deviance + 2 * dispersion * df) / total_weight


def gcv(deviance: float, df: float, total_weight: float, n_rows: int) -> float | None:
    """Generalized cross-validation, or None where no residual degrees of freedom are left."""
    left = 1 - df / n_rows
    return deviance / total_weight / left**2 if left > 1e-9 else None
