"""How a column's cells were read, so that those of another file can be read alike."""

from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
import pandas as pd

from wiggleroom._core.versions import TEXT_DTYPE
from wiggleroom._tables.cells import Distinct
from wiggleroom._tables.dates import ORDERS
from wiggleroom._tables.labels import Labels
from wiggleroom._tables.wording import cell_text


@dataclass(frozen=True)
class Numbers:
    """A column of numbers, with its decimal mark if the file showed one."""

    mark: str | None
    unit: str = ""


@dataclass(frozen=True)
class Dates:
    """A column of dates, counted in days from `origin`, which is itself in days since 1970."""

    order: str | None
    origin: float

    @property
    def first_day(self) -> str:
        return str(np.datetime64(int(self.origin), "D"))

    @property
    def wording(self) -> str:
        return "dates" if self.order is None else f"dates ({ORDERS[self.order]})"

    def as_dates(self, days: pd.Series) -> pd.Series:
        """Those counts as dates again, to the millisecond."""
        milliseconds = ((days + self.origin) * 86_400_000).round()
        return pd.Series(milliseconds.to_numpy().astype("datetime64[ms]"), index=days.index, name=days.name)


@dataclass(frozen=True)
class Hours:
    """A column of times of day or durations."""


@dataclass(frozen=True)
class Text:
    """A column of free text. Unlike labels, its spellings are neither merged nor remembered."""

    def parse(self, cells: pd.Series) -> pd.Series:
        distinct = Distinct.of(cells)
        return distinct.spread([cell_text(value) for value in distinct.values], TEXT_DTYPE)


Parser: TypeAlias = Numbers | Dates | Hours | Labels | Text
