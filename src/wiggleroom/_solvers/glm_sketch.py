"""A cheap stand-in for the Hessian of a tall problem whose columns are uncorrelated.

A row's curvature depends on it only through its scores. So the Hessian is close to the mean curvature times
the identity, except along the few directions that make the scores. Those get a Hessian of their own.
"""

from dataclasses import replace

import numpy as np
from scipy import linalg
from scipy.linalg import lapack

from wiggleroom._core.types import Floats
from wiggleroom._solvers.glm_problem import Point, Problem, damped_cholesky, penalize

_SAMPLE_ROWS = 1600
_RUN = 32
_MAX_RESPONSES = 20


def sketch_pays(problem: Problem) -> bool:
    """Whether a sketch costs little beside a gradient."""
    return (
        problem.has_hessian
        and problem.is_convex
        and len(problem.share) >= 4 * _SAMPLE_ROWS
        and problem.n_responses <= min(_MAX_RESPONSES, len(problem.design.cost) // 4)
    )


class HessianSketch:
    """The penalized Hessian at `point`, roughly, from a sample of the rows."""

    def __init__(self, problem: Problem, point: Point, ridge: Floats) -> None:
        # Runs of rows are quicker to gather than single ones, and spread out they allow for a sorted table.
        starts = np.linspace(0, len(problem.share) - _RUN, _SAMPLE_ROWS // _RUN).astype(np.intp)
        rows = np.add.outer(starts, np.arange(_RUN)).ravel()
        responses, scores = problem.n_responses, point.scores[:, rows]

        def hessian_on(columns: Floats) -> Floats:
            design = replace(problem.design, columns=columns.astype(np.float64), cost=np.zeros(len(columns)))
            share = problem.share[rows] / problem.share[rows].sum()
            return Problem(design, problem.loss, problem.target[rows], share, responses).hessian(scores)

        mean = penalize(hessian_on(np.ones((1, len(rows)))), np.zeros(1), responses)
        levels, self._axes = np.linalg.eigh(mean)
        levels = np.maximum(levels, 1e-12 * problem.unit)
        # In these units the penalty cannot make one column much stiffer than another.
        self._units = 1 / np.sqrt(levels.mean() + ridge)
        self._stiffness = (levels[:, None] + ridge) * self._units**2
        intercept = np.eye(int(problem.design.fit_intercept), len(ridge))
        self._basis = linalg.orth((np.vstack([intercept, point.coef]) / self._units).T, rcond=1e-6)
        directions = self._basis * self._units[:, None]
        inner = hessian_on(directions.T.astype(problem.columns.dtype) @ problem.columns.take(rows, axis=1))
        inner = penalize(inner, np.zeros(directions.shape[1]), responses)
        inner += np.kron(np.eye(responses), (directions.T * ridge) @ directions)
        self._factor = damped_cholesky(inner, 1e-6) if inner.size else None

    def divide(self, gradient: Floats) -> Floats:
        """The sketch's inverse times the gradient."""
        basis, scaled = self._basis, gradient * self._units
        inside = scaled @ basis
        result = self._axes @ (self._axes.T @ (scaled - inside @ basis.T) / self._stiffness)
        if self._factor is not None:
            solved = lapack.dpotrs(self._factor, inside.ravel())[0].reshape(inside.shape)
            result += (solved - result @ basis) @ basis.T
        return result * self._units
