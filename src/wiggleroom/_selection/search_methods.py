"""Chooses how a search's settings are scored: by a shortcut, in a race, or by the method named."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from wiggleroom._core.losses import ZERO_ONE, BaseLoss, Truth
from wiggleroom._engine.candidate import Candidate
from wiggleroom._engine.evaluation import LEAVES_OUT_ROWS, Evaluation, with_diagnostics
from wiggleroom._engine.scheduler import Plan
from wiggleroom._engine.setup import Setup
from wiggleroom._methods.error import score_settings, tipping_diagnostics
from wiggleroom._methods.heats import shortcut_by_heats
from wiggleroom._methods.held_out import after_attempt, try_shortcut
from wiggleroom._methods.race import SEARCH, race_settings
from wiggleroom._selection.scoring import Metric


def score_for_search(
    candidate: Candidate, setup: Setup, metrics: Sequence[Metric], *, races: bool
) -> Plan[Evaluation]:
    """Where single rows are left out, the losses are those of `Metric.when_pooled`."""
    losses = [metric.loss for metric in metrics]
    proxies = [metric.pooled.proxy if metric.pooled else metric.loss for metric in metrics]
    may_leave_out = setup.method == "auto" and all(loss.per_row for loss in proxies)
    if setup.method not in ("auto", "kfold", *LEAVES_OUT_ROWS):
        return (yield from score_settings(candidate, setup, losses))
    if setup.method in LEAVES_OUT_ROWS:
        return _pool((yield from score_settings(candidate, setup, proxies)), metrics, setup)
    if not may_leave_out:
        return (yield from _on_folds(candidate, setup, losses, races))
    if setup.deadline is None or not candidate.has_shortcut:
        attempt = yield from try_shortcut(candidate, setup, proxies)
        if isinstance(attempt, Evaluation):
            return _pool(attempt, metrics, setup)
        return after_attempt((yield from _on_folds(candidate, setup, losses, races)), attempt)
    so_far, is_refused = yield from shortcut_by_heats(candidate, setup, proxies)
    if so_far is not None and not is_refused:
        return _pool(so_far, metrics, setup)
    evaluation = yield from _on_folds(candidate, setup, losses, races)
    return (
        evaluation
        if so_far is None or np.isfinite(evaluation.errors).any()
        else _pool(so_far, metrics, setup)
    )


def _on_folds(
    candidate: Candidate, setup: Setup, losses: Sequence[BaseLoss], races: bool
) -> Plan[Evaluation]:
    setup = replace(setup, method="kfold")
    return (
        race_settings(candidate, setup, losses, SEARCH) if races else score_settings(candidate, setup, losses)
    )


def _pool(evaluation: Evaluation, metrics: Sequence[Metric], setup: Setup) -> Evaluation:
    """With each proxy replaced by the pooled loss that it stood for."""
    if len(evaluation.losses) < len(metrics) or not any(metric.pooled for metric in metrics):
        return evaluation
    assert evaluation.predictions is not None
    rows, matrices, tipped = evaluation.matrices[0].columns, [], {}
    for metric, matrix in zip(metrics, evaluation.matrices, strict=True):
        if metric.pooled is None:
            matrices.append(matrix)
            continue
        values = metric.pooled(evaluation.predictions, Truth.of(setup.data, rows))
        values[np.isnan(matrix.means)] = np.nan
        matrices.append(replace(matrix, losses=values))
        if metric.pooled.proxy is ZERO_ONE and evaluation.method != "oob":
            tipped = {each: tipping_diagnostics(matrix[[each]], setup.data) for each in range(len(values))}
    return replace(
        evaluation,
        losses=[metric.when_pooled().loss for metric in metrics],
        matrices=matrices,
        diagnostics=with_diagnostics(evaluation.diagnostics, tipped),
    )
