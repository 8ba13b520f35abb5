"""Training error always favours K = 1. Cross-validation finds a K that does well on new rows."""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import make_moons

import likely

X, y = make_moons(200, noise=0.35, random_state=0)
X_test, y_test = make_moons(2000, noise=0.35, random_state=1)
sizes = [1, 3, 5, 9, 15, 25, 45, 85, 145]

model = likely.KNNClassifier(weights="uniform")
curve = likely.validation_curve(model, X, y, "n_neighbors", sizes, score="accuracy")
fits = [likely.KNNClassifier(k, weights="uniform").fit(X, y) for k in sizes]
train_error = [np.mean(fit.predict(X) != y) for fit in fits]
test_error = [np.mean(fit.predict(X_test) != y_test) for fit in fits]

figure, (left, right) = plt.subplots(1, 2, figsize=(10, 3.8), layout="constrained")
left.plot(sizes, train_error, "o:", color="grey", label="training rows")
left.plot(sizes, test_error, "o-", label="2,000 new rows")
left.axvline(curve.chosen, color="tab:orange", ls="--", label="cross-validation's choice")
left.set(title="Error", xscale="log", xlabel="K", ylabel="Share misclassified")
left.legend(frameon=False, loc="upper left")
likely.plot.curve(curve, ax=right).set(title="Five folds of the training rows alone", xlabel="K")
plt.show()
