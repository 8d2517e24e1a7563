"""A comparison's cells and diagnostics in plain words, for the terminal and the page."""

from wiggleroom._core.diagnostics import Diagnostic
from wiggleroom._core.loss_options import loss_title
from wiggleroom._core.names import criterion_name
from wiggleroom._core.rounding import number
from wiggleroom._selection.comparison import Comparison


def criterion_cells(comparison: Comparison) -> list[str]:
    """Each row's criterion: to a tenth for a likelihood, of which only differences count."""
    values = comparison.table[comparison.criterion]
    like = values.iloc[0] if comparison.table["delta"].isna().all() else 100
    return [number(value, like) for value in values]


def why_absent(diagnostics: tuple[Diagnostic, ...]) -> str:
    """One word for a row whose model is not among the fitted ones."""
    return "unfinished" if any(each.code == "time-limit" for each in diagnostics) else "failed"


def criterion_scale(comparison: Comparison) -> str:
    """A sentence on what the criterion is measured in, or nothing if it cannot be taken for an error."""
    scale = comparison._criterion_scale
    if scale is None or scale == loss_title(comparison.loss):
        return ""
    return f"The {criterion_name(comparison.criterion)} column is on another scale: the {scale}."
