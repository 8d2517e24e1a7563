"""The three ways in which a search scores settings: by our measures, a criterion, or plain refits."""

import time
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from sklearn.exceptions import FitFailedWarning
from sklearn.metrics import get_scorer_names
from sklearn.model_selection import GridSearchCV

from wiggleroom._core.criteria import LIKELIHOOD_CRITERIA
from wiggleroom._core.data import Dataset
from wiggleroom._core.diagnostics import Diagnostic, merge
from wiggleroom._core.loss_matrix import LossMatrix
from wiggleroom._core.losses import Truth
from wiggleroom._core.types import Floats
from wiggleroom._engine.candidate import Candidate
from wiggleroom._engine.evaluation import Evaluation, FoldScores
from wiggleroom._engine.scheduler import Plan
from wiggleroom._engine.setup import Setup
from wiggleroom._methods.criteria import check_comparable
from wiggleroom._methods.error import score_settings
from wiggleroom._methods.ranking_criterion import why_no_criterion
from wiggleroom._methods.training import score_training
from wiggleroom._parallel.isolation import recorded_warnings
from wiggleroom._selection.picking import akaike_weights
from wiggleroom._selection.scoring import Metric, name_scorers
from wiggleroom._selection.tune import evaluate

SHORTCUT_OFF = Diagnostic(
    "shortcut-off", "cv= asks for refits on folds. Without it, one fit would score all these settings."
)


@dataclass(frozen=True, kw_only=True, eq=False)
class SearchScores:
    """An evaluation in the terms of a search's scorers.

    Attributes
    ----------
    columns
        Scores and times, named as in `cv_results_`.
    errors, standard_errors
        For each scorer's name: its losses, and the standard error of its score.
    pooled
        The scorers, such as R², whose scale varies by fold, so that their mean over folds is unsteady.
    """

    evaluation: Evaluation
    columns: Mapping[str, Floats]
    n_splits: int = 0
    errors: Mapping[str, LossMatrix] = field(default_factory=dict)
    standard_errors: Mapping[str, Floats] = field(default_factory=dict)
    pooled: frozenset[str] = frozenset()


def search_by_metrics(
    candidate: Candidate, setup: Setup, metrics: Mapping[str, Metric], error_score: float
) -> Plan[SearchScores]:
    """The first of `metrics` decides whether a shortcut's guards pass."""
    start, data, losses = time.perf_counter(), setup.data, [metric.loss for metric in metrics.values()]
    by_row = all(loss.per_row for loss in losses)
    if setup.method == "auto" and not by_row:
        setup = replace(setup, method="kfold")
    evaluation = yield from score_settings(candidate, setup, losses)
    if len(evaluation.losses) < len(losses):
        raise ValueError(f"method={setup.method!r} cannot give all of these scorers. Use method='auto'.")
    could_leave_out = by_row and data.groups is None and data.weight_or_ones.all() and candidate.has_shortcut
    if setup.cv is not None and could_leave_out:
        evaluation = replace(evaluation, common=(*evaluation.common, SHORTCUT_OFF))
    matrices = dict(zip(metrics, evaluation.matrices, strict=True))
    spreads = {
        name: matrix.standard_errors / (metrics[name].scale(_truth(matrix, data)) or np.nan)
        for name, matrix in matrices.items()
    }
    failed, by_fold = list(evaluation.failures), evaluation.by_fold
    if by_fold is not None and evaluation.method != "loo":
        n_splits, columns = len(by_fold.folds), _fold_columns(by_fold, metrics, setup, failed, error_score)
    else:
        n_splits, columns = 0, _shared_times(start, len(candidate))
        training = (
            (yield from score_training(candidate, setup, losses)) if setup.scores_training_rows else None
        )
        for which, (name, metric) in enumerate(metrics.items()):
            means = metric.score(matrices[name].means, _truth(matrices[name], data))
            means[failed] = error_score
            columns[f"mean_test_{name}"] = means
            columns[f"std_test_{name}"] = spreads[name] * np.sqrt(len(matrices[name].columns) - 1)
            if training is not None:
                on_all_rows = metric.score(training.matrices[which].means, Truth.of(data))
                columns |= _summarize(f"train_{name}", on_all_rows[:, None])
    return SearchScores(
        evaluation=evaluation,
        columns=columns,
        n_splits=n_splits,
        errors={name: _as_errors(matrix, metrics[name].loss.name) for name, matrix in matrices.items()},
        standard_errors=spreads,
        pooled=frozenset(name for name, metric in metrics.items() if metric.relative),
    )


