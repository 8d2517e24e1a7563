"""The errors of a study's settings, whatever method gave them."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np

from wiggleroom._core.data import Dataset
from wiggleroom._core.diagnostics import Diagnostic, merge
from wiggleroom._core.loss_matrix import LossMatrix
from wiggleroom._core.losses import Loss, loss_diagnostics
from wiggleroom._core.results import Estimate
from wiggleroom._core.splits import Fold
from wiggleroom._core.types import Floats
from wiggleroom._measures.fits import Outcome
from wiggleroom._measures.study import Study


@dataclass(kw_only=True, eq=False)
class FoldRecord:
    """Each fold by itself, as `GridSearchCV` reports it. Arrays are settings x folds, with one a loss."""

    folds: list[Fold]
    test: list[Floats]
    training: list[Floats]
    fit_seconds: Floats
    score_seconds: Floats


@dataclass(kw_only=True, eq=False)
class Scores:
    """Filled in by one method.

    Attributes
    ----------
    matrices
        One for each of `losses`. The first decides; the others are along for the ride.
    notes
        Doubts that concern every setting.
    doubts, guards, failures
        By position. `guards` are those that a shortcut failed.
    """

    study: Study
    losses: Sequence[Loss]
    method: str
    matrices: list[LossMatrix] = field(default_factory=list)
    exact: bool = False
    n_fits: int = 0
    record: FoldRecord | None = None
    notes: list[Diagnostic] = field(default_factory=list)
    doubts: defaultdict[int, list[Diagnostic]] = field(default_factory=lambda: defaultdict(list))
    guards: dict[int, Diagnostic] = field(default_factory=dict)
    failures: dict[int, Exception] = field(default_factory=dict)

    @property
    def needs(self) -> set[str]:
        return {loss.needs for loss in self.losses}

    def count(self, outcome: Outcome) -> None:
        """Keep the costs, failures and doubts of one more fit."""
        self.n_fits += outcome.n_fits
        self.failures = outcome.failures | self.failures
        for position, doubts in outcome.doubts.items():
            self.doubt([position], doubts)

    def doubt(self, positions: Iterable[int], doubts: Sequence[Diagnostic]) -> None:
        for position in positions if doubts else ():
            self.doubts[position] = list(merge(self.doubts[position], doubts))

    def diagnostics(self, position: int) -> tuple[Diagnostic, ...]:
        matrix, study = self.matrices[0], self.study
        of_loss: tuple[Diagnostic, ...] = ()
        if matrix.per_row:
            rows = study.data.rows[matrix.columns]
            of_loss = loss_diagnostics(
                self.losses[0],
                matrix.losses[position],
                matrix.weight,
                lambda at: study.context.name_row(rows[at]),
            )
        if self.method in ("loo", "alo") and self.losses[0].name == "zero_one":
            of_loss += _tipping_doubts(matrix[[position]], study.data)
        guard = [self.guards[position]] if position in self.guards else []
        everything = merge(guard, self.doubts[position], study.doubts(position), self.notes, of_loss)
        return tuple({doubt.code: doubt for doubt in reversed(everything)}.values())[::-1]

    def why_no_error(self, position: int) -> Exception:
        """For a setting whose error is NaN."""
        if position in self.failures:
            return self.failures[position]
        name = self.losses[0].name
        hints = {
            "poisson": "the model predicted a negative count",
            "roc_auc": "no fold holds two classes; use fewer folds",
        }
        return ValueError(
            f"The loss {name!r} is undefined: {hints.get(name, 'a prediction or loss is NaN')}."
        )

    def estimate(self, position: int) -> Estimate:
        matrix, context = self.matrices[0], self.study.context
        if np.isnan(value := matrix.means[position]):
            raise self.why_no_error(position)
        pointwise = None
        if matrix.per_row:
            pointwise = np.full(context.n_input, np.nan)
            pointwise[context.data.rows[matrix.columns]] = matrix.losses[position]
        return Estimate(
            value=float(value),
            standard_error=number_or_none(matrix[[position]].standard_errors[0]),
            method=self.method,
            exact=self.exact,
            n_fits=self.n_fits,
            diagnostics=self.diagnostics(position),
            pointwise=pointwise,
        )


def _tipping_doubts(matrix: LossMatrix, data: Dataset) -> tuple[Diagnostic, ...]:
    shares = np.bincount(data.target, data.weight_or_ones) / data.weight_or_ones.sum()
    if not matrix.means[0] - 2 * matrix.standard_errors[0] > 1 - shares.min():
        return ()
    message = (
        "This is worse than always guessing one class. Leaving a row out tips balanced classes against it, "
        "which a model that has learned little then follows. Pass cv=10, or use the Brier loss."
    )
    return (Diagnostic("balanced-classes", message),)


def skipped_doubt(skipped: int, count: int, cause: Exception) -> Diagnostic:
    message = f"The model failed on {skipped} of {count} resamples, which were skipped: {cause}"
    return Diagnostic("resamples-skipped", message)


def number_or_none(value: float) -> float | None:
    return float(value) if np.isfinite(value) else None
