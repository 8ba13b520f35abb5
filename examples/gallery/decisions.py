"""A distribution plus a loss is a decision, and "I don't know" is one of the answers."""

import matplotlib.pyplot as plt
import numpy as np

import likely

rng = np.random.default_rng(0)
figure, (left, right) = plt.subplots(1, 2, figsize=(11, 4), layout="constrained")

# A lost sale costs four times as much as an unsold item, so it pays to stock more than the mean.
warmth, grid = rng.uniform(10, 30, (300, 1)), np.linspace(10, 30, 200)[:, None]
demand = 5 * warmth[:, 0] * rng.normal(1, 0.2, len(warmth))
dist = likely.LinearRegressor().fit(warmth, demand).predict_dist(grid)
stock = likely.decide(dist, likely.Asymmetric(over=1, under=4), abstain=32)

likely.plot.band(grid, dist, ax=left)
left.plot(warmth, demand, "k.", ms=2)
left.plot(grid, stock.action, color="tab:orange", lw=2.5, label="what to stock")
left.axvspan(grid[stock.abstained].min(), 30, color="grey", alpha=0.2, lw=0, label="too unsure: ask someone")
left.set(title="Too little costs 4, too much 1, asking 32", xlabel="Temperature, °C", ylabel="Demand")
left.legend(frameon=False, loc="upper left")

# Missing a fault costs five times as much as scrapping a sound part.
reading, grid = rng.normal(size=(300, 1)), np.linspace(-3, 3, 600)[:, None]
state = np.where(2 * reading[:, 0] + rng.logistic(size=len(reading)) > 0, "faulty", "sound")
dist = likely.LogisticClassifier().fit(reading, state).predict_dist(grid)
costs = {"faulty": {"ship": 10, "scrap": 0}, "sound": {"ship": 0, "scrap": 2}}
choice = likely.decide(dist, costs, abstain=1)

regions = {"ship": choice.action == "ship", "inspect": choice.abstained, "scrap": choice.action == "scrap"}
for (name, rows), colour in zip(regions.items(), ["tab:green", "grey", "tab:orange"], strict=True):
    right.fill_between(grid[:, 0], 1, where=rows, color=colour, alpha=0.2, lw=0)
    right.text(grid[rows].mean(), 0.6, name, ha="center", weight="bold")
right.plot(grid, dist.proba[:, 0])
right.set(title="A shipped fault costs 10, a wasted part 2, inspecting 1", xlim=(-3, 3), ylim=(0, 1))
right.set(xlabel="Sensor reading", ylabel="Chance of a fault")
plt.show()
