"""The compiled loop of the smoothing spline. Importing this module imports numba.

What the knots on one side say about the curve's value f and slope g at a point is a quadratic form,
``mass (f - reach g - level)^2 + stiffness (g - slope)^2``: the tangent line passes near `level` at a distance
`reach` back. In these terms no precision is ever a difference, so knots may be arbitrarily close and the
penalty of any size.
"""

import numpy as np
from numba import njit

from wiggleroom._core.types import Floats
from wiggleroom._solvers.compiling import cached_njit

Evidence = tuple[float, float, float, float, float]  # mass, reach, level, stiffness, slope


@cached_njit(nogil=True, error_model="numpy")
def sweep(gaps: Floats, weight: Floats, y: Floats, flexibility: float) -> Floats:
    """For each knot: the value, the slope, what the other knots predict there, and the weight that is worth.

    There must be three knots or more. The penalty is 1 / `flexibility`.
    """
    n = len(y)
    stored, out = np.empty((n, 5)), np.empty((4, n))
    left = right = (0.0, 0.0, 0.0, 0.0, 0.0)
    for knot in range(n):
        if knot:
            left = _advance(_observe(left, weight[knot - 1], y[knot - 1]), gaps[knot - 1], flexibility)
        for field in range(5):
            stored[knot, field] = left[field]
    for knot in range(n - 1, -1, -1):
        if knot < n - 1:
            right = _advance(_observe(right, weight[knot + 1], y[knot + 1]), gaps[knot], flexibility)
        left = (stored[knot, 0], stored[knot, 1], stored[knot, 2], stored[knot, 3], stored[knot, 4])
        out[0, knot], out[1, knot], _ = _join(_observe(left, weight[knot], y[knot]), right)
        out[2, knot], _, out[3, knot] = _join(left, right)
    return out


@njit(error_model="numpy")
def _observe(evidence: Evidence, weight: float, y: float) -> Evidence:
    """Add a y at the point itself."""
    mass, reach, level, stiffness, slope = evidence
    total = mass + weight
    old, new = mass / total, weight / total
    pull = mass * new * reach
    if pull * reach > 0.0:
        slope = (stiffness * slope + pull * (y - level)) / (stiffness + pull * reach)
        stiffness += pull * reach
    return total, old * reach, old * level + new * y, stiffness, slope


@njit(error_model="numpy")
def _advance(evidence: Evidence, gap: float, flexibility: float) -> Evidence:
    """Move on by `gap`. The curve may bend on the way, so the evidence weakens."""
    mass, reach, level, stiffness, slope = evidence
    bend = flexibility * gap
    held = 1.0 / (1.0 + bend * stiffness)
    lost = bend * stiffness * held
    lever = reach + gap / 2
    mass /= 1.0 + mass * bend * (gap * gap / 12 + lever * lever * held)
    return mass, held * reach + gap * (1.0 - lost / 2), level + lever * lost * slope, stiffness * held, slope


@njit(error_model="numpy")
def _join(left: Evidence, right: Evidence) -> tuple[float, float, float]:
    """The value, the slope and the value's precision, from the evidence of both sides."""
    left_mass, left_reach, left_level, left_stiffness, left_slope = left
    right_mass, right_reach, right_level, right_stiffness, right_slope = right
    mass = left_mass + right_mass
    left_share, right_share = left_mass / mass, right_mass / mass
    reach = left_share * left_reach - right_share * right_reach
    distance = left_reach + right_reach
    pull = left_mass * right_share * distance
    stiffness = left_stiffness + right_stiffness + pull * distance
    # The sweep from the right runs along -x, so its slope has the other sign.
    moment = left_stiffness * left_slope - right_stiffness * right_slope + pull * (right_level - left_level)
    slope = moment / stiffness if stiffness > 0.0 else 0.0
    value = left_share * left_level + right_share * right_level + reach * slope
    return value, slope, mass * (stiffness / (stiffness + mass * reach * reach))
