"""Finds the options that we have not examined, such as one that a later scikit-learn adds."""

import inspect
from collections.abc import Callable, Collection
from functools import cache
from typing import Any

from wiggleroom._core.types import Model


def names(text: str) -> frozenset[str]:
    """The parameter names in a text that parts them by spaces."""
    return frozenset(text.split())


def unexamined(model: Model, examined: Collection[str]) -> list[str]:
    """The model's own parameters that are not in `examined` and are off their defaults.

    `examined` may name parameters that the model lacks, so one list serves several classes and versions.
    scikit-learn's callbacks count as one, since they can stop a fit early and must be told of real fits.
    """
    changed = [
        name
        for name, default in defaults(type(model)).items()
        if name not in examined and not _is_default(getattr(model, name, default), default)
    ]
    # `set_callbacks` has no public getter.
    return [*changed, "callbacks"] if getattr(model, "_skl_callbacks", None) else changed


def defaults(kind: type[Any]) -> dict[str, Any]:
    """Each parameter of an estimator class, with its default. Never write to it."""
    return _defaults(kind.__init__)


@cache
def _defaults(constructor: Callable[..., None]) -> dict[str, Any]:
    _, *parameters = inspect.signature(constructor).parameters.values()
    return {
        parameter.name: parameter.default
        for parameter in parameters
        if parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
    }


def _is_default(value: Any, default: Any) -> bool:
    # By text, since NaN is unequal to itself, 1 equals True, and an array compares by element.
    return value is default or (type(value) is type(default) and repr(value) == repr(default))
