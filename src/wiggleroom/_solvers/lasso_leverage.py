"""The diagonal of the elastic net's hat matrix."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from wiggleroom._core.types import Floats, Ints, Mask
from wiggleroom._parallel.isolation import limit_threads
from wiggleroom._solvers.inverse_root import Change, InverseRoot

_BLOCK_ROWS = 256
_BLOCK_DIRECTIONS = 96
# Multiplications in one pass over X, above which it pays to give up digits that do not matter.
_HEAVY = 1e8
# The most by which a slightly wrong ridge may change a left-out residual, before the sum is put right.
_RIDGE_ERROR = 0.003


class Columns(NamedTuple):
    """Some columns of X, by their `places` in it, and their Gram matrix."""

    X: Floats
    places: Ints
    gram: Floats


def running_leverages(columns: Columns, history: Sequence[Change], marks: Ints) -> Floats:
    """Marks x rows: the leverages after the first `mark` changes of an `InverseRoot` over these columns."""
    X, size = columns.X, np.sqrt(columns.gram.diagonal())
    leverages = np.zeros((len(marks), len(X)))
    history = history[: marks.max(initial=0)]
    if not history:
        return leverages
    order, directions = _in_order_of_entry(history)
    counts = [len(change.directions) for change in history]
    signs = np.repeat([change.sign for change in history], counts)
    ends = np.cumsum([0, *counts])[np.append(0, marks)]

    # Single precision is twice as fast. It keeps five digits, unless large terms cancel in a direction.
    quick = len(X) * directions.size > _HEAVY and np.linalg.norm(directions * size[order], axis=1).max() < 30
    dtype: type[np.floating] = (
        np.float32 if quick and 1e-15 < size[order].min() <= size[order].max() < 1e15 else np.float64
    )
    steps = sparse.csr_array((signs.astype(dtype), np.arange(len(signs)), ends))
    parts = [
        np.ascontiguousarray(part[:, : np.flatnonzero(part.any(axis=0))[-1] + 1], dtype)
        for part in np.split(directions, range(_BLOCK_DIRECTIONS, len(directions), _BLOCK_DIRECTIONS))
    ]
    for first in range(0, len(X), _BLOCK_ROWS):
        rows = slice(first, first + _BLOCK_ROWS)
        block = X[rows].take(columns.places[order], axis=1).astype(dtype, copy=False).T
        moves = np.vstack([part @ block[: part.shape[1]] for part in parts])
        leverages[:, rows] = steps @ np.square(moves, out=moves)
    for mark in range(1, len(marks)):  # Several times faster than cumsum down the columns.
        leverages[mark] += leverages[mark - 1]
    return leverages


def ridged_leverages(columns: Columns, supports: Mask, ridges: Floats, df: Floats) -> Floats:
    """Supports x rows, where each support has its own ridge (falling) and its leverages sum to `df`.

    A new ridge needs a new factor and a new pass over X, so on large tables a near one serves.
    """
    leverages = np.empty((len(supports), len(columns.X)))
    lowest = _lowest_ridges_served(columns, supports, ridges)
    start = 0
    while start < len(supports):
        stop = int(np.sum(ridges >= lowest[start]))
        leverages[start:stop] = _with_one_ridge(columns, supports[start:stop], ridges[start])
        start = stop
    return leverages * (df / np.maximum(leverages.sum(axis=1), np.finfo(float).tiny))[:, None]


def _lowest_ridges_served(columns: Columns, supports: Mask, ridges: Floats) -> Floats:
    union, n = np.asarray(supports.any(axis=0)), len(columns.X)
    if union.sum() >= n or n * union.sum() ** 2 < _HEAVY:
        return ridges
    # A leverage h is off by a share of at most (error in the ridge) / (least eigenvalue + ridge), and a
    # residual by h / (1 - h) times that. No support has a lower eigenvalue or a higher h than their union.
    least = max(np.linalg.eigvalsh(columns.gram[np.ix_(union, union)])[0], 0.0)
    highest = _with_one_ridge(columns, union[None], ridges[-1]).max()
    return ridges - min(_RIDGE_ERROR * max(1 / highest - 1, 0.0), 0.05) * (least + ridges)


def _with_one_ridge(columns: Columns, supports: Mask, ridge: float) -> Floats:
    factor, marks = InverseRoot(columns.gram, ridge), []
    with limit_threads(True):
        for support in supports:
            for slot in np.flatnonzero((factor.members >= 0) & ~support[factor.members]):
                factor.drop(int(slot))
            factor.add(np.setdiff1d(np.flatnonzero(support), factor.members))
            marks.append(len(factor.history))
    return running_leverages(columns, factor.history, np.array(marks))


def _in_order_of_entry(history: Sequence[Change]) -> tuple[Ints, Floats]:
    """The columns that ever enter, and all directions over them. In this order, half the entries are zero."""
    seen, first = np.unique(np.concatenate([change.columns for change in history]), return_index=True)
    order = seen[np.argsort(first)]
    place = np.empty(seen[-1] + 1, dtype=np.intp)
    place[order] = np.arange(len(order))
    directions, start = np.zeros((sum(len(change.directions) for change in history), len(order))), 0
    for change in history:
        directions[start : start + len(change.directions), place[change.columns]] = change.directions
        start += len(change.directions)
    return order, directions


def hat_root(X: Floats, ridge: float) -> Floats:
    """R with R @ R.T the hat matrix of ridge regression on X, of any shape and rank."""
    if X.shape[1] > len(X) and ridge:
        squares, vectors = np.linalg.eigh(X @ X.T)
        squares = np.maximum(squares, 0.0)
    else:
        # Without a ridge, the columns' scales do not matter, and must not decide the rank.
        vectors, values, _ = np.linalg.svd(X if ridge else X / np.linalg.norm(X, axis=0), full_matrices=False)
        kept = values > values.max(initial=0.0) * max(X.shape) * np.finfo(float).eps
        vectors, squares = vectors[:, kept], values[kept] ** 2
    return vectors * np.sqrt(squares / (squares + ridge))
