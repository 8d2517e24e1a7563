"""The distributions that a regressor's `family` may name, and the targets that each allows."""

from wiggleroom._core.options import check_choice
from wiggleroom._core.types import Floats

FAMILIES = ("gaussian", "poisson", "gamma", "negative_binomial")


def check_family(family: str, y: Floats) -> None:
    """Refuse an unknown family, and a y that it cannot have produced."""
    check_choice("family", family, FAMILIES)
    if family == "gamma" and y.min() <= 0:
        raise ValueError(f"family='gamma' needs y above 0; y runs from {y.min():g} to {y.max():g}.")
    if family in ("poisson", "negative_binomial") and (y.min() < 0 or not y.any()):
        raise ValueError(
            f"family={family!r} needs counts that are not negative and not all zero; "
            f"y runs from {y.min():g} to {y.max():g}."
        )
