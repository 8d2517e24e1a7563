"""A comparison's diagnostics, gathered so that each is printed once, however many models raised it."""

import re
from typing import TYPE_CHECKING

from wiggleroom._core.diagnostics import Diagnostic

if TYPE_CHECKING:
    from wiggleroom._selection.comparison import Comparison

_ABOUT_THE_DATA = ("heavy-tails", "influential-row", "overdispersion")
# All that differs between models in those diagnostics. A row's number is no such figure.
_FIGURE = re.compile(r"[\d.]+(%| times)|index [\d.]+")


def models_by_diagnostic(comparison: "Comparison") -> dict[Diagnostic, list[str]]:
    """Each distinct diagnostic, with the models that it concerns.

    One about the data stands once, with the figures of the best model that raised it.
    """
    found: dict[Diagnostic, list[str]] = {}
    first: dict[tuple[str, str], Diagnostic] = {}
    for name, diagnostics in comparison.table["diagnostics"].items():
        for each in diagnostics:
            gist = _FIGURE.sub("", each.message) if each.code in _ABOUT_THE_DATA else each.message
            found.setdefault(first.setdefault((each.code, gist), each), []).append(name)
    for each in comparison.test_error.diagnostics if comparison.test_error else ():
        found.setdefault(each, []).append("the rows set aside")
    return found
