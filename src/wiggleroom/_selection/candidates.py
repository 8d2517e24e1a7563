"""One candidate of a comparison, from its grid to its fitted best setting."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from sklearn.model_selection import ParameterGrid

from wiggleroom._core.data import take_rows
from wiggleroom._core.diagnostics import Diagnostic, merge
from wiggleroom._core.losses import LOSSES, Loss, Truth
from wiggleroom._core.results import Estimate
from wiggleroom._core.types import Floats, Model, Setting
from wiggleroom._measures.df import df_of
from wiggleroom._measures.error import score_settings
from wiggleroom._measures.folds import pool
from wiggleroom._measures.noise import Noise
from wiggleroom._measures.scores import Scores
from wiggleroom._measures.study import Study
from wiggleroom._parallel.errands import WorkerFailure
from wiggleroom._selection.criterion import Judgement, judge
from wiggleroom._selection.picking import grid_edge_doubts, rank_order

LARGE_TABLE = 100_000  # Rows.
TRAINING_SAMPLE = 20_000  # The rows on which a large table's training error is measured.

Entry = tuple[Model, list[Setting]]


@dataclass(frozen=True, kw_only=True)
class Rules:
    """What is the same for every candidate."""

    loss: Loss
    criterion: str
    method: str
    with_df: bool
    noise: Noise
    n_settings: int


@dataclass(kw_only=True, eq=False)
class Candidate:
    """A model at its best setting, which is at `best` in the study."""

    name: str
    scores: Scores
    judgement: Judgement | None
    free_df: Floats
    best: int
    error: Estimate
    training_error: float
    df: Estimate | None
    doubts: tuple[Diagnostic, ...] = field(default=())

    @property
    def study(self) -> Study:
        return self.scores.study

    @property
    def value(self) -> float:
        """What it is ranked by."""
        return self.error.value if self.judgement is None else float(self.judgement.values[self.best])


def read_entries(models: Any) -> dict[str, Entry]:
    """Each name's estimator and settings."""
    if not isinstance(models, Mapping):
        raise TypeError(
            f"models must be a dict of name: estimator or (estimator, grid); got {type(models).__name__}."
        )
    if not models:
        raise ValueError("models is empty. default_models(X, y) gives a standard panel.")
    entries = {}
    for name, entry in models.items():
        if isinstance(entry, tuple | list) and len(entry) != 2:
            raise TypeError(f"models[{name!r}] must be an estimator or a pair (estimator, param_grid).")
        model, grid = entry if isinstance(entry, tuple | list) else (entry, {})
        entries[name] = model, list(ParameterGrid(grid or {}))
    return entries


def evaluate(name: str, study: Study, rules: Rules) -> Candidate:
    """Raises if no setting can be scored, or the best cannot be fitted on all rows."""
    scores = score_settings(study, _with_familiar(study, rules.loss), rules.method, rules.noise)
    errors = scores.matrices[0].means
    if np.isnan(errors).all():
        raise scores.why_no_error(0)
    df_is_free = rules.with_df or scores.record is None
    free_df = study.formula_df() if df_is_free else np.full(len(study), np.nan)
    judgement, values, doubts = None, errors, []
    if rules.criterion != "error":
        judgement = judge(study, rules.criterion, rules.noise, rules.n_settings)
        free_df[list(judgement.df)] = [df.value for df in judgement.df.values()]
        if not np.isnan(judgement.values).all():
            values = judgement.values
    best = int(rank_order(values, free_df)[0])
    if np.isnan(errors[best]):  # The criterion chose a setting that is past a shortcut's guard.
        scores = score_settings(study, scores.losses, "kfold", rules.noise)
    training_error = _training_error(study, best, rules.loss)
    df = None if judgement is None else judgement.df.get(best)
    if df is None and rules.with_df:
        try:
            df = df_of(study, best, rules.noise)
        except WorkerFailure:
            raise
        except Exception as failure:  # Its error is still worth having.
            doubts.append(Diagnostic("no-df", f"The df could not be simulated: {describe(failure)}"))
    error = scores.estimate(best)
    failures = scores.failures | (judgement.failures if judgement else {})
    if rules.loss.name == "poisson":
        undefined = set(np.flatnonzero(np.isnan(errors)).tolist()) - set(scores.guards)
        failures |= {position: scores.why_no_error(position) for position in undefined}
    return Candidate(
        name=name,
        scores=scores,
        judgement=judgement,
        free_df=free_df,
        best=best,
        error=error,
        training_error=training_error,
        df=df,
        doubts=merge(
            error.diagnostics,
            df.diagnostics if df else (),
            judgement.doubts.get(best, ()) if judgement else (),
            grid_edge_doubts(study.settings, best),
            failure_doubts(study.settings, failures),
            doubts,
        ),
    )


def describe(failure: Exception) -> str:
    """A failure on one line."""
    return f"{type(failure).__name__}: {' '.join(str(failure).split())}"


def failure_doubts(settings: list[Setting], failures: dict[int, Exception]) -> tuple[Diagnostic, ...]:
    if not failures:
        return ()
    first = min(failures)
    message = f"{len(failures)} of {len(settings)} settings failed and rank last. With {settings[first]}: "
    return (Diagnostic("failed", message + describe(failures[first])),)


def _with_familiar(study: Study, loss: Loss) -> list[Loss]:
    """The deciding loss, and then those that RMSE, accuracy and AUC come from."""
    names = ["squared"]
    if study.data.n_classes:
        names = ["zero_one", *["roc_auc"] * study.offers("predict_proba")]
    return [loss, *(LOSSES[name] for name in names if LOSSES[name] is not loss)]


def _training_error(study: Study, position: int, loss: Loss) -> float:
    data = study.data
    X, truth = data.X, Truth.of(data)
    if data.n > LARGE_TABLE:
        rows = np.random.default_rng(study.context.seed).choice(data.n, TRAINING_SAMPLE, replace=False)
        X, truth = take_rows(data.X, rows), Truth.of(data, rows)
    return float(pool(loss.function(study.predict(position, X, [loss.needs]), truth), truth)[0])
