"""Expanding folds for rows that are sorted by a time, in which rows of one time stay together."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from wiggleroom._core.types import Floats, Ints

N_FOLDS = 5


@dataclass(frozen=True, eq=False)
class ExpandingFolds:
    """Without ties, the folds of `TimeSeriesSplit`. A frame's index says which of `times` its rows have."""

    times: Floats

    def split(self, X: pd.DataFrame, y: Any = None, groups: Any = None) -> Iterator[tuple[Ints, Ints]]:
        times, n = self.times[X.index], len(X)
        size = max(n // (N_FOLDS + 1), 1)
        starts = sorted({_cut(times, max(n - size * fold, 1)) for fold in range(1, N_FOLDS + 1)})
        if y is not None:  # Nothing can be learned until the target has varied, as from one class.
            varied = np.argmax(np.asarray(y) != np.asarray(y)[0])
            starts = [start for start in starts if start > varied] or starts
        for start, stop in zip(starts, [*starts[1:], n], strict=True):
            yield np.arange(start), np.arange(start, stop)


def count_latest(times: Floats, share: float) -> int:
    """About this share of the rows, counted back from the end to a change of time."""
    return len(times) - _cut(times, min(int(round(len(times) * (1 - share), 9)), len(times) - 1))


def _cut(times: Floats, row: int) -> int:
    """The first row of this row's time, or of the next time if nothing comes before."""
    return int(np.searchsorted(times, times[row]) or np.searchsorted(times, times[row], side="right"))
