"""The error of fits on fewer rows, scored on the same rows at every size."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from wiggleroom._core.data import Dataset
from wiggleroom._core.diagnostics import Diagnostic, first_of_each_code, merge
from wiggleroom._core.loss_matrix import LossMatrix
from wiggleroom._core.losses import BaseLoss
from wiggleroom._core.splits import Fold, is_ordered
from wiggleroom._core.types import Ints
from wiggleroom._engine.candidate import Candidate
from wiggleroom._engine.evaluation import Evaluation
from wiggleroom._engine.scheduler import OutOfTime, Plan, attempt, ready, together
from wiggleroom._engine.setup import Setup
from wiggleroom._engine.steps import forget_steps
from wiggleroom._methods.error import error_estimate
from wiggleroom._methods.folds import score_on_folds
from wiggleroom._methods.forecast import Laws, LearningCurve
from wiggleroom._methods.held_out import folds_for, score_held_out, try_shortcut
from wiggleroom._methods.paths import refit
from wiggleroom._parallel.jobs import WorkerFailure

N_HALVINGS = 4
MIN_ROWS = 10
MAX_DRAWS = 5
ENOUGH_ROWS = 20_000  # Over all draws. Large tables need fewer.
NEARLY_ALL = 0.75  # Folds that train on this share of a size stand for it, as they do for all rows.


@dataclass(frozen=True, kw_only=True, eq=False)
class Point:
    """One size's held-out losses, as a matrix of one setting. Its fits saw `n_fitted` rows, typically."""

    matrix: LossMatrix
    training_error: float
    n_fitted: float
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
    rows takes two fits for each of `n_draws`. Under the user's `cv`, or a loss with no value per row, it
    takes one for each of the last `max_folds` folds.
    """
    n, folds = setup.data.n, folds_for(setup, loss)
    n_draws = n_draws or int(np.clip(ENOUGH_ROWS // n, 1, MAX_DRAWS))
    if sizes is None:
        top = _label(n, typical_size(folds, n))
        smaller = [top >> halvings for halvings in range(N_HALVINGS, 0, -1)]
        sizes = [*(size for size in smaller if size >= min(MIN_ROWS, max(top // 2, 2))), n]

    def measure(size: int) -> Plan[Point]:
        if size < n:
            return _on_fewer_rows(candidate, setup, loss, size, folds, n_draws, max_folds)
        return _on_all_rows(candidate, setup, loss) if whole is None else ready(whole)

    points = yield from together(*(attempt(measure(size)) for size in sizes))
    return _as_curve(dict(zip(sizes, points, strict=True)), loss)


def _on_all_rows(candidate: Candidate, setup: Setup, loss: BaseLoss) -> Plan[Point]:
    evaluation, n = (yield from score_held_out(candidate, setup, [loss])), setup.data.n
    final = yield from refit(candidate, setup, 0, evaluation.paths, losses=[loss])
    return Point(
        matrix=evaluation.matrices[0],
        training_error=float(final.training[0][0]),
        n_fitted=n if evaluation.by_fold is None else typical_size(evaluation.by_fold.folds, n),
        n_fits=evaluation.n_fits + final.n_fits,
        diagnostics=error_estimate(evaluation, 0, candidate, setup, final).diagnostics,
    )


def _on_fewer_rows(
    candidate: Candidate,
    setup: Setup,
    loss: BaseLoss,
    size: int,
    folds: Sequence[Fold],
    n_draws: int,
    max_folds: int | None,
) -> Plan[Point]:
    """Up to half the rows, a plain fit scores more rows than a shortcut would, and costs no more."""
    data = setup.data
    orders = [_shuffle(data, np.arange(data.n), [setup.seed, 3, draw]) for draw in range(n_draws)]
    samples = [np.sort(rows) for order in orders for rows in (order[:size], order[-size:])]
    if 2 * size > data.n and candidate.has_shortcut and setup.leaves_out_rows and loss.per_row:
        point = yield from _by_shortcut(candidate, setup, loss, samples)
        if point is not None:
            return point
    splits = [Fold(_unseen(data, rows), rows) for rows in samples]
    is_free = setup.cv is None and loss.per_row and 2 * size <= data.n
    if not is_free or not all(len(split.test) for split in splits):
        splits = _thinned(folds, size, setup)[-(max_folds or 0) :]
    scored = yield from score_on_folds(
        candidate, replace(setup, scores_training_rows=True), [loss], splits, "kfold"
    )
    if not np.isfinite(scored.errors[0]):
        raise scored.why_no_error(0)
    assert scored.by_fold is not None
    matrix = scored.matrices[0]
    if not loss.per_row:  # Folds are paired by their numbers among all.
        matrix = replace(matrix, columns=matrix.columns + len(folds) - len(splits))
    return Point(
        matrix=matrix,
        training_error=float(np.nanmean(scored.by_fold.training[0])),
        n_fitted=typical_size(splits, data.n),
        n_fits=scored.n_fits,
        diagnostics=merge(scored.diagnostics.get(0, ()), scored.common),
    )


def _by_shortcut(
    candidate: Candidate, setup: Setup, loss: BaseLoss, samples: list[Ints]
) -> Plan[Point | None]:
    """Each row's mean loss when left out of the samples that hold it. None unless all have a shortcut."""
    data = setup.data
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
    try:
        found = yield from try_shortcut(candidate, inner, [loss])
        if not isinstance(found, Evaluation) or not np.isfinite(found.errors[0]):
            return None
        final = yield from refit(candidate, inner, 0, found.paths, losses=[loss])
    finally:
        forget_steps(inner.key)
    return Point(
        matrix=found.matrices[0],
        training_error=float(final.training[0][0]),
        n_fitted=len(rows),
        n_fits=found.n_fits + final.n_fits,
        diagnostics=final.diagnostics.get(0, ()),
    )


