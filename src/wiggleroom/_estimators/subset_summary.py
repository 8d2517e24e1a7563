"""A subset model's coefficients as text."""

import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np

from wiggleroom._core.names import criterion_name, printable
from wiggleroom._core.types import Floats

_WIDTH = 79
_CAVEAT = (
    "The standard errors are the usual ones, which treat the columns as fixed in advance. Selection on these "
    "same rows makes them too small, and the coefficients too large, so no p-values are given. To test a "
    "column, refit the chosen ones on other rows."
)


def summarize(model: Any) -> str:
    """The text of `SubsetModel.summary`, for a fitted model."""
    coef = np.column_stack([np.atleast_1d(model.intercept_), np.atleast_2d(model.coef_)])
    errors = getattr(model, "_standard_errors", np.full_like(coef, np.nan))  # Old pickles hold none.
    chosen = np.repeat([label in model.selected_ for label in model._coding.labels], model._coding.widths)
    shown = np.flatnonzero(np.r_[True, chosen])
    names = [printable(["(intercept)", *model.coef_names_][column]) for column in shown]
    how = criterion_name(model.criterion) if model.n_features_to_select is None else "deviance"
    parts = [
        f"{len(model.selected_)} of {model.n_features_in_} columns, chosen by {how} ({model.search} search)",
        *(
            _table(title, names, coef[row, shown], errors[row, shown])
            for row, title in enumerate(_titles(model))
        ),
        *(textwrap.fill(str(text), _WIDTH) for text in (_CAVEAT, *model.diagnostics_)),
    ]
    return "\n\n".join(parts)


def _titles(model: Any) -> list[str]:
    """What each row of coefficients predicts."""
    if not hasattr(model, "classes_"):
        return ["Log of the mean count" if model.family == "poisson" else "Mean of y"]
    if len(model.classes_) == 2:
        return [f"Log-odds of {printable(model.classes_[1])}"]
    return [f"Score of {printable(label)}" for label in model.classes_]


def _table(title: str, names: Sequence[str], coef: Floats, errors: Floats) -> str:
    width = max(map(len, [title, *names]))
    lines = [f"{title:<{width}}  {'coefficient':>12}  {'standard error':>14}"]
    for name, value, error in zip(names, coef, errors, strict=True):
        error_text = f"{error:.5g}" if np.isfinite(error) else "-"
        lines.append(f"{name:<{width}}  {value:>12.5g}  {error_text:>14}")
    return "\n".join(lines)
