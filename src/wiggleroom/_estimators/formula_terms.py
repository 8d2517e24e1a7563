"""A formula's columns, with the bases and levels that it learned from the training rows.

This module needs formulaic, which comes with statsmodels. statsmodels' own ``from_formula`` is not used,
because a fit made by it looks through the call stack for its names when it is unpickled.
"""

import re
import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from formulaic import Formula, ModelSpec, SimpleFormula
from formulaic.errors import DataMismatchWarning, FormulaicError
from formulaic.parser.types import Factor
from formulaic.transforms import basis_spline, stateful_transform

from wiggleroom._core.types import Floats
from wiggleroom._estimators.coding import list_columns


@stateful_transform
def _extended_spline(x: Any, *args: Any, _state: Any = None, **options: Any) -> Any:
    """As R's ``bs`` does, it goes on beyond the training rows, where held-out rows may lie."""
    return basis_spline(x, *args, _state=_state, **{"extrapolation": "extend", **options})


_FUNCTIONS = {"bs": _extended_spline}
_NO_DOT = "In place of R's '.', name the columns, or pass formula=None for all of them."
_QUOTED = re.compile(r"([`'\"]).*?\1")


@dataclass(frozen=True, eq=False)
class FormulaTerms:
    """For each column that is read as categories, `shares` holds each level's share of the weight."""

    spec: ModelSpec
    shares: dict[str, pd.Series]

    @classmethod
    def learn(cls, formula: Any, frame: pd.DataFrame, weight: Floats) -> "FormulaTerms":
        spec = _evaluate(ModelSpec(formula=parse(formula), na_action="raise"), frame).model_spec
        shares = {}
        for factor in spec.factor_contrasts:
            for name in spec.factor_variables[factor] & set(frame.columns):
                expression = factor.expr.replace("`", "")
                if expression in (name, f"C({name})") or expression.startswith(f"C({name},"):
                    shares[str(name)] = pd.Series(weight / weight.sum()).groupby(frame[name].to_numpy()).sum()
        terms = cls(spec, shares)
        terms._require_rows_alone(frame)
        return terms

    @property
    def names(self) -> list[str]:
        return list(self.spec.column_names)

    @property
    def learns_basis(self) -> bool:
        """Whether other training rows might give columns of another span, as they move a spline's knots."""
        return any(self.spec.transform_state.values())

    def matrix(self, frame: pd.DataFrame) -> Floats:
        """Rows x `names`. A level that `learn` did not see gets the average of the others' rows."""
        for name, shares in self.shares.items():
            unseen = (~frame[name].isin(shares.index) & frame[name].notna()).to_numpy()
            if unseen.any():
                warnings.warn(
                    f"Column {name!r} holds a level that fit did not see, which gets the average effect.",
                    stacklevel=2,
                )
                return self._with_average_level(frame, name, unseen)
        return _evaluate(self.spec, frame).to_numpy(np.float64)

    def _with_average_level(self, frame: pd.DataFrame, name: str, unseen: Any) -> Floats:
        shares, seen, count = self.shares[name], np.flatnonzero(~unseen), np.count_nonzero(unseen)
        rows = frame.iloc[np.r_[seen, np.repeat(np.flatnonzero(unseen), len(shares))]].copy()
        rows[name] = [*frame[name].iloc[seen], *np.tile(shares.index, count)]
        known, at_each_level = np.split(self.matrix(rows), [len(seen)])
        matrix = np.empty((len(frame), known.shape[1]))
        matrix[seen] = known
        matrix[unseen] = shares.to_numpy() @ at_each_level.reshape(count, len(shares), -1)
        return matrix

    def _require_rows_alone(self, frame: pd.DataFrame) -> None:
        """Refuse a term such as ``x - x.mean()``, which would mean something else on new rows."""
        whole, third = self.matrix(frame), max(len(frame) // 3, 1)
        for rows in (slice(third), slice(-third, None)):
            alike = np.isclose(self.matrix(frame[rows]), whole[rows], 0, 1e-9 * np.abs(whole).max(axis=0))
            if not alike.all():
                raise ValueError(
                    f"The term {self.names[alike.all(axis=0).argmin()]} depends on which other rows are in "
                    "the table, so it would mean something else on new rows. Use center(x), scale(x) or a "
                    "fixed number."
                )


def parse(formula: Any) -> Any:
    """The terms of a right-hand side."""
    if not isinstance(formula, str):
        raise TypeError(f"formula must be text, such as 'np.log(x) + C(site)', or None; got {formula!r}.")
    right = formula.strip().removeprefix("~")
    try:
        parsed = Formula(right)
    except (FormulaicError, SyntaxError) as error:
        reason = _NO_DOT if "." in re.split(r"[\s()*+:^~-]", right) else error
        raise ValueError(f"The formula {formula!r} cannot be read. {reason}") from None
    if hasattr(parsed, "lhs"):
        raise ValueError(
            f"formula takes only the right-hand side, here {right.partition('~')[2].strip()!r}. Pass the "
            "target as y."
        )
    if not isinstance(parsed, SimpleFormula):
        raise ValueError(f"The formula {formula!r} holds a '|', but there are no random effects.")
    for factor in _factors(parsed):
        if factor.eval_method is Factor.EvalMethod.PYTHON and "^" in _QUOTED.sub("", factor.expr):
            raise ValueError(f"In {factor.expr}, ^ is Python's exclusive or. For a power, write **.")
    return parsed


def _factors(formula: Any) -> list[Factor]:
    return [factor for term in formula for factor in term.factors]


def _with_floats(frame: pd.DataFrame, formula: Any) -> pd.DataFrame:
    """Integers as floats, whose powers and products do not overflow. Levels in ``C()`` keep their names."""
    categories = [factor for factor in _factors(formula) if factor.expr.startswith("C(")]
    levels = {name for factor in categories for name in factor.required_variables}
    return frame.astype({name: np.float64 for name in frame.select_dtypes("integer") if name not in levels})


def _evaluate(spec: ModelSpec, frame: pd.DataFrame) -> Any:
    """The formula's columns as a frame of finite numbers."""
    frame = _with_floats(frame.reset_index(drop=True), spec.formula)
    try:
        with warnings.catch_warnings(action="error", category=DataMismatchWarning), np.errstate(all="ignore"):
            columns = spec.get_model_matrix(frame, context=_FUNCTIONS)
    except DataMismatchWarning as warning:
        raise ValueError(str(warning).partition(". They")[0] + ".") from None
    except FormulaicError as error:
        shown = list_columns(list(frame.columns))
        raise ValueError(f"{error} A formula may use np and the columns of X: {shown}.") from None
    if not (finite := np.isfinite(columns.to_numpy(np.float64))).all():
        row, column = np.argwhere(~finite)[0]
        raise ValueError(f"The term {columns.columns[column]} is NaN or infinite, first at position {row}.")
    return columns
