"""Missing pixels filled in, each with a standard deviation. Photo: vultilion (CC BY 2.0), from scikit-learn."""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import load_sample_image

import likely

photo = load_sample_image("flower.jpg")[60:400:2, 140:480:2].mean(axis=2)
missing = np.random.default_rng(0).random(photo.shape) < 0.2
missing[38:44], missing[:, 110:116], missing[105:130, 35:60] = True, True, True
damaged = np.where(missing, np.nan, photo)

result = likely.inpaint(damaged)
low, high = result.interval(0.9)
held = np.mean(((low <= photo) & (photo <= high))[missing])

figure, axes = plt.subplots(1, 4, figsize=(11, 3), layout="constrained")
likely.plot.pictures([damaged], ax=axes[0]).set_title(f"{missing.mean():.0%} missing")
likely.plot.pictures([result.mean], ax=axes[1]).set_title("Filled in")
errors = {"Standard deviation": result.std, "Actual error": abs(result.mean - photo)}
for ax, (title, error) in zip(axes[2:], errors.items(), strict=True):
    shown = ax.imshow(error, cmap="magma", vmin=0, vmax=40, interpolation="nearest")
    ax.set_title(title)
    ax.set_axis_off()
figure.colorbar(shown, label="Grey levels", shrink=0.8)
figure.supxlabel(f"The 90% intervals hold {held:.0%} of the missing pixels", size="medium")
plt.show()
