"""Splits the squared error at the given x into bias, variance and noise, about a known mean."""

from dataclasses import dataclass

import numpy as np

from wiggleroom._core.diagnostics import Diagnostic
from wiggleroom._core.results import Result, show
from wiggleroom._core.types import Floats
from wiggleroom._engine.candidate import Candidate
from wiggleroom._engine.fits import predict_rows
from wiggleroom._engine.scheduler import Plan
from wiggleroom._engine.setup import Setup
from wiggleroom._engine.task import FitResult, Task, fit_all, raise_first, summed


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class BiasVariance(Result):
    """Means over the rows, which add up to the squared error to expect on a new y at the same x.

    Attributes
    ----------
    bias_squared : float
        How far the average fit is from the true mean.
    variance : float
        How far one fit strays from the average fit.
    noise : float
        The variance of y, which no model can predict.
    exact : bool
        Whether they come from the model's smoother matrix, with no random draw.
    diagnostics : tuple of Diagnostic
    """

    bias_squared: float
    variance: float
    noise: float
    exact: bool
    diagnostics: tuple[Diagnostic, ...] = ()

    def _lines(self) -> list[tuple[str, str]]:
        total = show(self.bias_squared + self.variance + self.noise)
        return [
            ("bias²", show(self.bias_squared)),
            ("variance", show(self.variance)),
            ("noise", show(self.noise)),
            ("error", f"{total} ({'exact' if self.exact else 'simulated'})"),
        ]


def split_by_smoother(matrix: Floats, mean: Floats, noise: float) -> BiasVariance:
    """For the fit ``matrix @ y``."""
    return BiasVariance(
        bias_squared=float(np.mean((matrix @ mean - mean) ** 2)),
        variance=float(noise * np.einsum("ij,ij->", matrix, matrix) / len(mean)),
        noise=noise,
        exact=True,
    )


def split_by_simulation(candidate: Candidate, setup: Setup, noise: float, count: int) -> Plan[BiasVariance]:
    """From `count` fits to the setup's y, which is the true mean, plus Gaussian noise."""
    mean, rng = setup.data.y, np.random.default_rng([setup.seed, 6])
    average, squares, total = np.zeros(len(mean)), 0.0, FitResult()
    for numbers in setup.in_rounds(range(count)):
        targets = [rng.normal(mean, np.sqrt(noise)) for _ in numbers]
        tasks = [Task(branch=candidate.branches[0], target=y, needs=("values",)) for y in targets]
        results = yield from fit_all(predict_rows, tasks, setup, f"{candidate.name}: new responses")
        total = summed([total, *results])
        raise_first(total.failures)
        for number, result in zip(numbers, results, strict=True):
            assert result.predictions is not None
            step = result.predictions.values[0] - average
            average = average + step / (number + 1)
            squares += float(np.mean(step**2)) * number / (number + 1)
    if not np.isfinite(squares):
        raise ValueError("The model predicted infinity or NaN on a simulated response.")
    variance = squares / (count - 1)
    return BiasVariance(
        # The average of finitely many fits still varies, which is no bias.
        bias_squared=max(float(np.mean((average - mean) ** 2)) - variance / count, 0.0),
        variance=variance,
        noise=noise,
        exact=False,
        diagnostics=total.diagnostics.get(0, ()),
    )
