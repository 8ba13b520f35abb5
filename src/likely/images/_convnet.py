"""A small convolutional network that scores one window, or every window of an image in one pass.

    5 x 5 filters at every second pixel -> 3 x 3 filters -> 2 x 2 maximum -> dense layer -> log odds

Each 5 x 5 neighbourhood is normalised on its own, so a window's score depends on no pixel outside it,
and overlapping windows share all their work. A layer is a matrix whose last row is the bias.
"""

from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.special import expit

STRIDE = 2
_FIRST, _SECOND = 5, 3
_WIDTHS = 24, 40, 64
_MOMENTUM, _DECAY = 0.9, 0.02


def window_side(cells: int) -> int:
    """The pixels along a side of a window that the dense layer sees as `cells` pooled cells."""
    return _FIRST + STRIDE * (2 * cells + _SECOND - 2)


class ConvNet(NamedTuple):
    layers: list[np.ndarray]
    cells: tuple[int, int]
    faint: float  # the local contrast below which detail is not amplified

    @classmethod
    def initial(cls, cells: tuple[int, int], faint: float, rng: np.random.Generator) -> "ConvNet":
        inputs = _FIRST**2, _SECOND**2 * _WIDTHS[0], cells[0] * cells[1] * _WIDTHS[1], _WIDTHS[2]
        layers = [
            rng.standard_normal((n_in + 1, n_out), np.float32) * n_in**-0.5
            for n_in, n_out in zip(inputs, (*_WIDTHS, 1), strict=True)
        ]
        return cls(layers, cells, faint)

    @property
    def window(self) -> tuple[int, int]:
        return window_side(self.cells[0]), window_side(self.cells[1])

    def score_windows(self, windows: np.ndarray) -> np.ndarray:
        """Log odds of (n, *window) float32 windows."""
        return self._forward(windows)[-1][:, 0]

    def score_image(self, grey: np.ndarray) -> np.ndarray:
        """Log odds of the window whose top left corner is at pixel (2i, 2j), for each (i, j) that fits."""
        maps = self._convolved(grey[None])[-1]
        maps = np.maximum(maps[:, 1:], maps[:, :-1])
        pooled = np.maximum(maps[:, :, 1:], maps[:, :, :-1])
        hidden = _rectified(_affine(_gathered(pooled, self.cells, spacing=2), self.layers[2]))
        return _affine(hidden, self.layers[3])[0, ..., 0]

    def gradients(self, windows: np.ndarray, target: np.ndarray) -> tuple[np.ndarray, ...]:
        """Of the mean log loss, in each layer. `target` is each window's probability of being positive."""
        x0, h0, x1, h1, pooled, h2, score = self._forward(windows)
        d3 = (expit(score) - target[:, None]) / len(target)
        d2 = (d3 @ self.layers[3][:-1].T) * (h2 > 0)
        d_pooled = (d2 @ self.layers[2][:-1].T).reshape(pooled.shape) * (pooled > 0)
        d1 = np.empty_like(h1)
        for i, j in product(range(2), repeat=2):
            d1[:, i::2, j::2] = d_pooled * (h1[:, i::2, j::2] == pooled)
        _, rows, columns, width = d1.shape
        taps = self.layers[1][:-1].reshape(_SECOND, _SECOND, -1, width)
        d0 = np.zeros_like(h0)
        for i, j in product(range(_SECOND), repeat=2):
            d0[:, i : i + rows, j : j + columns] += (d1.reshape(-1, width) @ taps[i, j].T).reshape(
                len(d1), rows, columns, -1
            )
        d0 *= h0 > 0
        return tuple(map(_layer_gradient, (x0, x1, pooled, h2), (d0, d1, d2, d3)))

    def _convolved(self, images: np.ndarray) -> tuple[np.ndarray, ...]:
        """The inputs and outputs of both convolutions, each (n, rows, columns, channels)."""
        x0 = _normalised_neighbourhoods(images, self.faint)
        h0 = _rectified(_affine(x0, self.layers[0]))
        x1 = _gathered(h0, (_SECOND, _SECOND))
        return x0, h0, x1, _rectified(_affine(x1, self.layers[1]))

    def _forward(self, windows: np.ndarray) -> tuple[np.ndarray, ...]:
        *earlier, h1 = self._convolved(windows)
        rows = np.maximum(h1[:, ::2], h1[:, 1::2])
        pooled = np.maximum(rows[:, :, ::2], rows[:, :, 1::2])
        h2 = _rectified(_affine(pooled.reshape(len(windows), -1), self.layers[2]))
        return *earlier, h1, pooled, h2, _affine(h2, self.layers[3])


class Descent:
    """Momentum whose singular values are all set to about 1 (Muon; Jordan et al. 2024). Works in place."""

    def __init__(self, layers: list[np.ndarray]) -> None:
        self.layers = layers
        self.momenta = [np.zeros_like(layer) for layer in layers]

    def step(self, gradients: tuple[np.ndarray, ...], rate: float) -> None:
        for layer, momentum, gradient in zip(self.layers, self.momenta, gradients, strict=True):
            momentum *= _MOMENTUM
            momentum += gradient
            layer *= 1 - rate * _DECAY
            layer -= rate * _orthogonalised(gradient + _MOMENTUM * momentum)


def _orthogonalised(matrix: np.ndarray) -> np.ndarray:
    """Newton-Schulz steps towards U V', for matrix = U S V'."""
    X = matrix / (np.linalg.norm(matrix) + np.float32(1e-12))
    for _ in range(4):
        gram = X.T @ X
        X = 3.4445 * X + X @ (2.0315 * gram @ gram - 4.775 * gram)
    return X


def _normalised_neighbourhoods(images: np.ndarray, faint: float) -> np.ndarray:
    view = sliding_window_view(images, (_FIRST, _FIRST), axis=(1, 2))[:, ::STRIDE, ::STRIDE]
    size = _FIRST**2
    x = view.reshape(-1, size) @ (np.eye(size, dtype=np.float32) - 1 / size)
    x /= np.sqrt(np.einsum("ij,ij->i", x, x) / size + faint**2)[:, None]
    return x.reshape(*view.shape[:3], size)


def _gathered(maps: np.ndarray, shape: tuple[int, int], spacing: int = 1) -> np.ndarray:
    """At each place, the channels of `shape` places that lie `spacing` apart, side by side."""
    span = [spacing * (side - 1) + 1 for side in shape]
    view = sliding_window_view(maps, span, axis=(1, 2))[..., ::spacing, ::spacing]
    return view.transpose(0, 1, 2, 4, 5, 3).reshape(*view.shape[:3], -1)


def _affine(x: np.ndarray, layer: np.ndarray) -> np.ndarray:
    out = x.reshape(-1, x.shape[-1]) @ layer[:-1]
    out += layer[-1]
    return out.reshape(*x.shape[:-1], -1)


def _rectified(x: np.ndarray) -> np.ndarray:
    return x.clip(0, np.inf, out=x)


def _layer_gradient(x: np.ndarray, delta: np.ndarray) -> np.ndarray:
    delta = delta.reshape(-1, delta.shape[-1])
    return np.vstack([x.reshape(len(delta), -1).T @ delta, np.ones(len(delta), delta.dtype) @ delta])
