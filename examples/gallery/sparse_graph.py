"""Nearly all of these columns are correlated, but few depend on each other directly."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import likely

# Each column is a weighted copy of one earlier column, plus noise.
causes = {
    "sun": ("cloud", -1),
    "rain": ("cloud", 1),
    "heat": ("sun", 1),
    "solar power": ("sun", 1),
    "ice creams": ("heat", 1),
    "heating": ("heat", -1),
    "umbrellas": ("rain", 1),
    "wet roads": ("rain", 1),
    "delays": ("wet roads", 1),
}
rng = np.random.default_rng(0)
table = pd.DataFrame({"cloud": rng.normal(size=1000)})
for name, (cause, sign) in causes.items():
    table[name] = 0.75 * sign * table[cause] + rng.normal(0, 0.66, len(table))
found = likely.graphs.find_network(table)

figure, (left, right) = plt.subplots(1, 2, figsize=(11, 4), width_ratios=[2, 3], layout="constrained")
figure.colorbar(left.imshow(table.corr(), cmap="RdBu", vmin=-1, vmax=1), shrink=0.8)
left.set_xticks(range(table.shape[1]), table.columns, rotation=90)
left.set_yticks(range(table.shape[1]), table.columns)
left.set_title("Correlations")
likely.plot.network(found, ax=right).set_title("The graphical lasso's strongest links", pad=14)
plt.show()
