"""The groups of flags in --help, in their order."""

from typing import Annotated

from cyclopts import Group, Parameter

COMMON = Parameter(group=Group("Most used", sort_key=0))
COLUMNS = Parameter(group=Group("The part that each column plays", sort_key=1))
RANKING = Parameter(group=Group("Ranking", sort_key=2))
PREDICTIONS = Parameter(group=Group("Predictions", sort_key=3))
READING = Parameter(group=Group("Reading the file", sort_key=4))
RUNNING = Parameter(group=Group("Running", sort_key=5))

Flag = Annotated[bool, Parameter(negative=(), show_default=False)]
