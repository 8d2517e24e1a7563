"""Flexible fits that stand in for the truth: their errors bound the noise, and simulations center on them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import Lasso, LogisticRegression, Ridge
from sklearn.preprocessing import PolynomialFeatures, SplineTransformer

from wiggleroom._core.data import Dataset
from wiggleroom._core.loss_matrix import LossMatrix
from wiggleroom._core.losses import BRIER, SQUARED
from wiggleroom._core.types import Floats, Ints, Model, Setting
from wiggleroom._engine.candidate import Candidate
from wiggleroom._engine.fits import predict_rows
from wiggleroom._engine.scheduler import Plan, once, together
from wiggleroom._engine.setup import Setup
from wiggleroom._engine.task import Task, fit_all, raise_first
from wiggleroom._methods.held_out import score_held_out

MAX_ROWS = 2000  # Enough to tell the pilots apart.
MAX_CURVED_COLUMNS = 100
MAX_MULTIPLIED_COLUMNS = 20
PENALTIES_PER_ROW = np.geomspace(1e-5, 1e2, 15)

Basis = Callable[[Floats], Floats]


@dataclass(frozen=True, eq=False)
class Pilot:
    """One kind of fit at its best setting, with its held-out losses on some `rows`."""

    name: str
    basis: Basis
    model: Model
    rows: Ints
    losses: LossMatrix
    n_fits: int


def try_pilots(setup: Setup) -> Plan[list[Pilot]]:
    """Best first."""
    rows = np.sort(np.random.default_rng(setup.seed).permutation(setup.data.n)[:MAX_ROWS])
    sample = replace(setup.data, X=_linear(setup.design)).take(rows)
    if sample.groups is not None and not sample.groups.any():  # A lone group cannot be held out.
        sample = replace(sample, groups=None)

    def try_one(name: str, basis: Basis, model: Model, settings: list[Setting]) -> Plan[Pilot | None]:
        candidate = Candidate.plan(model, setup.seed, settings, f"pilot {name}")
        own = _setup_for(replace(sample, X=basis(sample.X)), setup)
        evaluation = yield from score_held_out(candidate, own, [BRIER if sample.n_classes else SQUARED])
        if not np.isfinite(evaluation.errors).any():
            return None
        best = int(np.nanargmin(evaluation.errors))
        return Pilot(name, basis, candidate.at(best), rows, evaluation.matrices[0][[best]], evaluation.n_fits)

    pilots = yield from together(*(try_one(*kind) for kind in _candidates(sample)))
    return sorted((pilot for pilot in pilots if pilot is not None), key=lambda pilot: pilot.losses.means[0])


def smooth_fit(setup: Setup) -> Plan[Floats]:
    """The best smooth pilot, fitted on all rows. A forest would carry the noise into its fit."""
    data, pilots = setup.data, (yield from once(try_pilots, setup))
    pilot = next((pilot for pilot in pilots if type(pilot.model) is not RandomForestRegressor), None)
    if pilot is None:  # A class is too rare for any fold to do without its rows.
        shares = np.bincount(data.target, data.weight_or_ones)
        return np.tile(shares / shares.sum(), (data.n, 1))
    own = _setup_for(replace(data, X=pilot.basis(_linear(setup.design))), setup)
    task = Task(branch=Candidate.plan(pilot.model, setup.seed).branches[0], needs=("output",))
    [result] = yield from fit_all(predict_rows, [task], own, "pilot fit")
    raise_first(result.failures)
    assert result.predictions is not None
    return result.predictions.values[0] if result.predictions.proba is None else result.predictions.proba[0]


def _setup_for(data: Dataset, setup: Setup) -> Setup:
    return Setup(data=data, n_input=setup.n_input, seed=setup.seed, runner=setup.runner, n_folds=5)


def _candidates(data: Dataset) -> Iterator[tuple[str, Basis, Model, list[Setting]]]:
    weight, (n, p) = data.weight_or_ones, data.X.shape
    bases: dict[str, Basis] = {"ridge": _linear}
    if p <= MAX_CURVED_COLUMNS:
        bases["splines"] = _splines
    if 1 < p <= MAX_MULTIPLIED_COLUMNS and not data.n_classes:
        bases["splines and products"] = _splines_and_products
    penalties = PENALTIES_PER_ROW * weight.sum()
    for name, basis in bases.items():
        if data.n_classes:
            yield (
                name,
                basis,
                LogisticRegression(max_iter=1000),
                [{"C": 1 / alpha} for alpha in penalties[3:]],
            )
        else:
            yield name, basis, Ridge(), [{"alpha": alpha} for alpha in penalties]
    if data.n_classes:
        return
    emptying = np.abs((weight * (data.y - np.average(data.y, weights=weight))) @ data.X).max() / weight.sum()
    if p > n / 4 and emptying > 0:
        yield "lasso", _linear, Lasso(), [{"alpha": alpha} for alpha in emptying * np.geomspace(1, 0.01, 20)]
    if p <= MAX_CURVED_COLUMNS:
        yield "forest", _linear, RandomForestRegressor(40, min_samples_leaf=3, max_features=0.5), [{}]


def _linear(X: Floats) -> Floats:
    return X if X.size else np.zeros((len(X), 1))


def _splines(X: Floats) -> Floats:
    curved = [column for column in range(X.shape[1]) if len(np.unique(X[:, column])) > 4]
    if not curved:
        return X
    n_knots = int(np.clip(len(X) / (10 * len(curved)), 4, 12))
    return np.hstack([X, 3 * SplineTransformer(n_knots).fit_transform(X[:, curved])])


def _splines_and_products(X: Floats) -> Floats:
    products = PolynomialFeatures((2, 2), interaction_only=True, include_bias=False).fit_transform(X)
    return np.hstack([_splines(X), products / 2])
