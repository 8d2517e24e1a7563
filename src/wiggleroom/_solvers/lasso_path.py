"""The elastic net along a path of penalties, solved only as far as it is asked for."""

import numpy as np
from sklearn.linear_model import enet_path

from wiggleroom._core.fitting import solver_diagnostics
from wiggleroom._core.types import Floats
from wiggleroom._parallel.isolation import limit_threads
from wiggleroom._solvers.active_set import ActiveSet, Stalled
from wiggleroom._solvers.lasso_leverage import Columns, ridged_leverages, running_leverages

# Penalties solved between two looks at all columns, which cost a pass over X whatever their number.
_BATCH = 6
# A column is taken in when its pull is forecast to pass this share of the penalty.
_NEAR = 0.8


class PathSolver:
    """Minimizes |y - Xb|²/2 + l1 |b|_1 + l2 |b|²/2 for each pair of penalties, strongest first.

    Only the columns that come near to entering are put in the Gram matrix. The rest are checked afterwards,
    and a solution that one of them would have changed is solved again.

    Attributes
    ----------
    coefs
        Penalties x columns. The first `solved` rows are filled in.
    drifts, df
        `ActiveSet.drift` and `ActiveSet.df` at each of the first `exact` penalties. Coordinate descent solves
        the rest, if the active set stalls.
    unconverged
        The positions at which no exact solution was reached.
    """

    def __init__(self, X: Floats, y: Floats, l1: Floats, l2: Floats, *, positive: bool = False) -> None:
        self.X, self.y, self.l1, self.l2 = X, y, l1, l2
        self._positive = positive
        n, p = X.shape
        self.coefs, self.drifts, self.df = np.zeros((len(l1), p)), np.zeros((len(l1), p)), np.zeros(len(l1))
        self.solved = self.exact = 0
        self.unconverged: list[int] = []
        self._marks = np.zeros(len(l1), dtype=np.intp)  # The length of the factor's history at each penalty.
        self._working = np.zeros(0, dtype=np.intp)  # The columns in the Gram matrix, in its order.
        self._gram = self._gram_room = np.zeros((0, 0))
        self._columns = np.zeros((0, n))  # The working columns of X, as rows, with room for more.
        self._moment = y @ X
        self._pull = self._strength(self._moment)
        # An elastic net can keep more columns than there are rows; a large Gram matrix is then a poor tool.
        self._active_set = ActiveSet(positive=positive, max_size=max(n, 3000))
        self._stalled = False
        if p <= min(n, 100 + 20 * len(l1)):
            self._working, self._gram = np.arange(p), X.T @ X
            self._active_set.widen(self._gram, self._moment)

    def advance(self) -> None:
        """Solve at least one more penalty."""
        start = self.solved
        while not self._stalled and self.solved == start:
            try:
                self._solve_batch()
            except Stalled:
                self._stalled = True
        if self.solved == start:
            self._descend_coordinates()

    def finish(self) -> Floats:
        """All of `coefs`."""
        while self.solved < len(self.l1):
            self.advance()
        return self.coefs

    def leverages(self, count: int) -> Floats:
        """Penalties x rows, for the first `count` penalties. Zeros past the `exact` ones."""
        if count > self.exact:
            return np.pad(self.leverages(self.exact), ((0, count - self.exact), (0, 0)))
        columns = Columns(self.X, self._working, self._gram)
        if not self.l2.any():
            return running_leverages(columns, self._active_set.factor.history, self._marks[:count])
        supports = self.coefs[:count, self._working] != 0
        return ridged_leverages(columns, supports, self.l2[:count], self.df[:count])

    def _solve_batch(self) -> None:
        solver, p = self._active_set, self.X.shape[1]
        batch = range(self.solved, min(self.solved + _BATCH, len(self.l1)))
        if len(self._working) < p:
            self._screen(self.l1[batch[-1]])
        working = self._working
        # The steps are small, and alternate between NumPy's BLAS and SciPy's, whose threads fight.
        with limit_threads(True):
            for index in batch if len(working) else ():
                solver.solve(self.l1[index], self.l2[index])
                self.coefs[index, working], self.drifts[index, working] = solver.coef, solver.drift()
                self.df[index], self._marks[index] = solver.df(), len(solver.factor.history)
        self.solved = self.exact = batch.stop if len(working) == p else self._check(batch)

    def _screen(self, l1: float) -> None:
        """Take in the columns that are likeliest to enter by the time the penalty is down to `l1`."""
        old = len(self._working)
        self._pull[self._working] = -np.inf
        near = np.flatnonzero(self._pull > _NEAR * l1)
        near = near[np.argsort(-self._pull[near])[: 100 + old // 2]]
        if not near.size:
            return
        self._working = np.append(self._working, near)
        new = len(self._working)
        if new > len(self._columns):
            room = min(2 * new, self.X.shape[1])
            columns, self._gram_room = np.empty((room, len(self.X))), np.empty((room, room))
            columns[:old], self._gram_room[:old, :old] = self._columns[:old], self._gram
            self._columns = columns
        self._columns[old:new] = self.X.take(near, axis=1).T
        self._gram = self._gram_room[:new, :new]
        self._gram[old:] = self._columns[old:new] @ self._columns[:new].T
        self._gram[:old, old:] = self._gram[old:, :old].T
        self._active_set.widen(self._gram, self._moment[self._working])

    def _check(self, batch: range) -> int:
        """The first penalty whose solution a column outside would change. Notes which columns to take in."""
        last, ahead = batch[-1], min(batch[-1] + _BATCH, len(self.l1) - 1)
        relaxed = 1 - (self.l1[ahead] + self.l2[ahead]) / (self.l1[last] + self.l2[last])
        forecast = self.coefs[last] + relaxed * self.drifts[last]
        coefs = np.vstack([self.coefs[batch], forecast])[:, self._working]
        pull = self._strength((self.y - coefs @ self._columns[: len(self._working)]) @ self.X)
        pull[:, self._working] = -np.inf
        broken = pull[:-1] > self.l1[batch, None] * (1 + 1e-10)
        # The columns at fault come first, so that the next round is sure to get further.
        self._pull = np.where(broken.any(axis=0), pull.max(axis=0) + pull[-1].max(initial=0.0), pull[-1])
        return batch[broken.any(axis=1).argmax()] if broken.any() else batch.stop

    def _strength(self, pull: Floats) -> Floats:
        return pull.copy() if self._positive else abs(pull)

    def _descend_coordinates(self) -> None:
        """Solve the next penalty as scikit-learn would, but more tightly."""
        index = self.solved
        self.X = np.asfortranarray(self.X)
        total = self.l1[index] + self.l2[index]
        with solver_diagnostics() as diagnostics:
            _, coefs, _ = enet_path(
                self.X,
                self.y,
                l1_ratio=self.l1[index] / total,
                alphas=[total / len(self.y)],
                coef_init=self.coefs[max(index - 1, 0)].copy(),
                precompute=False,
                positive=self._positive,
                check_input=False,
                tol=1e-7,
                max_iter=1000,
            )
        self.coefs[index] = coefs[:, 0]
        if diagnostics:
            self.unconverged.append(index)
        self.solved += 1
