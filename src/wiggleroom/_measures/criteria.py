"""Information criteria with effective degrees of freedom, withheld where they would mislead."""

from dataclasses import replace
from typing import Any

from numpy.typing import ArrayLike

from wiggleroom._core.criteria import LIKELIHOOD_CRITERIA, gcv, likelihood_criteria, mallows_cp
from wiggleroom._core.diagnostics import Diagnostic, merge
from wiggleroom._core.predictions import Predictions
from wiggleroom._core.results import Criteria, Estimate
from wiggleroom._core.types import Features, Model
from wiggleroom._families.pipelines import dissect
from wiggleroom._measures.context import Context, are_classifiers
from wiggleroom._measures.df import df_of
from wiggleroom._measures.likelihood import assumed_likelihood, is_rounding, likelihood_of, measure_misfit
from wiggleroom._measures.noise import Noise
from wiggleroom._measures.study import Study

MAX_DF_SHARE = 0.5  # Of the rows. Past it, a likelihood gains faster than AIC and BIC charge.


def information_criteria(
    model: Model,
    X: Features,
    y: ArrayLike,
    *,
    noise_variance: float | Estimate | None = None,
    n_resamples: int | None = None,
    sample_weight: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    n_jobs: int | None = None,
    random_state: Any = 0,
    progress: bool = False,
) -> Criteria:
    """The log-likelihood, AIC, AICc, BIC, Cp, GCV, RIC, MDL and DIC of a model, with its effective df.

    Parameters
    ----------
    model : estimator
    X : array, sparse matrix or data frame
    y : array
    noise_variance : float, optional
        For Cp. By default it is estimated from X, so pass one value when comparing sets of columns.
    n_resamples : int, optional
        For degrees of freedom that must be simulated.
    sample_weight : array, optional
        Precisions for a Gaussian model, and frequencies for any other.
    groups, n_jobs, random_state, progress
        As in `prediction_error`.
    """
    context = Context.check(
        X,
        y,
        classify=are_classifiers([model]),
        sample_weight=sample_weight,
        groups=groups,
        random_state=random_state,
        n_jobs=n_jobs,
        progress=progress,
        n_resamples=n_resamples,
    )
    study, noise = Study(context, model), Noise(context, noise_variance)
    study.inspect()
    fit = study.predict(0, study.data.X, ["any"])
    return explain_dic(criteria_of(study, 0, fit, df_of(study, 0, noise), noise))


def explain_dic(criteria: Criteria) -> Criteria:
    """With the reason why DIC alone is missing, for where it is shown."""
    if criteria.dic is not None or criteria.aic is None:
        return criteria
    doubt = Diagnostic(
        "no-prior", "DIC needs a flat or Gaussian prior on the coefficients, and there is none."
    )
    return replace(criteria, diagnostics=(*criteria.diagnostics, doubt))


def criteria_of(study: Study, position: int, fit: Predictions, df: Estimate, noise: Noise | None) -> Criteria:
    """The criteria of one setting, from its `fit` to the training rows. Cp needs `noise`."""
    data, branch = study.data, study.branch_of(position)
    kind, misfit = likelihood_of(branch, data), measure_misfit(branch, fit, data)
    last = dissect(study.at(position)).last
    prior = branch.family.prior(last) if branch.sees_through else None
    doubts = [*df.diagnostics, *study.doubts(position), *([misfit.doubt] if misfit.doubt else [])]
    doubts += assumed_likelihood(branch, data)
    responses = max(data.n_classes - 1, 1)
    log_likelihood, deviance = misfit.log_likelihood, misfit.deviance
    penalized = branch.family.prior(last) != "flat"
    if not penalized and any(doubt.code == "separation" for doubt in doubts):
        log_likelihood = deviance = None
    # A regression on a table of counts may have a parameter a row. Any other model is then memorizing.
    saturated = df.value > MAX_DF_SHARE * responses * (max(data.n, misfit.n) if prior else data.n)
    if misfit.n < data.n / 2:
        message = (
            f"Weights are frequencies here, and they sum to {misfit.n:.3g} on {data.n} rows, so the criteria "
            "see too little data. Scale them to sum to the number of observations."
        )
        doubts.append(Diagnostic("small-weights", message))
    withheld = saturated and prior != "flat"  # R gives them for maximum likelihood, and so do we.
    if saturated and log_likelihood is not None:
        verdict = "They are withheld." if withheld else "Prefer AICc, or a held-out error."
        message = f"With {df.value:.3g} df on {data.n} rows, AIC and BIC charge too little. {verdict}"
        doubts.append(Diagnostic("near-interpolation", message))

    values: dict[str, float | None] = dict.fromkeys((*LIKELIHOOD_CRITERIA, "cp", "gcv"))
    if log_likelihood is not None and not withheld:
        values |= likelihood_criteria(
            log_likelihood,
            df.value,
            misfit.n,
            gaussian=kind == "gaussian",
            n_columns=study.count_columns(position),
            intercept_df=responses * branch.family.has_intercept(last),
        )
        if prior is None:
            values["dic"] = None
    if deviance is not None:
        total = float(data.weight_or_ones.sum())
        if not (saturated and misfit.doubt and misfit.doubt.code == "near-interpolation"):
            values["gcv"] = gcv(deviance, df.value, total, data.n)
        if kind in ("categorical", "poisson"):
            values["cp"] = mallows_cp(deviance, df.value, total, 1.0)
        elif noise is not None and not is_rounding(noise.variance * data.n, data):
            values["cp"] = mallows_cp(deviance, df.value, total, noise.variance)
            doubts += noise.doubts
    return Criteria(
        log_likelihood=log_likelihood,
        likelihood=None if kind == "none" else kind,
        df=df.value,
        n=misfit.n,
        diagnostics=merge(doubts),
        **values,
    )
