"""Tells when the weights of a Poisson model are exposures, with y a rate."""

import numpy as np

from wiggleroom._core.diagnostics import Diagnostic
from wiggleroom._core.types import Floats

EXPOSURES = Diagnostic(
    "exposure-weights",
    "y is not whole but y times the weight is, so the weights are taken as exposures. The likelihood is that "
    "of the counts, and n is the number of rows.",
)


def exposed_counts(y: Floats, weight: Floats | None) -> Floats | None:
    """The counts behind rates: y times the weight, if that is whole and y is not. Otherwise None."""
    if weight is None or not (y % 1).any():
        return None
    counts = np.round(y * weight)
    allowed = np.minimum(1e-6 * counts, 0.01)  # Rates may have been kept in single precision.
    return counts if (np.abs(y * weight - counts) <= allowed).all() else None
