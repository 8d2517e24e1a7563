"""Fits a branch to some rows and predicts others: by its path where that serves, else by real fits."""

import time
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone

from wiggleroom._core.data import Dataset, count_rows
from wiggleroom._core.diagnostics import Diagnostic
from wiggleroom._core.fitting import fit_in_place, solver_diagnostics
from wiggleroom._core.predictions import Predictions
from wiggleroom._core.types import Features, Floats, Model
from wiggleroom._families.base import Declined, declining
from wiggleroom._families.pipelines import Head, dissect, with_last
from wiggleroom._measures.branches import Branch
from wiggleroom._parallel.errands import WorkerFailure
from wiggleroom._parallel.isolation import own_jobs_only


class PathFit:
    """The earlier steps of a branch, and its family's path behind them."""

    def __init__(self, branch: Branch, data: Dataset) -> None:
        self._model = clone(branch.model)
        self._anatomy = dissect(self._model)
        with solver_diagnostics() as self.solver_diagnostics:
            self.head = Head(self._anatomy, data)
            self.path = branch.family.fit(self._anatomy.last, branch.settings, self.head.data)

    def predict(self, X: Features) -> Predictions:
        return self.head.restore(self.path.predict(self.head.transform(X)))

    def estimator(self, index: int) -> Model | None:
        """The whole model fitted at one setting, if the path holds its last step."""
        last = None if self._anatomy.target_stages else self.path.estimator(index)
        return None if last is None else with_last(self._model, last)


@dataclass(kw_only=True, eq=False)
class Outcome:
    """What a branch predicted. Dictionaries are by position among all settings.

    Attributes
    ----------
    served
        The positions of the settings that did not fail.
    predictions
        Of those settings, for each set of rows that was asked about. Empty if all failed.
    """

    served: list[int] = field(default_factory=list)
    predictions: list[Predictions] = field(default_factory=list)
    failures: dict[int, Exception] = field(default_factory=dict)
    doubts: dict[int, tuple[Diagnostic, ...]] = field(default_factory=dict)
    n_fits: int = 0
    fit_seconds: float = 0.0


def predict_branch(
    branch: Branch,
    train: Dataset,
    queries: Sequence[Features],
    classes: NDArray[Any] | None,
    needs: Collection[str],
) -> Outcome:
    """Fit on `train`, and give the needed outputs for each of `queries` in terms of `classes`."""
    # One setting seldom gains from a path.
    if branch.covered and (len(branch.settings) > 1 or branch.family.outruns(branch.anatomy.last)):
        with suppress(Declined):
            start = time.perf_counter()
            fit = PathFit(branch, train)
            seconds = time.perf_counter() - start
            predictions = [fit.predict(X).among(train.classes, classes) for X in queries]
            with declining():
                require_outputs(predictions[0], needs, branch.name)
            return Outcome(
                served=list(branch.positions),
                predictions=predictions,
                doubts=dict.fromkeys(branch.positions, tuple(fit.solver_diagnostics)),
                n_fits=1,
                fit_seconds=seconds,
            )
    outcome, parts = Outcome(n_fits=len(branch.settings)), []
    for index, position in enumerate(branch.positions):
        try:
            start = time.perf_counter()
            model = branch.at(index)
            outcome.doubts[position] = fit_in_place(model, train)
            outcome.fit_seconds += time.perf_counter() - start
            parts.append([predict_model(model, X, train.classes, classes, needs) for X in queries])
            outcome.served.append(position)
        except WorkerFailure:
            raise
        except Exception as error:  # A user's model may raise anything, and the other settings go on.
            outcome.failures[position] = error
    outcome.predictions = [Predictions.stack(part) for part in zip(*parts, strict=True)]
    return outcome


@own_jobs_only()
def predict_model(
    model: Model,
    X: Features,
    known: NDArray[Any] | None,
    classes: NDArray[Any] | None,
    needs: Collection[str],
) -> Predictions:
    """What one fitted model, which saw the `known` labels, predicts in terms of `classes`."""
    name, n = type(dissect(model).last).__name__, count_rows(X)
    values = np.asarray(model.predict(X))
    if values.size != n:
        raise ValueError(f"{name}.predict gave shape {values.shape} for {n} rows; one value a row is needed.")
    if classes is None or known is None:
        return Predictions(values.astype(np.float64).reshape(1, n))
    codes = np.minimum(np.searchsorted(known, values.ravel()), len(known) - 1)
    if (known[codes] != values.ravel()).any():
        raise ValueError(f"{name}.predict gave a label that is not in y.")

    def output(method: str) -> Floats | None:
        if not hasattr(model, method):
            return None
        columns = np.asarray(getattr(model, method)(X), dtype=np.float64)
        if columns.ndim == 2 and columns.shape[1] == len(known):
            columns = columns[:, np.argsort(getattr(model, "classes_", known))]
        return columns[None]

    proba = output("predict_proba") if set(needs) - {"values"} else None
    scores = output("decision_function") if "any" in needs or ("ranking" in needs and proba is None) else None
    predictions = Predictions(codes[None], proba, scores).among(known, classes)
    require_outputs(predictions, needs, name)
    return predictions


def require_outputs(predictions: Predictions, needs: Collection[str], name: str) -> None:
    """Refuse predictions that lack what a loss reads."""
    if predictions.proba is None and "proba" in needs:
        raise ValueError(f"{name} has no predict_proba, which this loss needs. Use loss='zero_one'.")
    if predictions.proba is None and predictions.scores is None and "ranking" in needs:
        raise ValueError(
            f"AUC needs predict_proba, or a decision_function fitted on every class, and {name} gave neither."
        )
