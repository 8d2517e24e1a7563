"""Every setting of a study under one information criterion or the VC bound."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from wiggleroom._core.criteria import CRITERIA, LIKELIHOOD_CRITERIA
from wiggleroom._core.data import Dataset
from wiggleroom._core.diagnostics import Diagnostic, merge
from wiggleroom._core.losses import LOSSES
from wiggleroom._core.names import deviance_name, loss_name
from wiggleroom._core.predictions import Predictions
from wiggleroom._core.results import Estimate
from wiggleroom._core.types import Floats
from wiggleroom._measures.branches import Branch
from wiggleroom._measures.criteria import criteria_of, explain_dic
from wiggleroom._measures.df import estimate_df
from wiggleroom._measures.likelihood import likelihood_of
from wiggleroom._measures.noise import Noise
from wiggleroom._measures.study import Study
from wiggleroom._measures.training import score_training

CHOICES = ("error", *CRITERIA, "srm")


@dataclass(kw_only=True, eq=False)
class Judgement:
    """Arrays run over settings, and dictionaries are by position.

    Attributes
    ----------
    values
        NaN where the criterion is withheld or the setting failed.
    capacity
        What the VC bound charges for; NaN under any other criterion.
    """

    values: Floats
    capacity: Floats
    training_error: Floats
    df: dict[int, Estimate] = field(default_factory=dict)
    doubts: dict[int, tuple[Diagnostic, ...]] = field(default_factory=dict)
    failures: dict[int, Exception] = field(default_factory=dict)

    def why_none(self) -> Exception:
        """For a study in which no setting has a finite value."""
        if len(self.failures) == len(self.values):
            return self.failures[0]
        reasons = [doubts[-1].message for doubts in self.doubts.values() if doubts]
        return ValueError(reasons[0] if reasons else "It is infinite or undefined with so few rows.")


def judge(study: Study, criterion: str, noise: Noise, n_settings: int) -> Judgement:
    """`n_settings` counts all that the choice is among, since a VC bound must hold for them together."""
    data, missing = study.data, np.full(len(study), np.nan)
    result = Judgement(values=missing.copy(), capacity=missing.copy(), training_error=missing)
    if criterion != "srm" or not data.n_classes:
        study.inspect()
        for position, df in estimate_df(study, range(len(study)), noise).items():
            if isinstance(df, Exception):
                result.failures[position] = df
            else:
                result.df[position] = df

    def apply_criterion(positions: list[int], fits: Predictions) -> None:
        for index, position in enumerate(positions):
            if position in result.df:
                df, shared_noise = result.df[position], noise if criterion == "cp" else None
                criteria = criteria_of(study, position, fits[[index]], df, shared_noise)
                result.doubts[position] = (
                    explain_dic(criteria) if criterion == "dic" else criteria
                ).diagnostics
                if (value := getattr(criteria, criterion)) is not None:
                    result.values[position] = value

    loss = LOSSES["zero_one" if data.n_classes else "squared"]
    if criterion == "srm":
        training = score_training(study, [loss])
    else:
        training = score_training(study, [loss], apply_criterion)
    result.failures |= training.failures
    result.training_error = training.matrices[0].means
    if criterion == "srm":
        _apply_bound(study, result, n_settings)
    return result


def _apply_bound(study: Study, result: Judgement, n_settings: int) -> None:
    from wiggleroom.vc._srm import srm_bound  # The VC package is not loaded unless it is used.

    for position in set(range(len(study))) - result.failures.keys():
        df = result.df.get(position)
        error = float(result.training_error[position])
        bound = srm_bound(study.at(position), study.data, error, df.value if df else None, n_settings)
        result.values[position] = np.nan if bound.value is None else bound.value
        result.capacity[position] = np.nan if bound.capacity is None else bound.capacity
        result.doubts[position] = merge(
            df.diagnostics if df else (), study.doubts(position), bound.diagnostics
        )


def criterion_scale(branch: Branch, data: Dataset, criterion: str) -> str | None:
    """What a criterion that reads like an error is measured in. The choice of loss does not change it."""
    if criterion == "srm":
        return loss_name("zero_one" if data.n_classes else "squared")
    return deviance_name(likelihood_of(branch, data)) if criterion in ("cp", "gcv") else None


def check_comparable(studies: Iterable[Study], criterion: str) -> None:
    """A density and a probability of counts are in different units, and so are their deviances."""
    kinds = {likelihood_of(branch, study.data): branch.name for study in studies for branch in study.branches}
    rivals = {"gaussian"} if criterion in LIKELIHOOD_CRITERIA else {"gaussian", "none"}
    if criterion in CRITERIA and "poisson" in kinds and (other := sorted(rivals & kinds.keys())):
        raise ValueError(
            f"{criterion} cannot rank a count likelihood ({kinds['poisson']}) against a density "
            f"({kinds[other[0]]}). Use criterion='error', which scores both with one loss."
        )
