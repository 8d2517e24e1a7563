"""A search for shattered points by trial, which can only ever raise a lower bound."""

import time
from collections.abc import Iterator

import numpy as np

from wiggleroom._core.types import Floats
from wiggleroom.vc._base import MAX_LABELINGS, HypothesisClass
from wiggleroom.vc._exact import exact

DEFAULT_SECONDS = 10.0
OUT_OF_TIME = "The search for a larger set ran out of time; a longer time_limit may find one."
_N_RANDOM_SETS = 24


def find_shattered(hypotheses: HypothesisClass, n: int, deadline: float) -> Floats | None:
    """n shattered points, if some are found before the monotonic clock reaches `deadline`."""
    if hypotheses.n_classes**n > MAX_LABELINGS:
        return None
    for points in _candidates(n, hypotheses.d):
        if time.monotonic() > deadline:
            break
        if len(np.unique(points, axis=0)) == n and is_shattered(hypotheses, points, deadline):
            return points
    return None


def is_shattered(hypotheses: HypothesisClass, points: Floats, deadline: float) -> bool:
    """Whether every labeling was realized in time."""
    rows = exact(points)
    # Labels that change often fail most often, so they go first.
    labelings = sorted(
        hypotheses._labelings(len(points)), key=lambda labels: -np.count_nonzero(np.diff(labels))
    )
    return all(time.monotonic() <= deadline and hypotheses._realize(rows, y).realizable for y in labelings)


def _candidates(n: int, d: int) -> Iterator[Floats]:
    """A simplex, a cross and a ring, small and large (which a penalty hinders less); then random sets."""
    shapes = []
    if n <= d + 1:
        shapes.append(np.eye(n, d, k=-1))
    if n <= 2 * d:
        shapes.append(np.r_[np.eye(n, d)[:d], 0 - np.eye(n, d)[:d]][:n])
    if d > 1:
        angles = 2 * np.pi * np.arange(n) / n
        shapes.append(np.pad(np.round(16 * np.c_[np.cos(angles), np.sin(angles)]) + 0, ((0, 0), (0, d - 2))))
    for scale in (1, 100):
        yield from (scale * shape for shape in shapes)
    rng = np.random.default_rng(n)
    for attempt in range(_N_RANDOM_SETS):
        yield rng.integers(-32 * (attempt % 2), 33, size=(n, d)) * np.float64(8) ** (attempt % 3 - 1)
