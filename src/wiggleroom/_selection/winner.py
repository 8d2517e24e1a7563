"""What to expect of a comparison's winner."""

from dataclasses import replace

import numpy as np

from wiggleroom._core.data import Dataset, take_rows
from wiggleroom._core.diagnostics import Diagnostic
from wiggleroom._core.loss_matrix import LossMatrix
from wiggleroom._core.losses import Loss, Truth, loss_diagnostics
from wiggleroom._core.results import Estimate
from wiggleroom._core.splits import Fold
from wiggleroom._measures.fits import predict_model
from wiggleroom._measures.scores import number_or_none
from wiggleroom._selection.candidates import Candidate
from wiggleroom._selection.picking import correct_for_picking


def expected_loss(ranked: list[Candidate], name: str) -> float | None:
    """The winner's mean of the loss of this name, corrected for the pick if errors decided it."""
    winner = ranked[0]
    names = [[loss.name for loss in each.scores.losses] for each in ranked]
    if name not in names[0]:
        return None
    own = float(winner.scores.matrices[names[0].index(name)].means[winner.best])
    if winner.judgement is not None or not all(name in each for each in names):
        return own
    deciding = reported = LossMatrix.join([each.scores.matrices[0] for each in ranked])
    if name != names[0][0]:
        reported = LossMatrix.join(
            [c.scores.matrices[n.index(name)] for c, n in zip(ranked, names, strict=True)]
        )
    if reported.per_row != deciding.per_row:
        return own
    return correct_for_picking(deciding, winner.best, reported, winner.study.context.seed)


def selected_error(ranked: list[Candidate], loss: Loss) -> Estimate:
    error = ranked[0].error
    value = expected_loss(ranked, loss.name)
    n_fits = sum(each.scores.n_fits for each in ranked)
    return replace(
        error, value=value or 0.0, method="bias_corrected", exact=False, n_fits=n_fits, pointwise=None
    )


def error_on_test_rows(winner: Candidate, whole: Dataset, test: Fold, loss: Loss) -> Estimate:
    study, rows = winner.study, test.test
    model = study.refit(winner.best).model
    predictions = predict_model(
        model, take_rows(whole.X, rows), study.data.classes, whole.classes, [loss.needs]
    )
    losses = loss.function(predictions, Truth.of(whole, rows))
    matrix, pointwise = LossMatrix.of_folds(losses.reshape(1, -1)), None
    doubts: tuple[Diagnostic, ...] = ()
    if loss.per_row:
        matrix, pointwise = LossMatrix.of_rows(losses, whole, rows), np.full(study.context.n_input, np.nan)
        pointwise[whole.rows[rows]] = losses[0]
        doubts = loss_diagnostics(
            loss, losses[0], matrix.weight, lambda at: study.context.name_row(whole.rows[rows[at]])
        )
    return Estimate(
        value=float(matrix.means[0]),
        standard_error=number_or_none(matrix.standard_errors[0]),
        method="holdout",
        exact=False,
        n_fits=1,
        diagnostics=doubts,
        pointwise=pointwise,
    )