def search_by_criterion(candidate: Candidate, setup: Setup) -> Plan[SearchScores]:
    """The score is the criterion negated, so that higher is better."""
    start, criterion = time.perf_counter(), setup.criterion
    check_comparable([candidate], setup)
    evaluation, _, _ = yield from evaluate(candidate, setup, None, with_formulas=False)
    if not np.isfinite(values := evaluation.criterion[criterion]).any():
        if len(evaluation.failures) == len(candidate):
            raise evaluation.failures[0]
        raise ValueError(f"No setting has a finite {criterion}. {why_no_criterion(evaluation)}")
    columns = _shared_times(start, len(candidate))
    columns |= {"mean_test_score": -values, "std_test_score": np.nan * values, **evaluation.criterion}
    if criterion in LIKELIHOOD_CRITERIA:
        columns["delta"], columns["weight"] = akaike_weights(values, criterion)
    return SearchScores(evaluation=evaluation, columns=columns)


def search_by_refits(
    search: GridSearchCV, X: Any, y: Any, params: dict[str, Any], known: Sequence[Diagnostic]
) -> SearchScores:
    """For what only real estimators can do: any callable scorer, any fit parameter, any shape of y."""
    with recorded_warnings() as caught:
        warnings.filterwarnings("ignore", "One or more of the .* scores are non-finite")
        warnings.filterwarnings("always", "Scoring failed")
        warnings.simplefilter("always", FitFailedWarning)
        search.fit(X, y, **params)
    failures = []
    for warning in caught:
        text = str(warning.message).strip()
        if warning.category is FitFailedWarning or text.startswith("Scoring failed"):
            failures.append(
                Diagnostic("failed", f"Some settings failed and rank last. {text.splitlines()[-1]}")
            )
        else:
            warnings.warn_explicit(warning.message, warning.category, warning.filename, warning.lineno)
    results, n_splits = search.cv_results_, search.n_splits_
    columns = {key: value for key, value in results.items() if key.startswith(("mean_", "std_", "split"))}
    matrices = {
        name: LossMatrix.of_folds(
            -np.column_stack([results[f"split{k}_test_{name}"] for k in range(n_splits)])
        )
        for name in (key.removeprefix("mean_test_") for key in columns if key.startswith("mean_test_"))
    }
    evaluation = Evaluation(
        method="kfold" if n_splits > 1 else "holdout",
        losses=(),
        matrices=(),
        n_fits=n_splits * len(results["params"]),
        common=merge(failures, known),
    )
    scorers = name_scorers(search.scoring)
    return SearchScores(
        evaluation=evaluation,
        columns=columns,
        n_splits=n_splits,
        errors={name: _as_errors(matrix, scorers.get(name)) for name, matrix in matrices.items()},
        standard_errors={name: matrix.standard_errors for name, matrix in matrices.items()},
    )


def _fold_columns(
    by_fold: FoldScores, metrics: Mapping[str, Metric], setup: Setup, failed: list[int], error_score: float
) -> dict[str, Floats]:
    columns = _summarize("fit_time", by_fold.fit_seconds) | _summarize("score_time", by_fold.score_seconds)
    sides = {"test": (by_fold.test, [fold.test for fold in by_fold.folds])}
    if setup.scores_training_rows:
        sides["train"] = (by_fold.training, [fold.training_rows(setup.data.n) for fold in by_fold.folds])
    for which, (name, metric) in enumerate(metrics.items()):
        for side, (means, parts) in sides.items():
            scores = np.column_stack(
                [metric.score(means[which][:, k], Truth.of(setup.data, rows)) for k, rows in enumerate(parts)]
            )
            scores[failed] = np.where(np.isnan(scores[failed]), error_score, scores[failed])
            columns |= {f"split{k}_{side}_{name}": column for k, column in enumerate(scores.T)}
            columns |= _summarize(f"{side}_{name}", scores)
    return columns


def _shared_times(start: float, n_settings: int) -> dict[str, Floats]:
    """The time since `start`, in equal shares."""
    each = np.full((n_settings, 1), (time.perf_counter() - start) / n_settings)
    return _summarize("fit_time", each) | _summarize("score_time", 0 * each)


def _truth(matrix: LossMatrix, data: Dataset) -> Truth:
    return Truth.of(data, matrix.columns if matrix.per_row else slice(None))


def _as_errors(matrix: LossMatrix, scorer: Any) -> LossMatrix:
    """A negated score as an error: 1 - score, unless its name or else its sign shows a negated loss."""
    is_named = isinstance(scorer, str) and scorer in get_scorer_names()
    is_loss = scorer.startswith("neg_") if is_named else not (matrix.losses < 0).any()
    return matrix if matrix.per_row or is_loss else replace(matrix, losses=1 + matrix.losses)


def _summarize(name: str, by_fold: Floats) -> dict[str, Floats]:
    with np.errstate(invalid="ignore"):
        return {f"mean_{name}": by_fold.mean(axis=1), f"std_{name}": by_fold.std(axis=1)}
