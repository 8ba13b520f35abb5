"""Polynomials of rising degree underfit and then overfit. Averaging over the degree needs no choice."""

import matplotlib.pyplot as plt
import numpy as np

import likely

rng = np.random.default_rng(0)
x, grid = np.linspace(0, 1, 18)[:, None], np.linspace(0, 1, 200)[:, None]
y, truth = np.sin(2 * np.pi * x[:, 0]) + rng.normal(0, 0.25, len(x)), np.sin(2 * np.pi * grid[:, 0])

models = {
    f"Least squares, degree {degree}": likely.LinearRegressor(None, basis=likely.Polynomial(degree))
    for degree in (1, 3, 14)
}
models["Bayesian average over degrees"] = likely.LinearRegressor(basis=likely.Polynomial())

figure, axes = plt.subplots(1, 4, figsize=(12, 3.4), sharey=True, layout="constrained")
errors = []
for ax, (name, model) in zip(axes, models.items(), strict=True):
    dist = model.fit(x, y).predict_dist(grid)
    errors.append(np.sqrt(np.mean((dist.mean() - truth) ** 2)))
    likely.plot.band(grid, dist, ax=ax)
    ax.plot(grid, truth, "--", color="tab:orange", label="truth")
    ax.plot(x, y, "k.")
    ax.set(title=f"{name}\nRMS error {errors[-1]:.2f}", xlabel="x", ylim=(-2.2, 2.2))
axes[-1].legend(frameon=False, loc="upper right")
plt.show()
