"""VC theory that computes: shattering with proofs, dimensions, bounds and certificates."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from wiggleroom.vc._bounds import bound, sample_size
from wiggleroom.vc._formula import Formula
from wiggleroom.vc._game import Game
from wiggleroom.vc._linear import Balls, HalfSpaces, Polynomials
from wiggleroom.vc._ordered import Boxes, Intervals, Thresholds
from wiggleroom.vc._questions import count_labelings, dimension, realize, shatters
from wiggleroom.vc._results import Bound, Certificate, Dimension, Hypothesis, Realization, Shattering
from wiggleroom.vc._set_system import SetSystem
from wiggleroom.vc._sine import Sine
from wiggleroom.vc._stumps import Stumps

if TYPE_CHECKING:
    from wiggleroom.vc._certify import certify
    from wiggleroom.vc._learner import Learner
    from wiggleroom.vc._measure import measure_dimension
    from wiggleroom.vc._rademacher import rademacher

# These load on first use, so that a question of geometry does not wait for scikit-learn.
_NEED_SCIKIT_LEARN = {
    "Learner": "_learner",
    "certify": "_certify",
    "measure_dimension": "_measure",
    "rademacher": "_rademacher",
}

__all__ = [
    "Balls",
    "Bound",
    "Boxes",
    "Certificate",
    "Dimension",
    "Formula",
    "Game",
    "HalfSpaces",
    "Hypothesis",
    "Intervals",
    "Learner",
    "Polynomials",
    "Realization",
    "SetSystem",
    "Shattering",
    "Sine",
    "Stumps",
    "Thresholds",
    "bound",
    "certify",
    "count_labelings",
    "dimension",
    "measure_dimension",
    "rademacher",
    "realize",
    "sample_size",
    "shatters",
]


def __getattr__(name: str) -> Any:
    if name not in _NEED_SCIKIT_LEARN:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_NEED_SCIKIT_LEARN[name]}"), name)


def __dir__() -> list[str]:
    return __all__
