"""The winner's error as RMSE and R², or as accuracy and AUC, beside the baseline's."""

from dataclasses import replace

import numpy as np
from sklearn.dummy import DummyClassifier, DummyRegressor

from wiggleroom._core.data import Dataset
from wiggleroom._core.losses import ROC_AUC, SQUARED, ZERO_ONE, BaseLoss
from wiggleroom._core.splits import make_folds
from wiggleroom._engine.candidate import Candidate
from wiggleroom._engine.evaluation import LEAVES_OUT_ROWS
from wiggleroom._engine.scheduler import Plan
from wiggleroom._engine.setup import Setup
from wiggleroom._methods.folds import score_on_folds
from wiggleroom._methods.held_out import score_held_out
from wiggleroom._selection.tune import Tuned
from wiggleroom._selection.winner import expected_loss

AUC_ROWS = 2000  # Folds are added until this many rows are scored.


def with_familiar(loss: BaseLoss, candidate: Candidate, data: Dataset) -> list[BaseLoss]:
    """The deciding loss, and then those that RMSE, accuracy and AUC come from."""
    others: list[BaseLoss] = [SQUARED]
    if data.n_classes:
        others = [ZERO_ONE, ROC_AUC] if candidate.offers("predict_proba") else [ZERO_ONE]
    return [loss, *(other for other in others if other is not loss)]


def familiar_terms(ranked: list[Tuned], setup: Setup) -> Plan[dict[str, tuple[float, float]]]:
    """Each measure's value for the winner and for the baseline."""
    winner, terms = ranked[0], {}
    if not setup.data.n_classes:
        if (squared := expected_loss(ranked, SQUARED, setup)) is not None:
            null = yield from _baseline_error(winner, setup)
            terms["RMSE"] = (max(squared, 0) ** 0.5, null**0.5)
            terms["R²"] = (1 - squared / null if null else np.nan, 0.0)
    else:
        if (zero_one := expected_loss(ranked, ZERO_ONE, setup)) is not None:
            if _is_tipped(winner, zero_one, setup.data):
                zero_one = yield from _on_own_folds(winner, ZERO_ONE, setup)
            terms["accuracy"] = (1 - zero_one, 1 - (yield from _baseline_error(winner, setup)))
        terms["AUC"] = (1 - (yield from _one_less_auc(winner, setup)), 0.5)
    return {name: pair for name, pair in terms.items() if np.isfinite(pair).all()}


def _baseline_error(winner: Tuned, setup: Setup) -> Plan[float]:
    data = setup.data
    if setup.cv is None and data.n_classes:
        # Leaving a row out tips balanced classes against it, which says nothing about new rows.
        shares = np.bincount(data.target, data.weight_or_ones)
        return float(1 - shares.max() / shares.sum())
    model, loss = (DummyClassifier(), ZERO_ONE) if data.n_classes else (DummyRegressor(), SQUARED)
    alike = replace(
        setup, method="holdout" if winner.evaluation.method == "holdout" else "auto", deadline=None
    )
    return float((yield from score_held_out(Candidate.plan(model, setup.seed), alike, [loss])).errors[0])


def _is_tipped(winner: Tuned, zero_one: float, data: Dataset) -> bool:
    """Whether leaving rows out made a weak model look worse than any fixed guess, by tipping the classes."""
    shares, evaluation = np.bincount(data.target, data.weight_or_ones), winner.evaluation
    by_row = evaluation.method in LEAVES_OUT_ROWS and evaluation.losses[0] is not ZERO_ONE
    return by_row and 1 - zero_one < shares.min() / shares.sum()


def _one_less_auc(winner: Tuned, setup: Setup) -> Plan[float]:
    if (matrix := winner.evaluation.matrix(ROC_AUC)) is not None:
        return float(matrix.means[winner.best])
    if winner.evaluation.method not in LEAVES_OUT_ROWS or not hasattr(winner.model, "predict_proba"):
        return np.nan
    # Pooling predictions for single left-out rows would bias it.
    return (yield from _on_own_folds(winner, ROC_AUC, setup))


def _on_own_folds(winner: Tuned, loss: BaseLoss, setup: Setup) -> Plan[float]:
    if setup.is_late:
        return np.nan
    folds = make_folds(setup.data, 5, setup.seed, every_class=True)
    folds = folds[: -(-AUC_ROWS * len(folds) // setup.data.n)]
    candidate = Candidate.plan(winner.model, setup.seed, name=winner.name)
    return float((yield from score_on_folds(candidate, setup, [loss], folds, "kfold")).errors[0])
