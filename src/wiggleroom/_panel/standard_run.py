"""The standard panel, built and compared in one call, so that not even its grids see the test rows."""

from collections.abc import Collection
from dataclasses import replace
from functools import partial
from typing import Any

from numpy.typing import ArrayLike

from wiggleroom._core.splits import make_folds
from wiggleroom._core.time_order import ExpandingFolds, count_latest
from wiggleroom._core.types import Features, Floats, Ints
from wiggleroom._engine.setup import Setup
from wiggleroom._panel.panel import standard_panel
from wiggleroom._selection.compare import read_entries
from wiggleroom._selection.compare_run import Entry, compare_in
from wiggleroom._selection.comparison import Comparison


def compare_standard(
    X: Features,
    y: ArrayLike,
    *,
    names: Collection[str] | None,
    times: Floats | None,
    file_rows: Ints | None,
    cv: int | None,
    test_size: float | None,
    loss: str | None,
    df: bool,
    follows_up: bool = False,
    **shared: Any,
) -> Comparison:
    """`shared` are the other arguments of `Setup.check`.

    With `times`, by which the rows are sorted, folds expand, the latest rows are the test rows, and rows of
    one time stay together.
    """
    setup = Setup.check(X, y, cv=cv if times is None else ExpandingFolds(times), **shared)
    if test_size is not None and times is not None:
        test_size = count_latest(times[setup.data.rows], test_size)
    return compare_in(
        replace(setup, file_rows=file_rows),
        partial(_entries, names, loss),
        df=df,
        test_size=test_size,
        loss=loss,
        races=cv is None,
        follows_up=follows_up,
    )


def _entries(names: Collection[str] | None, loss: str | None, setup: Setup) -> dict[str, Entry]:
    """The models that were asked for, with no more neighbors than every fold has rows to offer."""
    data = setup.data
    # A criterion ranks by one likelihood or by squared residuals, so the models must all be fitted for that.
    panel = standard_panel(data, loss if setup.criterion == "error" else None, names)
    if "neighbors" in panel and not setup.leaves_out_rows:
        folds = make_folds(data, setup.cv or setup.n_folds, setup.seed)
        fewest = min(len(fold.training_rows(data.n)) for fold in folds)
        grid = panel["neighbors"][1]
        grid["model__n_neighbors"] = [k for k in grid["model__n_neighbors"] if k <= fewest] or [fewest]
    return read_entries(panel)
