"""A rating matrix completed from a third of its cells, with the doubt in each prediction."""

import matplotlib.pyplot as plt
import numpy as np

import likely

rng = np.random.default_rng(0)
n_users, n_items = 80, 50
tastes, styles = np.linspace(0, 5, n_users)[:, None], np.linspace(0, 5, n_items)
stars = np.clip(np.rint(3 + 1.8 * np.cos(tastes - styles) + rng.normal(0, 0.4, (n_users, n_items))), 1, 5)
known = rng.random(stars.shape) < 1 / 3

model = likely.Recommender().fit(np.argwhere(known), stars[known])
dist = model.predict_dist(np.argwhere(np.ones_like(known)))
mean, doubt = dist.mean().reshape(stars.shape), dist.std().reshape(stars.shape)
error = np.sqrt(np.mean((mean - stars)[~known] ** 2))

figure, axes = plt.subplots(1, 4, figsize=(11, 3.8), sharey=True, layout="constrained")
panels = {
    "All ratings": stars,
    "Known": np.where(known, stars, np.nan),
    f"Predicted (RMSE {error:.2f})": mean,
}
for ax, (title, matrix) in zip(axes[:3], panels.items(), strict=True):
    shown = ax.imshow(matrix, vmin=1, vmax=5, aspect="auto", interpolation="nearest")
    ax.set(title=title, xlabel="Item")
figure.colorbar(shown, label="Stars", ticks=range(1, 6))
figure.colorbar(axes[3].imshow(doubt, cmap="magma", aspect="auto", interpolation="nearest"))
axes[3].set(title="Standard deviation", xlabel="Item")
axes[0].set_ylabel("User")
plt.show()
