"""The result of a comparison."""

import textwrap
from dataclasses import dataclass
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd
from numpy.typing import NDArray

from wiggleroom._core.diagnostics import Diagnostic
from wiggleroom._core.results import Estimate, Result
from wiggleroom._core.types import Model
from wiggleroom._selection.blend import Blend
from wiggleroom._selection.held_out_rows import HeldOutRows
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
    _familiar_limits: dict[str, tuple[float, float]] | None = None  # The winner's, where they are known.
    _training: Training = Training()
    _criterion_scale: str | None = None  # What Cp, GCV or the VC bound is measured in.

    @property
    def best_model(self) -> Model:
        """The winner, fitted."""
        return self.models[self.best]

    def plot(self, ax: Any = None) -> "ComplexityDisplay":
        """Draw training and test error against degrees of freedom."""
        from wiggleroom.plots import ComplexityDisplay

        return ComplexityDisplay.from_comparison(self, ax=ax)

    def to_html(self, path: str | Path) -> None:
        """Write a report as one self-contained page."""
        from wiggleroom._report.html import write_report

        write_report(path, self)

    def _lines(self) -> list[tuple[str, str]]:
        lines = [("loss", self.loss), ("best", str(self.best))]
        if self._criterion_scale is not None:
            lines.insert(1, (self.criterion, f"in {self._criterion_scale}; the errors are in the loss"))
        if self.simplest is not None:
            lines.append(("simplest", str(self.simplest)))
        for label, estimate in (("selected error", self.selected_error), ("test error", self.test_error)):
            if estimate is not None:
                lines.append((label, estimate._summary()))
        doubts = self.table["diagnostics"].items()
        return [*lines, *((str(name), str(doubt)) for name, row in doubts for doubt in row)]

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
