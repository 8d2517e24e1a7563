"""A small neural network's degrees of freedom follow its penalty far more than its number of weights."""

import sys

import matplotlib.pyplot as plt
import numpy as np
from sklearn.neural_network import MLPRegressor

from wiggleroom import degrees_of_freedom

rng = np.random.default_rng(0)
n, p, noise = 50, 2, 0.09
X = rng.standard_normal((n, p))
y = np.sin(2 * X[:, 0]) + X[:, 1] / 2 + rng.normal(0, np.sqrt(noise), n)
widths = np.array([1, 2, 4, 8, 16])

figure, axes = plt.subplots(figsize=(7, 4.5), layout="constrained")
for alpha in (0.01, 0.3, 3):
    networks = [
        MLPRegressor(hidden_layer_sizes=[width], activation="tanh", solver="lbfgs", alpha=alpha, max_iter=150)
        for width in widths
    ]
    df = [degrees_of_freedom(network, X, y, noise_variance=noise, n_resamples=8) for network in networks]
    values, errors = np.array([(each.value, each.standard_error) for each in df]).T
    axes.errorbar(
        widths, values, errors, fmt="o-", markersize=4, capsize=2, label=f"Penalty {alpha} (± 1 SE)"
    )
axes.plot(widths, (p + 2) * widths + 1, "--", color="gray", label="Number of weights")
axes.set_xscale("log")
axes.set_xticks(widths, widths)
axes.minorticks_off()
axes.set(xlabel="Hidden units", ylabel="Degrees of freedom", title=f"One hidden layer on {n} rows")
axes.legend()

if len(sys.argv) > 1:
    figure.savefig(sys.argv[1])
else:
    plt.show()
