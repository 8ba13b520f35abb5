"""The scatter matrix of Anderson's irises (Fisher, 1936), which come with scikit-learn."""

import matplotlib.pyplot as plt
from sklearn.datasets import load_iris

import likely

iris = load_iris(as_frame=True)
found = likely.mixtures.explore_table(iris.data.assign(species=iris.target_names[iris.target]), "species")

figure, ax = plt.subplots(figsize=(7.5, 6.5), layout="constrained")
likely.plot.scatter_matrix(found, ax=ax)
plt.show()