def _shuffle(data: Dataset, rows: Ints, seed: list[int]) -> Ints:
    """A random order in which groups stay together, or else each class is spread evenly."""
    rng = np.random.default_rng(seed)
    rows = rng.permutation(rows)
    if data.groups is not None:
        return rows[np.argsort(rng.permutation(data.groups.max() + 1)[data.groups[rows]], kind="stable")]
    if not data.n_classes:
        return rows
    labels = data.target[rows]
    ranks = pd.Series(labels).groupby(labels).cumcount().to_numpy()
    return rows[np.argsort((ranks + 0.5) / np.bincount(labels)[labels], kind="stable")]


def _unseen(data: Dataset, training: Ints) -> Ints:
    units = np.arange(data.n) if data.groups is None else data.groups
    return np.flatnonzero(~np.isin(units, units[training]))


def _thinned(folds: Sequence[Fold], size: int, setup: Setup) -> list[Fold]:
    """The folds, each with at most `size` of its training rows: the latest, if they are in time order."""
    data, thinned = setup.data, []
    ordered = is_ordered(folds, data.n)
    for number, fold in enumerate(folds):
        rows = fold.training_rows(data.n)
        rows = np.sort(rows) if ordered else _shuffle(data, rows, [setup.seed, 4, number])
        thinned.append(Fold(fold.test, np.sort(rows[-size:])))
    return thinned


def typical_size(folds: Sequence[Fold], n: int) -> float:
    return float(np.exp(np.mean([np.log(len(fold.training_rows(n))) for fold in folds])))


def _label(size: int, n_fitted: float) -> int:
    return size if n_fitted >= NEARLY_ALL * size else round(n_fitted)


def _as_curve(outcomes: dict[int, Point | Exception], loss: BaseLoss) -> LearningCurve:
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
        _n_fits=sum(point.n_fits for _, point in measured),
    )


def _fit_laws(points: Sequence[Point]) -> Laws | None:
    last = points[-1]
    usable = [*(point for point in points if point.n_fitted < last.n_fitted), last]
    if len(usable) < 2 or not np.isfinite(last.matrix.means[0]):
        return None
    matrix = LossMatrix.join([point.matrix for point in usable])
    return Laws.fit(np.array([point.n_fitted for point in usable]), matrix)
