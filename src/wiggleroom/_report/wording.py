"""A comparison's cells and diagnostics in plain words, for the terminal and the page."""

import re

from wiggleroom._core.diagnostics import Diagnostic
from wiggleroom._core.loss_options import loss_title
from wiggleroom._core.names import criterion_name
from wiggleroom._core.rounding import number
from wiggleroom._selection.comparison import Comparison

_ABOUT_THE_DATA = ("heavy-tails", "influential-row", "overdispersion")
_FIGURE = re.compile(r"[\d.]+(%| times|\))")  # All that differs between models in those diagnostics.


def criterion_cells(comparison: Comparison) -> list[str]:
    """Each row's criterion: to a tenth for a likelihood, of which only differences count."""
    values = comparison.table[comparison.criterion]
    like = values.iloc[0] if comparison.table["delta"].isna().all() else 100
    return [number(value, like) for value in values]


def why_absent(diagnostics: tuple[Diagnostic, ...]) -> str:
    """One word for a row whose model is not among the fitted ones."""
    return "unfinished" if any(each.code == "time-limit" for each in diagnostics) else "failed"


def doubts_by_model(comparison: Comparison) -> dict[Diagnostic, list[str]]:
    """Each distinct doubt, with the models that it concerns.

    One about the data stands once, with the figures of the best model that raised it.
    """
    found: dict[Diagnostic, list[str]] = {}
    first: dict[tuple[str, str], Diagnostic] = {}
    for name, diagnostics in comparison.table["diagnostics"].items():
        for each in diagnostics:
            gist = _FIGURE.sub("", each.message) if each.code in _ABOUT_THE_DATA else each.message
            found.setdefault(first.setdefault((each.code, gist), each), []).append(name)
    for doubt in comparison.test_error.diagnostics if comparison.test_error else ():
        found.setdefault(doubt, []).append("the rows set aside")
    return found


def criterion_scale(comparison: Comparison) -> str:
    """A sentence on what the criterion is measured in, or nothing if it cannot be taken for an error."""
    scale = comparison._criterion_scale
    if scale is None or scale == loss_title(comparison.loss):
        return ""
    return f"The {criterion_name(comparison.criterion)} column is on another scale: the {scale}."
