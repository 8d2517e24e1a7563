"""The bends of a natural cubic spline with few knots, in coordinates where its roughness is a plain ridge."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg
from scipy.interpolate import CubicSpline, make_interp_spline

from wiggleroom._core.types import Floats

# Knots closer than this share of the range count as one, since rounding would decide the bend between them.
_LEAST_GAP = 1e-9


@dataclass(frozen=True, eq=False)
class Bends:
    """With a line, these functions span the natural cubic splines on the knots: mgcv's ``bs="cr"``.

    Where x runs from 0 to 1, the integral of a curve's squared second derivative is the sum of its squared
    coefficients.
    """

    low: float
    span: float
    splines: CubicSpline

    @classmethod
    def learn(cls, distinct: Floats, n_knots: int) -> "Bends | None":
        """With knots at quantiles of the sorted `distinct` values. None if fewer than three are apart."""
        low, span = distinct[0], distinct[-1] - distinct[0]
        places = np.linspace(0, len(distinct) - 1, min(n_knots, len(distinct)))
        knots = np.interp(places, np.arange(len(distinct)), distinct - low)
        knots = knots[np.diff(knots, prepend=-np.inf) > _LEAST_GAP * span]
        if len(knots) < 3:
            return None
        knots = knots / span
        return cls(low, span, CubicSpline(knots, _values_at(knots), bc_type="natural"))

    @property
    def width(self) -> int:
        return len(self.splines.x) - 2

    def __call__(self, x: Floats) -> Floats:
        """Rows x functions. Beyond the knots they go on as straight lines."""
        x, ends = (x - self.low) / self.span, self.splines.x[[0, -1]]
        inside = np.clip(x, *ends)
        values, beyond = self.splines(inside), np.flatnonzero(x != inside)
        values[beyond] += (x - inside)[beyond, None] * self.splines(inside[beyond], nu=1)
        return values


def _values_at(knots: Floats) -> Floats:
    """Knots x functions, orthogonal to each other and to a line, the smoothest first."""
    # The second derivative is linear between knots and 0 at the ends, so its square integrates to this form.
    gaps = np.diff(knots)
    roughness = np.diag((gaps[:-1] + gaps[1:]) / 3) + np.diag(gaps[1:-1] / 6, 1)
    second = np.zeros((len(knots), len(knots) - 2))
    second[1:-1] = linalg.solve_triangular(linalg.cholesky(roughness), np.eye(len(knots) - 2))
    values = make_interp_spline(knots, second, k=1).antiderivative(2)(knots)
    line = np.linalg.qr(np.vander(knots, 2)).Q
    values -= line @ (line.T @ values)
    return values @ linalg.svd(values, full_matrices=False)[2].T
