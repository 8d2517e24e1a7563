import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from sklearn.linear_model import Ridge

from wiggleroom import AdditiveClassifier, AdditiveRegressor
from wiggleroom.plots import AdditiveDisplay

RNG = np.random.default_rng(0)
X = pd.DataFrame({"$a^$": RNG.uniform(0, 6, 150), "line": RNG.normal(size=150)})
X["site"] = RNG.choice(["$x_$", "b", "c"], 150)
Y = np.sin(X["$a^$"]) + X.line + (X.site == "b") + RNG.normal(0, 0.4, 150)


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


def test_the_effects_add_up_to_the_prediction():
    model = AdditiveRegressor().fit(X, Y)
    display = AdditiveDisplay.from_estimator(model, X)
    display.figure_.draw_without_rendering()
    effects = {name: effect["effect"] for name, effect in display.effects.items()}
    total = sum(np.interp(X[name], effects[name].index, effects[name]) for name in ("$a^$", "line"))
    assert Y.mean() + total + effects["site"][X.site].to_numpy() == pytest.approx(model.predict(X), abs=1e-3)
    assert display.axes_[2].get_xlabel() == "site (2.0 df)"
    assert display.lines_[0, 0].get_ydata() == pytest.approx(effects["$a^$"].to_numpy())


def test_a_line_has_the_band_of_least_squares():
    line = X[["line"]]
    errors = AdditiveDisplay.from_estimator(AdditiveRegressor([]).fit(line, Y), line).standard_errors["line"]
    slope_error = sm.OLS(Y, sm.add_constant(line)).fit().bse["line"]
    assert errors["effect"].to_numpy() == pytest.approx(slope_error * np.abs(errors.index - X.line.mean()))


def test_several_classes_on_given_axes():
    model = AdditiveClassifier(["$a^$"]).fit(X, pd.qcut(Y + RNG.normal(size=150), 3, ["$l^$", "mid", "high"]))
    _, axes = plt.subplots(1, 2)
    display = AdditiveDisplay.from_estimator(model, X, columns=["site", 0], ax=axes)
    display.figure_.draw_without_rendering()
    assert display.lines_.shape == (2, 3) and list(display.axes_) == list(axes)
    assert list(display.effects["site"].columns) == list(model.classes_)
    assert display.plot(ax := plt.subplots()[1]).ax_ is ax and len(ax.child_axes) == 2
    with pytest.raises(ValueError, match="one Axes, or 3"):
        AdditiveDisplay.from_estimator(model, X, ax=axes)
    with pytest.raises(TypeError, match="got Ridge"):
        AdditiveDisplay.from_estimator(Ridge(), X)
