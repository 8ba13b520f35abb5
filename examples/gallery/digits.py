"""Principal components of 8 × 8 handwritten digits (Alpaydin and Kaynak, 1998; CC BY 4.0), from scikit-learn."""

import matplotlib.pyplot as plt
from sklearn.datasets import load_digits

import likely

digits = load_digits(as_frame=True).frame.rename(columns={"target": "digit"})
found = likely.factors.reduce_table(digits, n_components=16, color="digit", shape=(8, 8))

layout = [["map", "mean", "components"], ["map", "variance", "variance"]]
figure, axes = plt.subplot_mosaic(layout, figsize=(11, 4.8), width_ratios=[6, 1, 4], layout="constrained")
likely.plot.components(found, ax=axes["map"])
likely.plot.pictures(found.pictures[:1], ax=axes["mean"]).set_title("Mean")
likely.plot.pictures(found.pictures[1:9], n_columns=4, signed=True, ax=axes["components"])
axes["components"].set_title("Components 1 to 8")
likely.plot.variance(found, ax=axes["variance"])
plt.show()
