"""Ranks models, each at its best setting."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from wiggleroom._core.data import Dataset
from wiggleroom._core.diagnostics import Diagnostic
from wiggleroom._core.losses import Loss, LossLike, resolve_loss
from wiggleroom._core.options import check_choice
from wiggleroom._core.results import Estimate
from wiggleroom._core.splits import Fold, holdout, holdout_splitter, is_ordered, make_folds
from wiggleroom._core.types import Features
from wiggleroom._measures.branches import variants
from wiggleroom._measures.context import Context, are_classifiers
from wiggleroom._measures.error import check_method
from wiggleroom._measures.noise import Noise
from wiggleroom._measures.shortcuts import has_shortcut
from wiggleroom._measures.study import Study
from wiggleroom._parallel.errands import WorkerFailure
from wiggleroom._parallel.progress import announce
from wiggleroom._selection.candidates import (
    LARGE_TABLE,
    TRAINING_SAMPLE,
    Candidate,
    Entry,
    Rules,
    describe,
    evaluate,
    read_entries,
)
from wiggleroom._selection.comparison import Comparison, Training
from wiggleroom._selection.criterion import CHOICES, check_comparable, criterion_scale
from wiggleroom._selection.familiar import familiar_terms
from wiggleroom._selection.picking import rank_order, simplest_of
from wiggleroom._selection.ranking import ranked_table, ranking_doubts, settings_table
from wiggleroom._selection.winner import error_on_test_rows, expected_loss, selected_error

HOLDOUT_SHARE, MAX_HOLDOUT = 0.2, 50_000


def compare(
    models: Mapping[str, Any],
    X: Features,
    y: ArrayLike,
    *,
    criterion: str = "error",
    method: str = "auto",
    df: bool = True,
    test_size: float | None = None,
    loss: LossLike = None,
    sample_weight: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    cv: Any = None,
    n_resamples: int | None = None,
    noise_variance: float | Estimate | None = None,
    n_jobs: int | None = None,
    random_state: Any = 0,
    progress: bool = False,
) -> Comparison:
    """Tune and rank models, and say which cannot be told from the winner and what error to expect of it.

    Parameters
    ----------
    models : dict
        Name: estimator, or name: (estimator, param_grid). `default_models` gives a standard panel. A model
        that fails keeps its row, with the reason.
    X : array, sparse matrix or data frame
    y : array
    criterion : str
        What ranks the models: ``"error"``, which is best for unlike models, or ``"aic"``, ``"aicc"``,
        ``"bic"``, ``"ric"``, ``"mdl"``, ``"dic"``, ``"cp"``, ``"gcv"`` or ``"srm"``.
    method : str
        How errors are estimated, as in `prediction_error`. With ``"auto"``, each model gets its own cheapest
        method; above 100,000 rows, all share one holdout if any needs refits.
    df : bool
        False skips the degrees of freedom, and so the refits that simulate them.
    test_size : float or int, optional
        Set these rows aside before anything is fitted, and score the winner on them once. They are whole
        groups with `groups`, and the latest rows with an ordered `cv`.
    loss, sample_weight, groups, cv, n_resamples, noise_variance, n_jobs, random_state, progress
        As in `prediction_error`. `cv` puts all models on the same folds.
    """
    entries = read_entries(models)
    context = Context.check(
        X,
        y,
        classify=are_classifiers([model for entry in entries.values() for model in variants(*entry)]),
        sample_weight=sample_weight,
        groups=groups,
        random_state=random_state,
        n_jobs=n_jobs,
        progress=progress,
        cv=cv,
        n_resamples=n_resamples,
    )
    return compare_in(
        context,
        lambda _: entries,
        criterion=criterion,
        method=method,
        df=df,
        test_size=test_size,
        loss=loss,
        noise_variance=noise_variance,
    )


def compare_in(
    context: Context,
    make_entries: Callable[[Dataset], dict[str, Entry]],
    *,
    criterion: str,
    df: bool,
    test_size: float | None,
    loss: LossLike,
    method: str = "auto",
    noise_variance: float | Estimate | None = None,
) -> Comparison:
    """`make_entries` never sees the rows that are set aside, so that even a grid owes them nothing."""
    check_choice("criterion", criterion, CHOICES)
    check_method(method, context.cv)
    whole, test, splitter = context.data, None, None
    if test_size is not None:
        test, splitter = _set_aside(context, test_size)
        context = replace(context, data=whole.take(test.training_rows(whole.n)))
    entries = make_entries(context.data)
    studies, failures = _plan(context, entries)
    check_comparable(studies.values(), criterion)
    has_proba = all(study.offers("predict_proba") for study in studies.values())
    chosen, notes = resolve_loss(loss, whole, has_proba=has_proba), []
    if test is not None and not chosen.per_row and np.ptp(whole.target[test.test]) == 0:
        raise ValueError(f"test_size={test_size} sets aside only one class, which has no AUC. Raise it.")
    is_large = context.data.n > LARGE_TABLE and method == "auto" and context.cv is None
    if is_large and not (context.leaves_out_rows and all(map(has_shortcut, studies.values()))):
        context, note = _fewer_refits(context, chosen)
        studies, notes = _plan(context, entries)[0], [note]
    noise, n_settings = Noise(context, noise_variance), sum(map(len, studies.values()))
    rules = Rules(
        loss=chosen, criterion=criterion, method=method, with_df=df, noise=noise, n_settings=n_settings
    )

    ranked = _rank(studies, rules, failures)
    table, winner = ranked_table(ranked, failures, criterion), ranked[0]
    tied = np.flatnonzero(table["tied"].eq(True) & table["df"].notna() & df)
    simplest = (
        simplest_of(tied, np.arange(len(table), dtype=float), table["df"].to_numpy()) if len(tied) else None
    )
    return Comparison(
        table=table,
        settings=settings_table(entries, ranked, criterion),
        best=winner.name,
        simplest=None if simplest is None else table.index[simplest],
        models={each.name: each.study.refit(each.best).model for each in ranked},
        selected_error=selected_error(ranked, chosen) if criterion == "error" else None,
        test_error=None if test is None else error_on_test_rows(winner, whole, test, chosen),
        familiar=familiar_terms(winner, lambda name: expected_loss(ranked, name)),
        criterion=criterion,
        loss=chosen.name,
        task="classification" if whole.n_classes else "regression",
        n_rows=context.data.n,
        diagnostics=(*notes, *ranking_doubts(ranked)),
        _criterion_scale=criterion_scale(winner.study.branch_of(winner.best), whole, criterion),
        _training=Training(
            weighted=whole.weight is not None,
            has_zero_weights=whole.n < context.n_input,
            grouped=whole.groups is not None,
            is_pandas=isinstance(whole.X, pd.DataFrame | pd.Series),
            n_set_aside=whole.n - context.data.n,
            splitter=splitter,
        ),
    )


def _set_aside(context: Context, test_size: float) -> tuple[Fold, Any]:
    """The test rows, and the splitter that drew them unless they are the latest."""
    data, cv = context.data, context.cv
    ordered = cv is not None and not isinstance(cv, Integral)
    ordered = ordered and is_ordered(make_folds(data, cv, context.seed), data.n)
    test = holdout(data, test_size, context.seed, latest=ordered)
    rest = data.target[test.training_rows(data.n)]
    if len(rest) < 2 or (data.n_classes and (rest == rest[0]).all()):
        raise ValueError(f"test_size={test_size} leaves too few rows or classes to train on.")
    if data.groups is not None and not ordered and np.ptp(data.groups[test.training_rows(data.n)]) == 0:
        raise ValueError(f"test_size={test_size} leaves only one group, and comparing models takes two.")
    return test, None if ordered else holdout_splitter(data, test_size, context.seed)


def _plan(context: Context, entries: dict[str, Entry]) -> tuple[dict[str, Study], dict[str, Exception]]:
    studies, failures = {}, {}
    for name, (model, settings) in entries.items():
        try:
            studies[name] = Study(context, model, settings, str(name))
        except ValueError as failure:  # Its grid names a parameter that it lacks.
            failures[name] = failure
    return studies, dict(failures)


def _fewer_refits(context: Context, loss: Loss) -> tuple[Context, Diagnostic]:
    data = context.data
    cv: Any = 3  # A loss of whole folds needs several for a standard error.
    how = "3 folds"
    if loss.per_row:
        fold = holdout(data, min(int(HOLDOUT_SHARE * data.n), MAX_HOLDOUT), context.seed + 1)
        cv = [(data.rows[fold.training_rows(data.n)], data.rows[fold.test])]
        how = f"one holdout of {len(fold.test):,} rows"
    message = (
        f"With {data.n:,} rows, all models were scored on {how}, and then fitted on all rows. "
        f"Training errors are from a sample of {TRAINING_SAMPLE:,} rows."
    )
    return replace(context, cv=cv), Diagnostic("large-table", message)


def _rank(studies: dict[str, Study], rules: Rules, failures: dict[str, Exception]) -> list[Candidate]:
    """The candidates that worked, best first. The others are added to `failures`."""
    candidates = []
    progress = any(study.context.runner.progress for study in studies.values())
    with announce("models", len(studies), show=progress) as step:
        for name, study in studies.items():
            try:
                candidates.append(evaluate(name, study, rules))
            except WorkerFailure:
                raise
            except Exception as failure:  # A user's model may raise anything, and the others go on.
                failures[name] = failure
            step.done += 1
    if not candidates:
        reasons = {describe(failure): name for name, failure in reversed(failures.items())}
        listed = "; ".join(f"{name}: {reason}" for reason, name in list(reasons.items())[::-1][:3])
        raise ValueError(f"All models failed. {listed}") from next(iter(failures.values()))
    values = np.array([each.value for each in candidates])
    df = np.array([each.df.value if each.df else np.nan for each in candidates])
    ranked = [candidates[position] for position in rank_order(values, df)]
    if (judgement := ranked[0].judgement) is not None and not np.isfinite(ranked[0].value):
        raise ValueError(f"No model has a finite {rules.criterion}. {judgement.why_none()}")
    return ranked
