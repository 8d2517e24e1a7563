"""Least squares on ever more random features: the error peaks where it first interpolates, then falls."""

import sys

import matplotlib.pyplot as plt
import numpy as np
from sklearn.kernel_approximation import RBFSampler
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import Pipeline

from wiggleroom import GridSearch
from wiggleroom.plots import ComplexityDisplay

rng = np.random.default_rng(0)
n, noise = 100, 0.1
X = rng.standard_normal((n, 8))
y = np.sin(X[:, 0]) + X[:, 1] / 2 + rng.normal(0, np.sqrt(noise), n)

model = Pipeline([("features", RBFSampler(gamma=0.06, random_state=0)), ("fit", LinearRegression())])
widths = [3, 6, 12, 20, 30, 45, 60, 75, 90, 100, 110, 130, 170, 250, 400, 1000]
search = GridSearch(
    model, {"features__n_components": widths}, scoring="neg_mean_squared_error", noise_variance=noise
).fit(X, y)

figure, panels = plt.subplots(1, 3, figsize=(14, 4.5), layout="constrained")
titles = {
    "features__n_components": f"The peak is at {n} features, one a row",
    "df": f"Every fit that interpolates has {n} df",
    "random_x": "At new x, the widest fits are simpler again",
}
for axes, (x, title) in zip(panels, titles.items(), strict=True):
    ComplexityDisplay.from_estimator(search, X, y, x=x, ax=axes)
    axes.set_title(title, pad=36)

if len(sys.argv) > 1:
    figure.savefig(sys.argv[1])
else:
    plt.show()
