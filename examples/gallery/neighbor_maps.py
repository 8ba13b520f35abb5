"""One nearest neighbour divides the plane into Voronoi cells. More neighbours give smoother probabilities."""

import matplotlib.pyplot as plt
from scipy.spatial import Voronoi, voronoi_plot_2d
from sklearn.datasets import make_blobs

import likely

X, y = make_blobs(120, centers=[[0, 0], [2.6, 0], [1.3, 2.2]], random_state=0)
nearest, chosen = likely.KNNClassifier(1).fit(X, y), likely.KNNClassifier().fit(X, y)

figure, (left, right) = plt.subplots(1, 2, figsize=(9, 4.2), layout="constrained")
likely.plot.probability_map(nearest, X, y, ax=left)
likely.plot.probability_map(chosen, X, y, ax=right)
voronoi_plot_2d(Voronoi(X), left, show_points=False, show_vertices=False, line_width=0.4, line_alpha=0.5)
left.set(title="K = 1, and each row's Voronoi cell", xlim=right.get_xlim(), ylim=right.get_ylim())
right.set(title=f"K = {chosen.n_neighbors_}, chosen by leave-one-out")
plt.show()
