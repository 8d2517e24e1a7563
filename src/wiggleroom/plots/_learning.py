"""Draws a learning curve and its forecast."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import NullLocator
from sklearn.model_selection import LearningCurveDisplay

from wiggleroom._core.loss_options import loss_title
from wiggleroom._core.names import capital
from wiggleroom._methods.forecast import LearningCurve
from wiggleroom.plots._drawing import TEST_COLOR, TRAINING_COLOR, error_limits, finish_error_axis, shorten

_MAX_TICKS = 8


def draw_learning_curve(curve: LearningCurve, ax: Axes | None) -> LearningCurveDisplay:
    """scikit-learn's Display of the two errors, with standard errors and the forecast added to its axes."""
    if ax is None:
        import matplotlib.pyplot as plt

        ax = plt.subplots(figsize=(7.5, 4.8), layout="constrained")[1]
    sizes, training, errors, spreads = curve.table.dropna(subset="error").to_numpy(float).T
    display = LearningCurveDisplay(
        train_sizes=sizes, train_scores=training[:, None], test_scores=errors[:, None]
    )
    # Its own `plot` imports pyplot, which a report must do without.
    display.ax_, display.figure_, display.errorbar_, display.fill_between_ = ax, ax.figure, None, None
    display.lines_ = [
        *ax.plot(sizes, training, "s-", color=TRAINING_COLOR, mfc="white", ms=5, label="Training error"),
        *ax.plot(sizes, errors, "o-", color=TEST_COLOR, ms=6, label="Test error ± 1 SE"),
    ]
    ax.fill_between(sizes, errors - spreads, errors + spreads, color=TEST_COLOR, alpha=0.2, linewidth=0)
    ticks, reach = sizes, training
    if curve._laws is not None:
        ahead = np.geomspace(sizes[-1], 2 * sizes[-1], 12)
        forecasts = [curve.forecast(size) for size in ahead]
        values, widths = np.array([(each.value, each.standard_error) for each in forecasts], dtype=float).T
        ax.plot(ahead, values, "--", color=TEST_COLOR, label="Forecast")
        ax.fill_between(ahead, values - widths, values + widths, color=TEST_COLOR, alpha=0.1, linewidth=0)
        ticks, reach = np.r_[sizes, ahead[-1]], np.r_[training, values[-1] - widths[-1]]
    ticks = ticks[:: -(-len(ticks) // _MAX_TICKS)]
    ax.set_xscale("log")
    ax.set_xticks(ticks, [f"{tick:,.0f}" for tick in ticks])
    ax.xaxis.set_minor_locator(NullLocator())
    ax.set_xlabel("Training rows")
    ax.set_ylim(error_limits(errors, spreads, reach))
    finish_error_axis(ax, shorten(capital(loss_title(curve.loss)), 44))
    ax.legend(
        loc="lower left", bbox_to_anchor=(0, 1), ncols=3, frameon=False, fontsize="small", borderaxespad=0
    )
    return display
