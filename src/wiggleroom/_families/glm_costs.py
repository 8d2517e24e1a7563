"""What the penalty path of a generalized linear model costs, beside the model's own solver."""

from wiggleroom._core.types import Model
from wiggleroom._families.costs import FIT_OVERHEAD, Cost, Shape, eigenvectors_cost, gram_cost, svd_cost

USUAL_ACTIVE_COLUMNS = 300  # Under an L1 penalty, the Hessians hold only the columns in use.


def glm_cost(model: Model, n_settings: int, shape: Shape, *, selects: bool) -> Cost:
    """`selects` says whether the penalty has an L1 part."""
    if selects:
        hessian = _hessian_cost(shape, min(shape.rank, USUAL_ACTIVE_COLUMNS))
        design = n_settings * 10 * shape.cells * (1 + shape.responses / 10)
    else:
        hessian = _hessian_cost(shape, shape.rank)
        is_wide = shape.n < 2 * shape.p
        design = 3 * (svd_cost(shape) if is_wide else gram_cost(shape) + eigenvectors_cost(shape.rank))
    by_row = 100 * n_settings * shape.n * shape.responses
    return Cost(
        real_fit=FIT_OVERHEAD + _solver_cost(model, shape, selects),
        path=design + 10 * shape.cells + (2 + n_settings) * hessian + by_row,
        df=1.5 * n_settings * hessian,
        held_out=1.5 * n_settings * hessian + by_row,
        cells=3 * shape.cells,
    )


def _solver_cost(model: Model, shape: Shape, selects: bool) -> float:
    n, responses = shape.n, shape.responses
    if model.solver in ("sag", "saga"):
        return float(min(model.max_iter, 300 if selects else 50) * responses * (8 * shape.stored + 100 * n))
    if model.solver == "newton-cholesky":
        return 6 * _hessian_cost(shape, shape.p)
    per_value = 2.5 * responses if shape.is_sparse else 1.3 + responses / 10
    gradient = 1e5 + per_value * shape.stored + responses * (25 * n + 30 * shape.p)
    return (40 if selects else 20) * gradient


def _hessian_cost(shape: Shape, width: float) -> float:
    """To form and factor one, on this many columns."""
    n_pairs = max(shape.responses * (shape.responses - 1) / 2, 1)
    return n_pairs * (2e4 + shape.n * (width + 5) * (1.5 + width / 60)) + (shape.responses * width) ** 3 / 60
