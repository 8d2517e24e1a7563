"""The result of a comparison."""

import textwrap
from dataclasses import dataclass
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from wiggleroom._core.diagnostics import Diagnostic
from wiggleroom._core.results import Estimate, Result
from wiggleroom._core.types import Features, Model
from wiggleroom._core.uncertainty import check_level
from wiggleroom._selection.blend import Blend
from wiggleroom._selection.conformal import IntervalRule
from wiggleroom._selection.follow_up import FollowUp
from wiggleroom._selection.held_out_rows import HeldOutRows
from wiggleroom._selection.predictor import Predictor
from wiggleroom._selection.shared_diagnostics import models_by_diagnostic
from wiggleroom._selection.threshold import Threshold, tune_threshold
from wiggleroom._selection.verdict import verdict

if TYPE_CHECKING:
    from wiggleroom.plots import ComplexityDisplay


@dataclass(frozen=True, kw_only=True, eq=False)
class Training:
    """Which of the user's rows the models were fitted on, and how, so that the report's code can do the same.

    Attributes
    ----------
    weighted, has_zero_weights, grouped, is_pandas
        About the user's input.
    n_set_aside, splitter
        The test rows, and what drew them. Without a splitter, they are the last rows.
    """

    weighted: bool = False
    has_zero_weights: bool = False
    grouped: bool = False
    is_pandas: bool = False
    n_set_aside: int = 0
    splitter: Any = None


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Comparison(Result):
    """Models ranked, best first.

    Attributes
    ----------
    table : DataFrame
        One row a model, at its best setting: ``params``, ``df``, ``df_se``, ``training_error``, ``error``,
        ``error_se``, ``method``, ``difference`` and ``difference_se`` (paired, from the winner), ``tied`` and
        ``diagnostics``. A criterion other than error adds its own column, ``delta`` and ``weight``.
    settings : DataFrame
        Every setting tried: ``name``, ``params``, ``df`` (where it is free), ``error`` and ``error_se``. A
        criterion adds its own column; ``"srm"`` also adds ``capacity`` and the ``training_error`` that it
        starts from.
    best : str
        The winner's name.
    simplest : str or None
        The tied model of least df.
    models : dict
        Each model that did not fail, fitted at its best setting on all rows that were not set aside.
    selected_error : Estimate or None
        What to expect of the winner, corrected for having picked it among all settings.
    test_error : Estimate or None
        The winner's error on the rows that `test_size` set aside.
    familiar : dict
        ``"RMSE"`` and ``"R²"``, or ``"accuracy"`` and ``"AUC"``, each as (winner, baseline).
    criterion, loss, task : str
    n_rows : int
        The rows that the models were compared on.
    diagnostics : tuple of Diagnostic
        Doubts about the comparison as a whole. Those about one model are in its row.
    held_out_predictions : dict or None
        For each model at its best setting, and each input row: what `predict_proba`, or else `predict`,
        gave when fitted without the row; NaN where it was never held out. None if the method holds none out.
    blend : Blend or None
        A weighted mean of the models, which is often better than the best of them. None with fewer than two,
        with a classifier that gives no probabilities, or without held-out predictions.
    """

    table: pd.DataFrame
    settings: pd.DataFrame
    best: str
    simplest: str | None
    models: dict[str, Model]
    selected_error: Estimate | None
    test_error: Estimate | None
    familiar: dict[str, tuple[float, float]]
    criterion: str
    loss: str
    task: str
    n_rows: int
    diagnostics: tuple[Diagnostic, ...] = ()
    held_out_predictions: dict[str, NDArray[Any]] | None = None
    blend: Blend | None = None
    _held_out_rows: HeldOutRows | None = None
    _follow_up: FollowUp | None = None
    _familiar_limits: dict[str, tuple[float, float]] | None = None  # The winner's, where they are known.
    _training: Training = Training()
    _criterion_scale: str | None = None  # What Cp, GCV or the VC bound is measured in.

    @property
    def best_model(self) -> Model:
        """The winner, fitted."""
        return self.models[self.best]

    def predict_interval(self, X: Features, level: float = 0.9, *, blend: bool = False) -> pd.DataFrame:
        """For each new row, the ``lower`` and ``upper`` limits of an interval about the winner's prediction.

        A share `level` of new rows like the old ones fall within theirs. The intervals are conformal (Lei
        et al. 2018), from the held-out residuals, and wider at the predictions where those were larger.
        With `blend`, they are about the blend's prediction. For regression only.

        Examples
        --------
        >>> from sklearn.datasets import load_diabetes
        >>> from sklearn.linear_model import LinearRegression
        >>> from wiggleroom import compare
        >>> X, y = load_diabetes(return_X_y=True)
        >>> compare({"linear": LinearRegression()}, X[2:], y[2:]).predict_interval(X[:2]).round()
           lower  upper
        0  106.0  308.0
        1   16.0  120.0
        """
        if self.task != "regression":
            raise ValueError("predict_interval is for regression. For classes, use predict_proba.")
        check_level(level)
        return self._with_intervals(blend).predict(X, level)[["lower", "upper"]]

    def tune_threshold(
        self, positive: Any, *, miss_cost: float | None = None, blend: bool = False
    ) -> Threshold:
        """Find the probability from which the winner, or the blend, should predict one of two classes.

        It is tuned on the held-out probabilities, with no further fit.

        Parameters
        ----------
        positive : label
            The class to detect, which is usually the rare one.
        miss_cost : float, optional
            Seek the least cost, where missing a positive row costs as much as this many false alarms.
            Without it, seek the best F1.
        blend : bool

        Examples
        --------
        >>> from sklearn.datasets import load_diabetes
        >>> from sklearn.linear_model import LogisticRegression
        >>> from wiggleroom import compare
        >>> X, y = load_diabetes(return_X_y=True)
        >>> comparison = compare({"logistic": LogisticRegression(C=10)}, X, y > 280)
        >>> threshold = comparison.tune_threshold(True, miss_cost=10)
        >>> round(threshold.value, 2), round(threshold.recall, 2)
        (0.08, 0.7)
        """
        return tune_threshold(*self._held_out(blend), positive, miss_cost)

    def plot(self, ax: Any = None) -> "ComplexityDisplay":
        """Draw training and test error against degrees of freedom."""
        from wiggleroom.plots import ComplexityDisplay

        return ComplexityDisplay.from_comparison(self, ax=ax)

    def to_html(self, path: str | Path) -> None:
        """Write a report as one self-contained page."""
        from wiggleroom._report.html import write_report

        write_report(path, self)

    def _held_out(self, blend: bool) -> tuple[Model, NDArray[Any], HeldOutRows]:
        """The winner or the blend, its held-out predictions, and the rows that those are for."""
        rows, predictions = self._held_out_rows, self.held_out_predictions
        if "_held_out_rows" not in vars(self):
            raise ValueError(
                "This comparison was saved by an earlier version, which kept no held-out predictions. It "
                "must be run again."
            )
        if rows is None or predictions is None or self.best not in predictions:
            raise ValueError(
                f"This takes held-out predictions, which the method {self.table['method'].iloc[0]!r} did not "
                "give. The comparison must be run again, with method='auto'."
            )
        if not blend:
            return self.best_model, predictions[self.best][rows.data.rows], rows
        if self.blend is None:
            raise ValueError("There is no blend of these models. Drop blend=True to use the winner.")
        parts = [share * predictions[name][rows.data.rows] for name, share in self.blend.weights.items()]
        return self.blend.model, np.sum(parts, axis=0), rows

    def _with_intervals(self, blend: bool) -> Predictor:
        """For regression. It has no rule if a held-out prediction is not finite."""
        model, held_out, rows = self._held_out(blend)
        if not np.isfinite(held_out).all():
            return Predictor(model=model)
        rule = IntervalRule.fit(held_out, rows.data.target, rows.data.weight_or_ones)
        return Predictor(model=model, interval_rule=rule)

    def _lines(self) -> list[tuple[str, str]]:
        lines = [("loss", self.loss), ("best", str(self.best))]
        if self._criterion_scale is not None:
            lines.insert(1, (self.criterion, f"in {self._criterion_scale}; the errors are in the loss"))
        if self.simplest is not None:
            lines.append(("simplest", str(self.simplest)))
        for label, estimate in (("selected error", self.selected_error), ("test error", self.test_error)):
            if estimate is not None:
                lines.append((label, estimate._summary()))
        for diagnostic, names in models_by_diagnostic(self).items():
            if len(names) == 1:
                lines.append((str(names[0]), str(diagnostic)))
            elif names == self.table.index.tolist():
                lines.append(("all models", str(diagnostic)))
            else:
                lines.append(("several", f"{', '.join(map(str, names))}: {diagnostic}"))
        return lines

    def _numbers(self) -> pd.DataFrame:
        return self.table.drop(columns=["params", "diagnostics"]).dropna(axis=1, how="all")

    def __repr__(self) -> str:
        numbers = self._numbers().to_string(float_format="{:.4g}".format, na_rep="", index_names=False)
        sentences = "\n".join(textwrap.fill(each, 80, break_on_hyphens=False) for each in verdict(self))
        return f"{super().__repr__()}\n\n{numbers}\n\n{sentences}"

    def _repr_html_(self) -> str:
        numbers = self._numbers().to_html(float_format="{:.4g}".format, na_rep="", index_names=False)
        sentences = "".join(f"<p>{escape(each, quote=False)}</p>" for each in verdict(self))
        return super()._repr_html_() + numbers + sentences
