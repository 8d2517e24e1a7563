"""The three ways in which a search scores settings: by our measures, a criterion, or plain refits."""

import time
import warnings
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from sklearn.exceptions import FitFailedWarning
from sklearn.metrics import get_scorer_names
from sklearn.model_selection import GridSearchCV

from wiggleroom._core.criteria import LIKELIHOOD_CRITERIA
from wiggleroom._core.diagnostics import Diagnostic, merge
from wiggleroom._core.loss_matrix import LossMatrix
from wiggleroom._core.losses import Truth
from wiggleroom._core.types import Floats
from wiggleroom._measures.error import score_settings
from wiggleroom._measures.noise import Noise
from wiggleroom._measures.scores import Scores
from wiggleroom._measures.shortcuts import has_shortcut
from wiggleroom._measures.study import Study
from wiggleroom._measures.training import score_training
from wiggleroom._parallel.isolation import recorded_warnings
from wiggleroom._selection.criterion import check_comparable, judge
from wiggleroom._selection.picking import akaike_weights
from wiggleroom._selection.scoring import Metric, name_scorers

SHORTCUT_OFF = Diagnostic(
    "shortcut-off", "cv= asks for refits on folds. Without it, one fit would score all these settings."
)


@dataclass(kw_only=True, eq=False)
class Trial:
    """How every setting did.

    Attributes
    ----------
    columns
        Scores and times, named as in `cv_results_`.
    errors, standard_errors
        For each scorer's name: its losses, and the standard error of its score.
    pooled
        The scorers, such as R², whose scale varies by fold, so that their mean over folds is unsteady.
    scores
        Where our measures made them.
    """

    method: str
    n_splits: int
    columns: dict[str, Floats]
    errors: dict[str, LossMatrix] = field(default_factory=dict)
    standard_errors: dict[str, Floats] = field(default_factory=dict)
    pooled: frozenset[str] = frozenset()
    n_fits: int = 0
    scores: Scores | None = None
    df: dict[int, float] = field(default_factory=dict)
    failures: dict[int, Exception] = field(default_factory=dict)
    doubts: dict[int, tuple[Diagnostic, ...]] = field(default_factory=dict)
    notes: tuple[Diagnostic, ...] = ()

    def diagnostics(self, position: int) -> tuple[Diagnostic, ...]:
        own = self.scores.diagnostics(position) if self.scores else self.doubts.get(position, ())
        return merge(own, self.notes)


def try_by_measures(
    study: Study,
    metrics: dict[str, Metric],
    method: str,
    noise: Noise,
    *,
    with_training: bool,
    error_score: float,
) -> Trial:
    """The first of `metrics` decides whether a shortcut's guards pass."""
    start, context = time.perf_counter(), study.context
    losses = [metric.loss for metric in metrics.values()]
    by_row = all(loss.per_row for loss in losses)
    method = "kfold" if method == "auto" and not by_row else method
    scores = score_settings(study, losses, method, noise, with_training=with_training)
    if len(scores.losses) < len(losses):
        raise ValueError(f"method={method!r} cannot give all of these scorers. Use method='auto'.")
    trial = Trial(method=scores.method, n_splits=0, columns={}, n_fits=scores.n_fits, scores=scores)
    trial.failures = dict(scores.failures)
    trial.pooled = frozenset(name for name, metric in metrics.items() if metric.relative)
    record = scores.record if scores.method in ("kfold", "holdout") else None
    if record is None:
        each = np.full((len(study), 1), (time.perf_counter() - start) / len(study))
        trial.columns |= _summarize("fit_time", each) | _summarize("score_time", 0 * each)
        training = score_training(study, losses).matrices if with_training else []
    else:
        trial.n_splits = len(record.folds)
        trial.columns |= _summarize("fit_time", record.fit_seconds) | _summarize(
            "score_time", record.score_seconds
        )

    for which, (name, metric) in enumerate(metrics.items()):
        matrix = scores.matrices[which]
        truth = Truth.of(study.data, matrix.columns if matrix.per_row else slice(None))
        scale = metric.scale(truth) or np.nan
        trial.errors[name] = _as_errors(matrix, metric.loss.name)
        trial.standard_errors[name] = matrix.standard_errors / scale
        if record is None:
            trial.columns[f"mean_test_{name}"] = metric.score(matrix.means, truth)
            trial.columns[f"mean_test_{name}"][list(trial.failures)] = error_score
            spread = trial.standard_errors[name] * np.sqrt(len(matrix.columns) - 1)
            trial.columns[f"std_test_{name}"] = spread
            if with_training:
                on_all_rows = metric.score(training[which].means, Truth.of(study.data))
                trial.columns |= _summarize(f"train_{name}", on_all_rows[:, None])
            continue
        sides = {"test": (record.test[which], [fold.test for fold in record.folds])}
        if with_training:
            sides["train"] = (record.training[which], [f.training_rows(study.data.n) for f in record.folds])
        for side, (means, parts) in sides.items():
            splits = [metric.score(means[:, k], Truth.of(study.data, rows)) for k, rows in enumerate(parts)]
            by_fold = np.column_stack(splits)
            by_fold[np.isnan(by_fold) & np.isin(range(len(study)), list(trial.failures))[:, None]] = (
                error_score
            )
            trial.columns |= {f"split{k}_{side}_{name}": column for k, column in enumerate(by_fold.T)}
            trial.columns |= _summarize(f"{side}_{name}", by_fold)
    could_leave_out = context.data.groups is None and by_row and context.data.weight_or_ones.all()
    if context.cv is not None and could_leave_out and has_shortcut(study):
        trial.notes = (SHORTCUT_OFF,)
    return trial


