"""A logistic curve, and the decision boundary where the two classes are equally likely."""

import matplotlib.pyplot as plt
import numpy as np

import likely

rng = np.random.default_rng(0)
X = np.column_stack([rng.uniform(0, 20, 80), rng.uniform(4, 10, 80)])
passed = 0.5 * (X[:, 0] - 10) + 0.8 * (X[:, 1] - 7) + rng.logistic(size=80) > 0
result = np.where(passed, "pass", "fail")

hours = np.linspace(0, 20, 201)
chance = likely.LogisticClassifier().fit(X[:, :1], result).predict_proba(hours[:, None])[:, 1]
boundary = np.interp(0.5, chance, hours)

figure, (left, right) = plt.subplots(1, 2, figsize=(10, 3.8), layout="constrained")
left.plot(X[:, 0], passed, "k|", ms=10)
left.plot(hours, chance)
left.axvline(boundary, color="tab:orange", ls="--", label=f"boundary: {boundary:.1f} hours")
left.set(title="One column", xlabel="Hours of study", ylabel="Chance of passing")
left.legend(frameon=False, loc="center right")

likely.plot.probability_map(likely.LogisticClassifier().fit(X, result), X, result, ax=right)
right.set(title="Two columns", xlabel="Hours of study", ylabel="Hours of sleep")
right.legend()
plt.show()
