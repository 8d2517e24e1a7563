"""The error of fits on fewer rows, scored on the same rows at every size."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from wiggleroom._core.diagnostics import Diagnostic, first_of_each_code, merge
from wiggleroom._core.loss_matrix import LossMatrix
from wiggleroom._core.losses import BaseLoss
from wiggleroom._core.splits import Fold
from wiggleroom._core.types import Ints
from wiggleroom._core.uncertainty import Uncertainty
from wiggleroom._engine.candidate import Candidate
from wiggleroom._engine.evaluation import Evaluation
from wiggleroom._engine.scheduler import OutOfTime, Plan, attempt, together
from wiggleroom._engine.setup import Setup
from wiggleroom._methods.error import error_estimate
from wiggleroom._methods.folds import score_on_folds
from wiggleroom._methods.forecast import Laws, LearningCurve
from wiggleroom._methods.held_out import folds_for, score_held_out, try_shortcut
from wiggleroom._methods.paths import refit
from wiggleroom._methods.subsamples import draw_samples, samples_against_the_rest, thinned
from wiggleroom._methods.uncertainty import uncertainty_of
from wiggleroom._parallel.jobs import WorkerFailure

N_HALVINGS = 4
MIN_ROWS = 10
MAX_DRAWS = 5
MAX_SAMPLES = 20  # The most that a shortcut may take to cover the rows.
ENOUGH_ROWS = 20_000  # Over all draws. Large tables need fewer.
NEARLY_ALL = 0.75  # Folds that train on this share of a size stand for it, as they do for all rows.


@dataclass(frozen=True, kw_only=True, eq=False)
class Point:
    """One size's held-out losses, as a matrix of one setting. Its fits saw `n_fitted` rows, typically."""

    matrix: LossMatrix
    training_error: float
    n_fitted: float
    is_out_of_bag: bool = False
    uncertainty: Uncertainty | None = None
    n_fits: int = 0
    diagnostics: tuple[Diagnostic, ...] = ()


