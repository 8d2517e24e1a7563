"""One pass of the perceptron rule over the rows, compiled. Each function gives the mistakes that it made.

`weights` is changed in place. So is `lagged`, which gathers each update times the rows seen before it:
the average of the weights over t rows is then ``weights - lagged / t``.
"""

import numpy as np

from wiggleroom._core.types import Floats, Ints
from wiggleroom._solvers.compiling import cached_njit

_REORDER_SUMS = {"reassoc", "contract"}


@cached_njit(nogil=True, fastmath=_REORDER_SUMS)
def dense_pass(
    X: Floats, target: Ints, order: Ints, weights: Floats, lagged: Floats, seen: int, rate: float, bias: float
) -> int:
    """`weights` is responses x (columns + 1). The last column multiplies `bias`."""
    responses, p = len(weights), X.shape[1]
    scores, mistakes = np.empty(responses), 0
    for position, row in enumerate(order):
        for response in range(responses):
            score = 0.0
            for column in range(p):
                score += weights[response, column] * X[row, column]
            scores[response] = score + weights[response, p]
        predicted = _predict(scores)
        if predicted == target[row]:
            continue
        mistakes += 1
        for response, step in _steps(responses, target[row], predicted, rate):
            lag = step * (seen + position)
            for column in range(p):
                weights[response, column] += step * X[row, column]
                lagged[response, column] += lag * X[row, column]
            weights[response, p] += step * bias
            lagged[response, p] += lag * bias
    return mistakes


@cached_njit(nogil=True)
def sparse_pass(
    X: tuple[Floats, Ints, Ints],
    target: Ints,
    order: Ints,
    weights: Floats,
    lagged: Floats,
    seen: int,
    rate: float,
    bias: float,
) -> int:
    """As `dense_pass`, for the three arrays of a CSR matrix."""
    responses, mistakes = len(weights), 0
    scores = np.empty(responses)
    for position, row in enumerate(order):
        for response in range(responses):
            scores[response] = _dot(X, row, weights[response]) + weights[response, -1]
        predicted = _predict(scores)
        if predicted == target[row]:
            continue
        mistakes += 1
        for response, step in _steps(responses, target[row], predicted, rate):
            _add(X, row, step, seen + position, weights[response], lagged[response])
            weights[response, -1] += step * bias
            lagged[response, -1] += step * (seen + position) * bias
    return mistakes


@cached_njit(nogil=True)
def joint_pass(
    features: tuple[Floats, Ints, Ints],
    target: Ints,
    order: Ints,
    weights: Floats,
    lagged: Floats,
    seen: int,
    rate: float,
) -> int:
    """For one weight vector. `features` is a CSR matrix of all rows under one class, then under the next."""
    n, mistakes = len(target), 0
    scores = np.empty((len(features[2]) - 1) // n)
    for position, row in enumerate(order):
        for label in range(len(scores)):
            scores[label] = _dot(features, label * n + row, weights)
        predicted = _predict(scores)
        if predicted != target[row]:
            mistakes += 1
            _add(features, target[row] * n + row, rate, seen + position, weights, lagged)
            _add(features, predicted * n + row, -rate, seen + position, weights, lagged)
    return mistakes


@cached_njit(inline="always")
def _predict(scores: Floats) -> int:
    if len(scores) == 1:
        return int(scores[0] > 0)
    best = 0
    for label in range(1, len(scores)):
        if scores[label] > scores[best]:
            best = label
    return best


@cached_njit(inline="always")
def _steps(responses: int, true: int, predicted: int, rate: float) -> tuple[tuple[int, float], ...]:
    """Raise the true class and lower the predicted one. With one response, both moves fall on it."""
    if responses == 1:
        step = rate * (true - predicted)
        return (0, step), (0, step)
    return (true, rate), (predicted, -rate)


@cached_njit(inline="always")
def _dot(X: tuple[Floats, Ints, Ints], row: int, weights: Floats) -> float:
    values, columns, starts = X
    total = 0.0
    for cell in range(starts[row], starts[row + 1]):
        total += weights[columns[cell]] * values[cell]
    return total


@cached_njit(inline="always")
def _add(
    X: tuple[Floats, Ints, Ints], row: int, step: float, seen: int, weights: Floats, lagged: Floats
) -> None:
    values, columns, starts = X
    for cell in range(starts[row], starts[row + 1]):
        weights[columns[cell]] += step * values[cell]
        lagged[columns[cell]] += step * seen * values[cell]
