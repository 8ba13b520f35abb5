"""No model is best everywhere: nearest neighbours and a linear model swap places on two problems."""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import make_circles

import likely

rng = np.random.default_rng(0)
points = rng.uniform(-1, 1, (2030, 2))
problems = {
    "A straight boundary": (points, (points[:, 0] + 2 * points[:, 1] > 0).astype(int)),
    "Rings": make_circles(2030, noise=0.12, factor=0.4, random_state=0),
}
models = {"linear": likely.LogisticClassifier, "neighbours": likely.KNNClassifier}
train, test = slice(30), slice(30, None)

figure, axes = plt.subplots(2, 2, figsize=(8, 7), layout="constrained")
errors = {}
for row, (problem, (X, y)) in zip(axes, problems.items(), strict=True):
    for ax, (name, kind) in zip(row, models.items(), strict=True):
        model = kind().fit(X[train], y[train])
        errors[problem, name] = np.mean(model.predict(X[test]) != y[test])
        likely.plot.probability_map(model, X[train], y[train], ax=ax)
        ax.set(title=f"{problem}, {name}: {errors[problem, name]:.0%} wrong", xticks=[], yticks=[])
plt.show()
