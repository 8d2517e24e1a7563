"""A comparison in plain words and round numbers, for the terminal and the page."""

import math
import re

import pandas as pd

from wiggleroom._core.diagnostics import Diagnostic
from wiggleroom._core.loss_options import loss_title
from wiggleroom._core.names import setting_text
from wiggleroom._core.results import Estimate
from wiggleroom._selection.comparison import Comparison

MIN_GAIN = 0.005  # A smaller share of the error is not worth several models.

_ABOUT_THE_DATA = ("influential-row", "overdispersion")
_FIGURE = re.compile(r"[\d.]+(%| times)")  # All that differs between models in those diagnostics.
_CRITERIA = {"aicc": "AICc", "cp": "Cp"}


def criterion_name(criterion: str) -> str:
    return _CRITERIA.get(criterion, criterion.upper())


def number(value: float | None, like: float | None = None) -> str:
    """Rounded to the place of the fourth digit of `like`, or of itself. Empty where there is no value."""
    if value is None or math.isnan(value):
        return ""
    size = abs(value if like is None or not math.isfinite(like) else like)
    if not math.isfinite(value) or max(abs(value), size) >= 1e7 or 0 < size < 1e-3:
        return f"{value:.3g}".replace("e+0", "e").replace("e+", "e").replace("e-0", "e-")
    decimals = max(3 - math.floor(math.log10(size)), 0) if size else 3
    return f"{value:,.{min(decimals, 5, 7 - len(str(int(abs(value)))))}f}"


def with_spread(value: float | None, spread: float | None, like: float | None = None) -> str:
    like = value if like is None else like
    return number(value, like) + (f" ± {number(spread, like)}" if spread and not math.isnan(spread) else "")


def df_text(df: float) -> str:
    return "" if math.isnan(df) else f"{df:,.0f}" if abs(df) >= 1000 else f"{df:.1f}"


def criterion_cells(comparison: Comparison) -> list[str]:
    """Each row's criterion: to a tenth for a likelihood, of which only differences count."""
    values = comparison.table[comparison.criterion]
    like = values.iloc[0] if comparison.table["delta"].isna().all() else 100
    return [number(value, like) for value in values]


def why_absent(diagnostics: tuple[Diagnostic, ...]) -> str:
    """One word for a row whose model is not among the fitted ones."""
    return "unfinished" if any(each.code == "time-limit" for each in diagnostics) else "failed"


def doubts_by_model(comparison: Comparison) -> dict[Diagnostic, list[str]]:
    """Each distinct doubt, with the models that it concerns.

    One about the data stands once, with the figures of the best model that raised it.
    """
    found: dict[Diagnostic, list[str]] = {}
    first: dict[tuple[str, str], Diagnostic] = {}
    for name, diagnostics in comparison.table["diagnostics"].items():
        for each in diagnostics:
            gist = _FIGURE.sub("", each.message) if each.code in _ABOUT_THE_DATA else each.message
            found.setdefault(first.setdefault((each.code, gist), each), []).append(name)
    for doubt in comparison.test_error.diagnostics if comparison.test_error else ():
        found.setdefault(doubt, []).append("the rows set aside")
    return found


def verdict(comparison: Comparison) -> list[str]:
    """Which model won, which is the simplest that is as good, and what error to expect."""
    sentences = [
        _winner(comparison),
        _ties(comparison),
        _expectation(comparison),
        _familiar(comparison),
        _blend(comparison),
    ]
    if (test := comparison.test_error) is not None:
        sentences.append(
            f"On the rows set aside, the winner's {loss_title(comparison.loss)} is {_estimate(test)}."
        )
    return [sentence for sentence in sentences if sentence]


def _winner(comparison: Comparison) -> str:
    setting = setting_text(comparison.table.iloc[0]["params"])
    by = "" if comparison.criterion == "error" else f" by {criterion_name(comparison.criterion)}"
    return f"The best model{by} is {comparison.best}{f' ({setting})' if setting else ''}."


def _ties(comparison: Comparison) -> str:
    table = comparison.table
    if table["error"].count() < 2 or table["tied"].isna().all():
        return ""
    others = [str(name) for name in table.index[1:][table["tied"].iloc[1:].to_numpy(bool)]]
    if not others:
        if table["difference_se"].iloc[1:].isna().all() and comparison.criterion == "error":
            return "One split gives no standard error, so it is not known whether the others are as good."
        if any(doubt.code == "few-groups" for doubt in comparison.diagnostics):
            return "It is ahead of the others, but on too few groups or folds to be sure."
        if comparison.criterion != "error":
            return "No other model comes close enough by that criterion to count as tied."
        return "It is clearly ahead of the others, so no simpler model is as good."
    sentence = f"The data cannot tell it from {_listed(others)}."
    if comparison.simplest == comparison.best:
        sentence += " It is also the simplest of these."
    elif comparison.simplest is not None:
        df: pd.Series = table["df"].map(df_text)
        sentence += f" The simplest of these is {comparison.simplest} ({df[comparison.simplest]} df"
        sentence += f" against {df[comparison.best]})." if df[comparison.best] else ")."
    if "baseline" in others:
        sentence += " The winner has not been shown to beat the baseline."
    return sentence


def _expectation(comparison: Comparison) -> str:
    loss, row = loss_title(comparison.loss), comparison.table.iloc[0]
    if comparison.selected_error is None:
        error = with_spread(row["error"], row["error_se"])
        return f"Its estimated {loss} is {error}, not corrected for the pick."
    among = len(comparison.settings)
    allowing = f", allowing for having picked it among {among} settings" if among > 1 else ""
    return f"On new rows, expect its {loss} to be {_estimate(comparison.selected_error)}{allowing}."


def _familiar(comparison: Comparison) -> str:
    formats = {"RMSE": number, "accuracy": "{:.1%}".format}
    pairs = {
        name: [formats.get(name, "{:.3f}".format)(value) for value in pair]
        for name, pair in comparison.familiar.items()
    }
    if not pairs:
        return ""
    guess = "the mean" if comparison.task == "regression" else "the commonest class"
    ours, baseline = (" and ".join(f"{name} {pair[side]}" for name, pair in pairs.items()) for side in (0, 1))
    return f"That is {ours}. The baseline, which always predicts {guess}, has {baseline}."


def _blend(comparison: Comparison) -> str:
    if (blend := comparison.blend) is None:
        return ""
    single = (
        comparison.table["error"].min()
        if comparison.selected_error is None
        else comparison.selected_error.value
    )
    if len(blend.weights) < 2 or single - blend.error.value <= MIN_GAIN * abs(single):
        return "Blending the models gains nothing."
    shares = ", ".join(f"{name} {weight:.0%}" for name, weight in blend.weights.items())
    gain = f", {1 - blend.error.value / single:.1%} lower" if single > 0 else ""
    return f"A blend ({shares}) can expect {_estimate(blend.error)}{gain}."


def _estimate(estimate: Estimate) -> str:
    return with_spread(estimate.value, estimate.standard_error)


def _listed(names: list[str]) -> str:
    return names[0] if len(names) == 1 else f"{', '.join(names[:-1])} or {names[-1]}"


def criterion_scale(comparison: Comparison) -> str:
    """A sentence on what the criterion is measured in, or nothing if it cannot be taken for an error."""
    scale = comparison._criterion_scale
    if scale is None or scale == loss_title(comparison.loss):
        return ""
    return f"The {criterion_name(comparison.criterion)} column is on another scale: the {scale}."
