"""The formulas of the bounds, on checked numbers."""

import math

import numpy as np
from scipy.special import betainccinv

from wiggleroom._families.capacity.growth import MAX_TERMS, LogGrowth, first_true, log_comb, log_falling_sum

# The size of the ghost sample, as a multiple of the real one. It must be fixed before the errors are seen.
GHOST_RATIO = 4


def count_errors(training_error: float, n: int) -> int:
    """Rounded up, which is safe, unless the share is a whole count but for rounding."""
    return math.ceil(training_error * n * (1 - 1e-14))


def hypergeometric(n_errors: int, n: int, log_growth: LogGrowth, delta: float, n_ghosts: int = 0) -> float:
    """Hypergeometric tail inversion (Leboeuf, LeBlanc and Marchand, 2021, Theorem 5)."""
    if n_errors == n:
        return 1.0
    n_ghosts = n_ghosts or GHOST_RATIO * n
    total = n + n_ghosts
    level = math.log(delta) - math.log(4) - log_growth(total)
    # Up to the low end, so few errors are drawn at least half the time; at the high end, never.
    marked = first_true(
        lambda marked: _log_tail(n_errors, n, marked, total) <= level,
        n_errors * total // n,
        n_ghosts + n_errors + 1,
    )
    return max(1, marked - 1 - n_errors) / n_ghosts


def _log_tail(k: int, n: int, marked: int, total: int) -> float:
    """The log of the chance that n of `total` items hold at most k marked ones, where more are expected."""
    i = float(k) - np.arange(min(k + 1, MAX_TERMS))
    ratios = i * np.maximum(total - marked - n + i, 0) / ((marked - i + 1) * (n - i + 1))
    at_k = log_comb(marked, k) + log_comb(total - marked, n - k) - log_comb(total, n)
    return at_k + log_falling_sum(ratios)


def clopper_pearson(n_errors: int, n: int, delta: float) -> float:
    """The error rate at which so few errors on n unseen rows have probability delta."""
    return 1.0 if n_errors == n else float(betainccinv(n_errors + 1, n - n_errors, delta))


def compression(n_errors: int, n_kept: int, n: int, delta: float) -> float:
    """For a fit on `n_kept` of n rows: the Clopper-Pearson limit on the others, at delta / (n C(n, n_kept)).

    That level is soon too small for a float, so the binomial tail is inverted in logs.
    """
    from scipy.optimize import brentq  # Slow to import, and `bound` does without it.

    m, level = n - n_kept, math.log(delta) - math.log(n) - log_comb(n, n_kept)
    if n_errors == 0:
        return -math.expm1(level / m)
    i = float(n_errors) - np.arange(min(n_errors + 1, MAX_TERMS))

    def excess(rate: float) -> float:
        last = log_comb(m, n_errors) + n_errors * math.log(rate) + (m - n_errors) * math.log1p(-rate)
        return last + log_falling_sum(i * (1 - rate) / ((m - i + 1) * rate)) - level

    highest = 1 - 1e-12
    return 1.0 if n_errors == m or excess(highest) > 0 else float(brentq(excess, n_errors / m, highest))


def epsilon(n: int, h: float, delta: float, a1: float, a2: float) -> float:
    """Vapnik's measure of capacity for each row. It stops rising at h = a2 n, so it is held there."""
    h = min(h, a2 * n)
    capacity = h * (math.log(a2 * n) - math.log(h) + 1) if h else 0.0
    return a1 * (capacity - math.log(delta) + math.log(4)) / n


def square_root(error: float, n: int, h: float, delta: float) -> float:
    return error + math.sqrt(epsilon(n, h, delta, 1, 2))


def relative(error: float, n: int, h: float, delta: float, a1: float, a2: float) -> float:
    e = epsilon(n, h, delta, a1, a2)
    return error + e / 2 * (1 + math.sqrt(1 + 4 * error / e))


def regression(error: float, n: int, h: float, delta: float, a1: float, a2: float) -> float:
    return math.inf if h > a2 * n else _inflated(error, epsilon(n, h, delta, a1, a2))


def cherkassky(error: float, n: int, h: float) -> float:
    p = min(h / n, 1.0)
    return _inflated(error, (p - p * math.log(p) if p else 0.0) + math.log(n) / (2 * n))


def _inflated(error: float, e: float) -> float:
    return error / (1 - math.sqrt(e)) if e < 1 else math.inf
