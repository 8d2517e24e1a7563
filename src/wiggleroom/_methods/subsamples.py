"""Smaller training sets, which keep to groups, the classes' shares and time order."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from wiggleroom._core.data import Dataset
from wiggleroom._core.splits import Fold, is_ordered
from wiggleroom._core.types import Ints
from wiggleroom._engine.setup import Setup


def draw_samples(data: Dataset, size: int, count: int, n_draws: int, seed: int) -> list[Ints]:
    """For each draw, `count` samples of `size` rows that overlap as little as they can."""
    orders = [_shuffle(data, np.arange(data.n), [seed, 3, draw]) for draw in range(n_draws)]
    starts = np.linspace(0, data.n - size, count).round().astype(int)
    return [np.sort(order[start : start + size]) for order in orders for start in starts]


def samples_against_the_rest(setup: Setup, size: int, n_draws: int) -> list[Fold]:
    """Two folds a draw, each scored on all that it did not see. Empty under `cv`, or past half the rows."""
    data = setup.data
    if setup.cv is not None or 2 * size > data.n:
        return []
    units = data.groups_or_rows
    samples = draw_samples(data, size, 2, n_draws, setup.seed)
    folds = [Fold(np.flatnonzero(~np.isin(units, units[rows])), rows) for rows in samples]
    return folds if all(len(fold.test) for fold in folds) else []


def thinned(folds: Sequence[Fold], size: int, setup: Setup) -> list[Fold]:
    """The folds, each with at most `size` of its training rows: the latest, if they are in time order."""
    data, smaller = setup.data, []
    ordered = is_ordered(folds, data.n)
    for number, fold in enumerate(folds):
        rows = fold.training_rows(data.n)
        rows = np.sort(rows) if ordered else _shuffle(data, rows, [setup.seed, 4, number])
        smaller.append(Fold(fold.test, np.sort(rows[-size:])))
    return smaller


def _shuffle(data: Dataset, rows: Ints, seed: list[int]) -> Ints:
    """A random order in which groups stay together, or else each class is spread evenly."""
    rng = np.random.default_rng(seed)
    rows = rng.permutation(rows)
    if data.groups is not None:
        return rows[np.argsort(rng.permutation(data.groups.max() + 1)[data.groups[rows]], kind="stable")]
    if not data.n_classes:
        return rows
    labels = data.target[rows]
    ranks = pd.Series(labels).groupby(labels).cumcount().to_numpy()
    return rows[np.argsort((ranks + 0.5) / np.bincount(labels)[labels], kind="stable")]
