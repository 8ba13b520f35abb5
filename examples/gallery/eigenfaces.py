"""Eigenfaces: the principal components of drawn faces, and a new face rebuilt from ever more of them."""

import matplotlib.pyplot as plt
import numpy as np
from scipy.special import expit

import likely

rng = np.random.default_rng(0)
down, across = np.mgrid[-1:1:40j, -1:1:40j]


def oval(x, y, width, height):
    """1 inside a pair of ovals at ±x, falling softly to 0 outside."""
    return expit((1 - np.hypot((abs(across) - x) / width, (down - y) / height)) * min(width, height) * 45)


def draw_face():
    width, fringe, eyes, smile, light, hair = rng.uniform(-1, 1, 6)
    head = oval(0, 0.05, 0.66 + 0.1 * width, 0.88)
    face = 0.1 + head * (0.7 + 0.25 * light * across)
    features = [
        (head * expit((-0.52 + 0.12 * fringe + 0.3 * across**2 - down) * 30), 0.35 + 0.15 * hair),
        (oval(0.27 + 0.04 * eyes, -0.1, 0.11, 0.08), 0.05),
        (oval(0, 0.17, 0.06, 0.13), 0.5),
        (oval(0, 0.55 - (0.5 + smile) * across**2, 0.3, 0.07), 0.15),
    ]
    for shape, shade in features:
        face += shape * (shade - face)
    return face + rng.normal(0, 0.02, face.shape)


faces = np.array([draw_face() for _ in range(201)])
X, new = faces[1:].reshape(200, -1), faces[:1].reshape(1, -1)
sizes = [1, 2, 4, 8, 16, 32]
models = [likely.PCA(size).fit(X) for size in sizes]
rebuilt = np.vstack([model.inverse_transform(model.transform(new)) for model in models])

figure, axes = plt.subplots(3, figsize=(9, 4.8), layout="constrained")
likely.plot.pictures(faces[1:9], ax=axes[0]).set_title("Eight of 200 faces")
likely.plot.pictures(models[-1].components_[:8].reshape(-1, 40, 40), signed=True, ax=axes[1])
axes[1].set_title("The first eight eigenfaces")
likely.plot.pictures(np.vstack([models[0].mean_, rebuilt, new]).reshape(-1, 40, 40), ax=axes[2])
axes[2].set_title("The mean; a new face from 1, 2, 4, 8, 16 and 32 eigenfaces; that face itself")
plt.show()
