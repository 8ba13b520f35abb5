"""Rows drawn from three groups. A few rows leave the number of clusters in doubt, and more settle it."""

import matplotlib.pyplot as plt
import pandas as pd
from sklearn.datasets import make_blobs

import likely

X, _ = make_blobs(300, centers=[[0, 0], [7, 1], [4.5, 4.5]], random_state=0)
table = pd.DataFrame(X, columns=["x", "y"])

figure, axes = plt.subplots(2, 2, figsize=(8, 6.5), width_ratios=[3, 2], layout="constrained")
for (left, right), n_rows in zip(axes, (30, 300), strict=True):
    found = likely.mixtures.find_clusters(table[:n_rows])
    likely.plot.clusters(found, ax=left).set_title(f"{n_rows} rows")
    counts = range(1, 7)
    bars = right.bar(counts, [found.n_clusters_proba.get(count, 0) for count in counts])
    right.bar_label(bars, fmt="{:.0%}")
    right.set(xlabel="K", ylabel="p(K | data)", xticks=counts, ylim=(0, 1.1))
plt.show()
