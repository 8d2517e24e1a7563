"""The flags that say which table to read, shared by the commands that take one."""

import sys
from dataclasses import KW_ONLY, dataclass
from typing import TYPE_CHECKING, Annotated, Literal

from cyclopts import CycloptsError, Parameter

if TYPE_CHECKING:
    from wiggleroom._tables.problem import Problem

Columns = Annotated[tuple[str, ...], Parameter(negative=(), show_default=False)]


def _refuse_flags(_: type, name: str | None) -> None:
    """The hyphen that lets - through lets a mistyped flag through too."""
    if name is not None and name.startswith("-") and name != "-":
        raise CycloptsError(msg=f"Unknown option: {name}. See --help.")


FileName = Annotated[str | None, Parameter(allow_leading_hyphen=True, validator=_refuse_flags)]


@Parameter(name="*")
@dataclass(frozen=True)
class Inputs:
    """A table, and the part that each column plays.

    Parameters
    ----------
    file
        A CSV or other delimited text (also compressed), Excel, ODS or Parquet file; - for standard input.
    target
        The column to predict.
    example
        Use a built-in table instead of a file.
    task
        By default, classification for a target of text, booleans or two values.
    drop
        A column to leave out. Repeat it for more.
    categorical
        A column to read as categories, even if it holds numbers. Repeat it for more.
    groups
        A column, such as the patient, whose rows are held out together.
    time
        A column of dates or numbers. Rows are sorted by it, and models are scored on later rows.
    weights
        A column of row weights.
    sheet
        The sheet of a workbook, by name or by number from 1.
    encoding
        The encoding of a text file, if it is not UTF-8, UTF-16 or cp1252.
    decimal
        The decimal mark, for a file that leaves it open (1,234).
    date_order
        Day, month or year first, for a file that leaves it open (01/02/2024).
    """

    file: FileName = None
    _: KW_ONLY
    target: str | None = None
    example: Literal["diabetes", "cancer", "wine"] | None = None
    task: Literal["regression", "classification"] | None = None
    drop: Columns = ()
    categorical: Columns = ()
    groups: str | None = None
    time: str | None = None
    weights: str | None = None
    sheet: str | None = None
    encoding: str | None = None
    decimal: Literal["point", "comma"] | None = None
    date_order: Literal["dmy", "mdy", "ymd"] | None = None

    def load(self, likely_task: str | None = None, *, for_panel: bool = False) -> "Problem":
        """Read and check the table. `likely_task` is for a target that could be classes or amounts.

        With `for_panel`, dates stay dates and free text is kept.
        """
        if self.file is None and self.example is None:
            raise ValueError("Give a file and --target COLUMN, or try --example diabetes.")
        if self.file is not None and self.example is not None:
            raise ValueError(f"Give either a file or --example, not both; got the file {self.file!r}.")

        from wiggleroom._parallel.progress import announce

        is_typed = self.file == "-" and sys.stdin.isatty()
        with announce("Reading the table", show=not is_typed):
            return self._read(likely_task, for_panel)

    def _read(self, likely_task: str | None, for_panel: bool) -> "Problem":
        from wiggleroom._tables.files import read_table
        from wiggleroom._tables.problem import make_problem
        from wiggleroom._tables.table import Format

        target = self.target
        if self.file is not None:
            mark = {"point": ".", "comma": ",", None: None}[self.decimal]
            format = Format(self.sheet, self.encoding, mark, self.date_order)
            table = read_table(self.file, format, wanted=[target] if target else [])
        else:
            from wiggleroom._tables.examples import load_example

            table = load_example(str(self.example))
            target = target or table.names[-1]
        return make_problem(
            table,
            target=target,
            task=self.task,
            likely_task=likely_task,
            drop=self.drop,
            categorical=self.categorical,
            groups=self.groups,
            time=self.time,
            weights=self.weights,
            for_panel=for_panel,
        )
