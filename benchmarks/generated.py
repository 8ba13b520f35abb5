"""Seeded data of any size, on which no model was tuned. Each maker gives `n` rows to learn from and `n / 2` to test."""

from typing import Any, NamedTuple

import numpy as np


class Split(NamedTuple):
    X: Any
    y: Any
    X_test: Any
    y_test: Any


def _split(X, y, n):
    return Split(X[:n], y[:n], X[n:], y[n:])


def _generators():
    """One for the rows, and one for what is the same at every size."""
    return np.random.default_rng(31), np.random.default_rng(32)


def _zipf(size):
    return 1 / np.arange(3, size + 3)


def numbers(n, target="real"):
    """20 columns: 14 share five factors in four clusters, three of those are skewed, and 6 are noise.

    The target depends on seven of them, through lines, a wave, a product, a kink and a step.
    """
    (rng, truth), rows = _generators(), n + n // 2
    factors = truth.normal(0, 1.2, (4, 5))[rng.choice(4, rows, p=[0.4, 0.3, 0.2, 0.1])]
    factors += rng.normal(0, 0.7, factors.shape)
    X = rng.normal(size=(rows, 20))
    X[:, :14] = 0.5 * X[:, :14] + factors @ truth.normal(0, 0.35, (5, 14))
    X[:, 11:14] = np.exp(X[:, 11:14] / 2)
    signal = (
        X[:, 0] - 0.7 * X[:, 1] + np.sin(2 * X[:, 2]) + 0.6 * X[:, 3] * X[:, 4] + abs(X[:, 5]) + (X[:, 6] > 0)
    )
    signal = (signal - signal.mean()) / signal.std()
    odds = 2.5 * signal + rng.logistic(size=rows)
    y = {
        "real": lambda: signal + rng.normal(0, 0.3 + 0.2 * (X[:, 0] > 0)),
        "class": lambda: (odds > 0.5).astype(int),
        "level": lambda: np.digitize(odds, [-3, -1, 1, 3]),
        "count": lambda: rng.poisson(rng.gamma(5, 0.2, rows) * np.exp(1 + 0.5 * signal)),
        "labels": lambda: (odds[:, None] / 2 + X[:, 7:12] + rng.logistic(size=(rows, 5)) > 1).astype(int),
    }[target]()
    return _split(X, y, n)


def messy(n, target="real"):
    """Those numbers as a data frame, with three columns cut into categories and a tenth of three others blank."""
    import pandas as pd

    (rng, truth), clean = _generators(), numbers(n, target)
    frame = pd.DataFrame(np.vstack(clean[::2]).round(4)).add_prefix("x")
    for name, size in ("x1", 12), ("x6", 4), ("x19", 30):
        names = np.array([f"kind {k}" for k in truth.permutation(size)])
        frame[name] = names[pd.qcut(frame[name], size, labels=False)]
    blank = ["x2", "x9", "x15"]
    frame[blank] = frame[blank].mask(rng.random((len(frame), 3)) < 0.1)
    return _split(frame, np.concatenate(clean[1::2]), n)


def blanks(n):
    """Those numbers with a tenth of the cells blank. The target is the whole row."""
    whole = np.vstack(numbers(n)[::2])
    return _split(np.where(np.random.default_rng(33).random(whole.shape) < 0.1, np.nan, whole), whole, n)


