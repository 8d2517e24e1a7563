"""As a model gains degrees of freedom, its bias falls and its variance rises. Their sum has a minimum."""

import sys

import matplotlib.pyplot as plt
import numpy as np
from sklearn.neighbors import KNeighborsRegressor
from sklearn.tree import DecisionTreeRegressor

from wiggleroom import bias_variance, degrees_of_freedom

rng = np.random.default_rng(0)
X = rng.random((100, 1))
mean, noise = np.sin(9 * X[:, 0]), 0.25
y = rng.normal(mean, np.sqrt(noise))

families = {
    "Nearest neighbors (exact)": [KNeighborsRegressor(k) for k in (50, 40, 30, 22, 16, 12, 9, 7, 5, 4, 3, 2)],
    "Trees (simulated)": [DecisionTreeRegressor(max_leaf_nodes=size) for size in (2, 3, 4, 6, 8, 12, 16)],
}

figure, panels = plt.subplots(1, 2, figsize=(10, 4.2), sharex=True, sharey=True, layout="constrained")
for axes, (name, models) in zip(panels, families.items(), strict=True):
    truth = {"mean": mean, "noise_variance": noise, "n_resamples": 50}
    df = [degrees_of_freedom(model, X, y, **truth).value for model in models]
    parts = [bias_variance(model, X, **truth) for model in models]
    bias, variance = np.array([(part.bias_squared, part.variance) for part in parts]).T
    axes.plot(df, bias + variance + noise, "o-", color="black", markersize=4, label="Error: their sum")
    axes.plot(df, bias, "s-", markersize=4, label="Squared bias")
    axes.plot(df, variance, "^-", markersize=4, label="Variance")
    axes.axhline(noise, color="gray", linestyle="--", label="Noise")
    axes.set(xlabel="Degrees of freedom", title=name)
panels[0].set_ylabel("Mean squared error")
panels[0].legend()

if len(sys.argv) > 1:
    figure.savefig(sys.argv[1])
else:
    plt.show()
