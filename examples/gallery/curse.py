"""In many dimensions no neighbourhood is local: a cube with a tenth of the rows spans most of every column."""

import matplotlib.pyplot as plt
import numpy as np

rng = np.random.default_rng(0)
shares, measured_at = np.linspace(0, 1, 400), np.array([0.01, 0.1, 0.3, 0.5, 0.7, 0.9])

figure, ax = plt.subplots(figsize=(6.5, 4.2), layout="constrained")
edges = {}
for d in (1, 2, 3, 5, 10):
    # The edge of the smallest central cube that holds each uniform row.
    reach = 2 * np.abs(rng.uniform(-0.5, 0.5, (20_000, d))).max(axis=1)
    edges[d] = np.quantile(reach, measured_at)
    (line,) = ax.plot(shares, shares ** (1 / d), label=f"d = {d}")
    ax.plot(measured_at, edges[d], "o", color=line.get_color(), ms=4)
note = f"10% of the rows needs an edge of {edges[10][1]:.1f}"
ax.annotate(note, (0.1, edges[10][1]), (0.0, 1.0), arrowprops={"arrowstyle": "->", "relpos": (0.1, 0)})
ax.set(xlabel="Share of the rows in the cube", ylabel="Edge of the cube", ylim=(0, 1.08))
ax.legend(frameon=False, loc="lower right")
plt.show()