def mixed_sources(n):
    """Ten heavy-tailed and ten flat sources, mixed. The target is the sources."""
    (rng, truth), shape = _generators(), (n + n // 2, 10)
    sources = np.c_[rng.standard_t(5, shape), rng.uniform(-2, 2, shape)]
    return _split(sources @ (np.eye(20) + truth.normal(0, 0.15, (20, 20))), sources, n)


def _themed(n, n_themes, n_words, mean_length):
    """Counts of words in rows that each mix a few themes, and each row's main theme."""
    from scipy import sparse

    rng, truth = _generators()
    themes = truth.gamma(0.15, size=(n_themes, n_words)) * _zipf(n_words)
    shares = rng.dirichlet(np.full(n_themes, 0.15), n)
    lengths = rng.multinomial(2 + rng.poisson(mean_length - 2, n), shares)
    rows = np.concatenate([np.arange(n).repeat(column) for column in lengths.T])
    words = [
        rng.choice(n_words, size, p=p / p.sum()) for p, size in zip(themes, lengths.sum(axis=0), strict=True)
    ]
    cells = rows.astype(np.int32), np.concatenate(words).astype(np.int32)
    return sparse.csr_array((np.ones(len(rows)), cells), (n, n_words)), shares.argmax(axis=1)


def documents(n):
    """Counts of 3,000 words, 60 to a document, from ten topics. The target is the main topic."""
    return _split(*_themed(n + n // 2, 10, 3000, 60), n)


def baskets(n):
    """Just `n` lists of about six of 300 items."""
    counts = _themed(n, 15, 300, 8)[0]
    return [[f"item {j}" for j in row] for row in np.split(counts.indices, counts.indptr[1:-1])]


def ratings(n):
    """Stars for distinct (user, item) pairs, from biases and four factors. A user rates about 40 items."""
    (rng, truth), shape = _generators(), (n // 40, round(5 * n**0.5))
    popularity = np.outer(rng.lognormal(0, 0.7, shape[0]), _zipf(shape[1]) ** 0.7).ravel()
    cells = rng.choice(popularity.size, n + n // 2, replace=False, p=popularity / popularity.sum())
    pairs = np.column_stack(np.unravel_index(rng.permutation(cells), shape))
    user, item = (truth.normal(0, 0.55, (size, 5))[ids] for size, ids in zip(shape, pairs.T, strict=True))
    taste = 3.4 + user[:, 0] + item[:, 0] + np.sum(user[:, 1:] * item[:, 1:], axis=1)
    return _split(pairs, np.rint(rng.normal(taste, 0.6)).clip(1, 5), n)


def picture(n_pixels):
    """A grey square of overlapping discs, shaded and striped, from 0 to 1."""
    from scipy.ndimage import gaussian_filter

    rng, side = _generators()[0], round(n_pixels**0.5)
    image = np.full((side, side), 0.5)
    for _ in range(n_pixels // 250):
        centre, radius = rng.integers(side, size=2), round(4 / rng.uniform(0.1, 1))
        window = tuple(slice(max(0, at - radius), min(side, at + radius + 1)) for at in centre)
        down, across = np.mgrid[window] - centre[:, None, None]
        stripes = 0.06 * np.sin(rng.normal(0, 0.4) * down + rng.normal(0, 0.4) * across)
        np.copyto(image[window], rng.uniform(0.15, 0.85) + stripes, where=np.hypot(down, across) < radius)
    return gaussian_filter(image, 0.7)


def scratched(n_pixels):
    """That picture, what is seen of it, and the mask: a twentieth of the pixels, and some holes of 16 × 16."""
    rng, truth = np.random.default_rng(33), picture(n_pixels)
    mask = rng.random(truth.shape) < 0.05
    for top, left in rng.integers(len(truth) - 16, size=(n_pixels // 10_000, 2)):
        mask[top : top + 16, left : left + 16] = True
    return truth, truth * ~mask, mask


def noisy(n_pixels):
    """That picture, what is seen of it through noise, and a mask of every pixel."""
    truth = picture(n_pixels)
    return truth, np.random.default_rng(33).normal(truth, 0.1), np.ones(truth.shape, bool)


def patches(n):
    """Patches of 20 × 20 pixels from such a picture. Every other one has a faint ring round a bar."""
    rng, rows = _generators()[0], n + n // 2
    windows = np.lib.stride_tricks.sliding_window_view(picture(250_000), (20, 20))
    X, y = windows[*rng.integers(len(windows), size=(2, rows))], np.arange(rows) % 2
    down, across = np.mgrid[:20, :20][:, None] - rng.normal(9.5, 0.5, (2, rows, 1, 1))
    sign = np.exp(-((np.hypot(down, across) - 7) ** 2)) + np.exp(-(down**2)) * (abs(across) < 4)
    X += sign * (y * rng.uniform(0.03, 0.2, rows))[:, None, None] + rng.normal(0, 0.04, X.shape)
    return _split(np.rint(255 * X.clip(0, 1)).astype(np.uint8), y, n)
