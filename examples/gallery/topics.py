"""A word-by-document matrix looks like noise until its rows and columns are sorted by topic."""

import matplotlib.pyplot as plt
import numpy as np

import likely

themes = [
    ["orbit", "rocket", "moon", "launch", "planet", "solar"],
    ["goal", "team", "coach", "league", "season", "score"],
    ["oven", "flour", "butter", "salt", "onion", "simmer"],
    ["price", "bank", "loan", "stock", "profit", "trade"],
]
rng = np.random.default_rng(0)
blends = rng.dirichlet([0.15] * len(themes), 150)
texts = [" ".join(rng.choice(themes[theme]) for theme in rng.choice(4, 25, p=blend)) for blend in blends]

model = likely.Topics(max_components=8).fit(texts)
counts, words, shares = (
    model.word_counts(texts).toarray().T,
    np.array(model.vocabulary_),
    model.transform(texts),
)
alphabetical = np.argsort(words)
by_word = np.argsort(model.components_.argmax(axis=0), kind="stable")
by_document = np.lexsort([-shares.max(axis=1), shares.argmax(axis=1)])

figure, axes = plt.subplots(1, 3, figsize=(11, 4.8), width_ratios=[4, 4, 1.3], layout="constrained")
panels = [
    (counts[alphabetical], words[alphabetical], "Word counts", "Document"),
    (counts[by_word][:, by_document], words[by_word], "Sorted by topic", "Document"),
    (model.components_.T[by_word], words[by_word], "p(word | topic)", "Topic"),
]
for ax, (matrix, names, title, xlabel) in zip(axes, panels, strict=True):
    ax.imshow(matrix, cmap="Blues", aspect="auto", interpolation="nearest")
    ax.set_yticks(range(len(names)), names, size="small")
    ax.set(title=title, xlabel=xlabel)
axes[2].set_xticks(range(model.n_components_), range(1, model.n_components_ + 1))
plt.show()