def try_by_criterion(study: Study, criterion: str, noise: Noise) -> Trial:
    """The score is the criterion negated, so that higher is better."""
    start = time.perf_counter()
    check_comparable([study], criterion)
    judgement = judge(study, criterion, noise, len(study))
    if not np.isfinite(values := judgement.values).any():
        if len(judgement.failures) == len(study):
            raise judgement.why_none()
        raise ValueError(f"No setting has a finite {criterion}. {judgement.why_none()}")
    each = np.full((len(study), 1), (time.perf_counter() - start) / len(study))
    columns = _summarize("fit_time", each) | _summarize("score_time", 0 * each)
    columns |= {"mean_test_score": -values, "std_test_score": np.nan * values, criterion: values}
    if criterion in LIKELIHOOD_CRITERIA:
        columns["delta"], columns["weight"] = akaike_weights(values, criterion)
    if criterion == "srm":
        columns |= {"capacity": judgement.capacity, "training_error": judgement.training_error}
    return Trial(
        method=criterion,
        n_splits=0,
        columns=columns,
        df={position: df.value for position, df in judgement.df.items()},
        failures=judgement.failures,
        doubts=judgement.doubts,
    )


def try_by_refits(search: GridSearchCV, X: Any, y: Any, params: dict[str, Any]) -> Trial:
    """For what only real estimators can do: any callable scorer, any fit parameter, any shape of y."""
    with recorded_warnings() as caught:
        warnings.filterwarnings("ignore", "One or more of the .* scores are non-finite")
        warnings.filterwarnings("always", "Scoring failed")
        warnings.simplefilter("always", FitFailedWarning)
        search.fit(X, y, **params)
    results, n_splits = search.cv_results_, search.n_splits_
    columns = {key: value for key, value in results.items() if key.startswith(("mean_", "std_", "split"))}
    trial = Trial(method="kfold" if n_splits > 1 else "holdout", n_splits=n_splits, columns=columns)
    trial.n_fits = n_splits * len(results["params"])
    for name in (key.removeprefix("mean_test_") for key in columns if key.startswith("mean_test_")):
        matrix = LossMatrix.of_folds(
            -np.column_stack([results[f"split{k}_test_{name}"] for k in range(n_splits)])
        )
        trial.errors[name] = _as_errors(matrix, name_scorers(search.scoring).get(name))
        trial.standard_errors[name] = matrix.standard_errors
    for warning in caught:
        text = str(warning.message).strip()
        if warning.category is FitFailedWarning or text.startswith("Scoring failed"):
            message = f"Some settings failed and rank last. {text.splitlines()[-1]}"
            trial.notes = merge(trial.notes, [Diagnostic("failed", message)])
        else:
            warnings.warn_explicit(warning.message, warning.category, warning.filename, warning.lineno)
    return trial


def _as_errors(matrix: LossMatrix, scorer: Any) -> LossMatrix:
    """A negated score as an error: 1 - score, unless its name or else its sign shows a negated loss."""
    is_named = isinstance(scorer, str) and scorer in get_scorer_names()
    is_loss = scorer.startswith("neg_") if is_named else not (matrix.losses < 0).any()
    return matrix if matrix.per_row or is_loss else replace(matrix, losses=1 + matrix.losses)


def _summarize(name: str, by_fold: Floats) -> dict[str, Floats]:
    with np.errstate(invalid="ignore"):
        return {f"mean_{name}": by_fold.mean(axis=1), f"std_{name}": by_fold.std(axis=1)}
