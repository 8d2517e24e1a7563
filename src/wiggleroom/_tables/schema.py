"""How a table was read, without any of its rows."""

from dataclasses import dataclass

from wiggleroom._tables.parsers import Parser
from wiggleroom._tables.table import Format


@dataclass(frozen=True, kw_only=True, eq=False)
class Schema:
    """All that it takes to read new rows as the training rows were read.

    Attributes
    ----------
    task
        ``"regression"`` or ``"classification"``.
    target
        A column's name.
    parsers, format
        How each feature, in order, and the file were read.
    dates
        The features that stay dates, and are not counted in days.
    optional
        The features in which nearly every row has its own text. They are written beside the predictions,
        and new rows may lack them if the models are yet to be trained.
    """

    task: str
    target: str
    parsers: dict[str, Parser]
    format: Format
    dates: frozenset[str] = frozenset()
    optional: frozenset[str] = frozenset()