def trace_curve(
    candidate: Candidate,
    setup: Setup,
    loss: BaseLoss,
    sizes: Sequence[int] | None = None,
    *,
    n_draws: int | None = None,
    max_folds: int | None = None,
    whole: Point | None = None,
) -> Plan[LearningCurve]:
    """For a candidate of one setting, at ascending `sizes`. One that fails is NaN, with a diagnostic.

    For less work, give fewer sizes, and the `whole` table's point if it is in hand. A size of up to half the
    rows takes two fits for each of `n_draws`, or out of bag enough to cover the rows. Under the user's `cv`,
    or a loss with no value per row, it takes one for each of the last `max_folds` folds.
    """
    n, folds = setup.data.n, folds_for(setup, loss)
    n_draws = n_draws or int(np.clip(ENOUGH_ROWS // n, 1, MAX_DRAWS))
    if sizes is None:
        top = _label(n, typical_size(folds, n))
        smaller = [top >> halvings for halvings in range(N_HALVINGS, 0, -1)]
        sizes = [*(size for size in smaller if size >= min(MIN_ROWS, max(top // 2, 2))), n]

    if whole is None and n in sizes:
        whole = yield from _on_all_rows(candidate, setup, loss)

    def measure(size: int) -> Plan[Point]:
        if size == n and whole is not None:
            return whole
        # Up to half the rows, a plain fit scores more rows than a shortcut does. But out-of-bag errors run
        # high, and would bend the curve if only its end had them.
        is_out_of_bag = whole is not None and whole.is_out_of_bag
        if size * (MAX_SAMPLES if is_out_of_bag else 2) > n:
            point = yield from _by_shortcut(candidate, setup, loss, size, n_draws)
            if point is not None:
                return point
        splits = samples_against_the_rest(setup, size, n_draws) if loss.per_row else []
        splits = splits or thinned(folds, size, setup)[-(max_folds or 0) :]
        return (yield from _on_folds(candidate, setup, loss, splits, len(folds) - len(splits)))

    points = yield from together(*(attempt(measure(size)) for size in sizes))
    return _as_curve(dict(zip(sizes, points, strict=True)), loss, setup.data.n_classes)


def _on_all_rows(candidate: Candidate, setup: Setup, loss: BaseLoss) -> Plan[Point]:
    evaluation, n = (yield from score_held_out(candidate, setup, [loss])), setup.data.n
    final = yield from refit(candidate, setup, 0, evaluation.paths, losses=[loss])
    error = error_estimate(evaluation, 0, candidate, setup, final)
    return Point(
        matrix=evaluation.matrices[0],
        training_error=float(final.training[0][0]),
        n_fitted=n if evaluation.by_fold is None else typical_size(evaluation.by_fold.folds, n),
        is_out_of_bag=evaluation.method == "oob",
        uncertainty=error._uncertainty,
        n_fits=evaluation.n_fits + final.n_fits,
        diagnostics=error.diagnostics,
    )


def _on_folds(
    candidate: Candidate, setup: Setup, loss: BaseLoss, folds: Sequence[Fold], first: int
) -> Plan[Point]:
    """`first` is the first fold's number among all, by which a loss with no value per row is paired."""
    scored = yield from score_on_folds(
        candidate, replace(setup, scores_training_rows=True), [loss], folds, "kfold"
    )
    if not np.isfinite(scored.errors[0]):
        raise scored.why_no_error(0)
    assert scored.by_fold is not None
    matrix = scored.matrices[0]
    if not loss.per_row:
        matrix = replace(matrix, columns=matrix.columns + first)
    return Point(
        matrix=matrix,
        training_error=float(np.nanmean(scored.by_fold.training[0])),
        n_fitted=typical_size(folds, setup.data.n),
        n_fits=scored.n_fits,
        diagnostics=merge(scored.diagnostics.get(0, ()), scored.common),
    )


def _by_shortcut(
    candidate: Candidate, setup: Setup, loss: BaseLoss, size: int, n_draws: int
) -> Plan[Point | None]:
    """Each row's mean loss when left out of samples that cover the rows. None unless all have a shortcut."""
    if not (candidate.has_shortcut and setup.leaves_out_rows and loss.per_row):
        return None
    data, count = setup.data, max(int(np.ceil(0.98 * setup.data.n / size)), 2)
    samples = draw_samples(data, size, count, max(2 * n_draws // count, 1), setup.seed)
    parts = yield from together(*(_leave_out_within(candidate, setup, loss, rows) for rows in samples))
    if any(part is None for part in parts):
        return None
    rows = np.concatenate([rows[part.matrix.columns] for rows, part in zip(samples, parts, strict=True)])
    scored, places = np.unique(rows, return_inverse=True)
    sums = np.bincount(places, np.concatenate([part.matrix.losses[0] for part in parts]))
    return Point(
        matrix=LossMatrix.of_rows((sums / np.bincount(places))[None], data, scored),
        training_error=float(np.mean([part.training_error for part in parts])),
        n_fitted=len(samples[0]),
        n_fits=sum(part.n_fits for part in parts),
        diagnostics=merge(*(part.diagnostics for part in parts)),
    )


def _leave_out_within(candidate: Candidate, setup: Setup, loss: BaseLoss, rows: Ints) -> Plan[Point | None]:
    inner = replace(setup, data=setup.data.take(rows), method="auto")
    if inner.data.n_classes != setup.data.n_classes:
        return None
    found = yield from try_shortcut(candidate, inner, [loss])
    if not isinstance(found, Evaluation) or not np.isfinite(found.errors[0]):
        return None
    final = yield from refit(candidate, inner, 0, found.paths, losses=[loss])
    return Point(
        matrix=found.matrices[0],
        training_error=float(final.training[0][0]),
        n_fitted=len(rows),
        n_fits=found.n_fits + final.n_fits,
        diagnostics=final.diagnostics.get(0, ()),
    )


def typical_size(folds: Sequence[Fold], n: int) -> float:
    return float(np.exp(np.mean([np.log(len(fold.training_rows(n))) for fold in folds])))


def _label(size: int, n_fitted: float) -> int:
    return size if n_fitted >= NEARLY_ALL * size else round(n_fitted)


def _as_curve(outcomes: dict[int, Point | Exception], loss: BaseLoss, n_classes: int) -> LearningCurve:
    failures = {size: each for size, each in outcomes.items() if isinstance(each, Exception)}
    for size, failure in reversed(failures.items()):
        if size == max(outcomes) or isinstance(failure, WorkerFailure | OutOfTime):
            raise failure
    measured = [(size, each) for size, each in outcomes.items() if isinstance(each, Point)]
    by_label = {_label(size, point.n_fitted): point for size, point in measured}
    points = [by_label[label] for label in sorted(by_label)]
    rows = [
        (label, point.training_error, point.matrix.means[0], point.matrix.standard_errors[0])
        for label, point in by_label.items()
    ]
    rows += [(size, np.nan, np.nan, np.nan) for size in failures]
    table = pd.DataFrame(rows, columns=["n_rows", "training_error", "error", "error_se"])
    failed = [
        Diagnostic("size-failed", f"There is no error at {size} rows: {failure}")
        for size, failure in reversed(failures.items())
    ]
    return LearningCurve(
        table=table.sort_values("n_rows", ignore_index=True),
        loss=loss.name,
        diagnostics=first_of_each_code(merge(*(point.diagnostics for point in reversed(points)), failed)),
        _laws=_fit_laws(points),
        _uncertainty=points[-1].uncertainty or uncertainty_of(points[-1].matrix, loss, n_classes, 0.0),
        _n_fits=sum(point.n_fits for _, point in measured),
    )


def _fit_laws(points: Sequence[Point]) -> Laws | None:
    last = points[-1]
    usable = [*(point for point in points if point.n_fitted < last.n_fitted), last]
    if len(usable) < 2 or not np.isfinite(last.matrix.means[0]):
        return None
    matrix = LossMatrix.join([point.matrix for point in usable])
    return Laws.fit(np.array([point.n_fitted for point in usable]), matrix)
