"""One network: its forward pass, the parameters it is trained in, and their gradients."""

from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from likely.neural._inputs import GRID, Inputs, Layout

EMBEDDING_WIDTH = 2
_N_WAVES, _WAVE_DECAY = 48, 1.4
_LEVEL_PRIOR_ROWS = 10
_LAYER_SD, _BIAS_SD, _EMBEDDING_SD = 1.2, 0.3, 0.1


class Network(NamedTuple):
    """A ReLU network on [numbers, table[slots], 1].

    The last unit of each hidden layer is held at 1, so the last row of every matrix is a bias.
    """

    table: np.ndarray  # (rows, EMBEDDING_WIDTH)
    layers: list[np.ndarray]  # each (inputs, outputs)

    def __call__(self, inputs: Inputs) -> np.ndarray:
        return self.activations(inputs)[-1]

    def activations(self, inputs: Inputs) -> list[np.ndarray]:
        """The embeddings, each hidden layer, and the outputs."""
        first, (n, d) = self.layers[0], inputs.numbers.shape
        embedded = self.table.take(inputs.slots, axis=0).reshape(n, len(first) - d - 1)
        z = inputs.numbers @ first[:d]
        if embedded.size:
            z += embedded.astype(z.dtype, copy=False) @ first[d:-1]
        z += first[-1]
        activations = [embedded, z]
        for layer in self.layers[1:]:
            z.clip(0, np.inf, out=z)  # twice as fast as np.maximum with a scalar
            z[:, -1] = 1
            z = z @ layer
            activations.append(z)
        return activations


class Parameterisation:
    """Builds a `Network` from the arrays that are trained: [waves, levels, gains, *layers].

    A numeric column's embedding is a cosine series in its rank, whose j-th term is damped by j^-1.4,
    so that smooth shapes are learnt first and fine ones only on lasting evidence. A level's embedding
    is damped by rows / (rows + 10): rare levels stay near the zero vector that unseen ones get.
    A gain on each input, learnt faster than the weights, selects inputs softly (as in RealMLP,
    Holzmüller, Grinsztajn and Steinwart 2024).
    """

    def __init__(self, layout: Layout) -> None:
        j = np.arange(1, _N_WAVES + 1)
        ranks = (np.arange(GRID) + 0.5) / GRID
        self.n_curves = layout.n_curves
        self.basis = (np.cos(np.pi * np.outer(ranks, j)) / j**_WAVE_DECAY).astype(np.float32)
        counts = layout.level_counts[:, None]
        self.trust = (counts / (counts + _LEVEL_PRIOR_ROWS)).astype(np.float32)

    def initial(
        self, sample: Inputs, hidden: tuple[int, ...], bias: np.ndarray, rng: np.random.Generator
    ) -> list[np.ndarray]:
        """Random parameters, scaled to a `sample` of the inputs, whose outputs are `bias` for every row."""

        def normal(sd: float, *shape: int) -> np.ndarray:
            return float(sd) * rng.standard_normal(shape, np.float32)

        (n, d), n_slots = sample.numbers.shape, sample.slots.shape[1]
        n_inputs = d + EMBEDDING_WIDTH * n_slots + 1
        energy = (sample.numbers**2).sum() / n + n_slots / 2 + 1
        layers = [normal(_LAYER_SD / np.sqrt(energy), n_inputs, hidden[0])]
        layers += [normal(_LAYER_SD / np.sqrt(a), a, b) for a, b in pairwise(hidden)]
        layers.append(np.zeros((hidden[-1], len(bias)), np.float32))
        layers[0][-1], layers[-1][-1] = normal(_BIAS_SD, hidden[0]), bias
        waves = normal(_EMBEDDING_SD, _N_WAVES, EMBEDDING_WIDTH * self.n_curves)
        waves /= np.arange(1, _N_WAVES + 1)[:, None]
        levels = normal(_EMBEDDING_SD, len(self.trust), EMBEDDING_WIDTH)
        return [waves, levels, np.ones((n_inputs, 1), np.float32), *layers]

    def network(self, parameters: list[np.ndarray]) -> Network:
        """The network shares its later layers with `parameters`."""
        waves, levels, gains, first, *later = parameters
        table = np.concatenate([(self.basis @ waves).reshape(-1, EMBEDDING_WIDTH), self.trust * levels])
        return Network(table, [gains * first, *later])

    def gradients(
        self, parameters: list[np.ndarray], inputs: Inputs, slope: Callable[[np.ndarray], np.ndarray]
    ) -> list[np.ndarray]:
        """Backpropagation. `slope` gives the loss's gradient in the outputs, from the outputs."""
        waves, _, gains, first, *_ = parameters
        network = self.network(parameters)
        embedded, *hidden, outputs = network.activations(inputs)
        delta, later = slope(outputs), []
        for a, layer in zip(hidden[::-1], network.layers[:0:-1], strict=True):
            later.append(a.T @ delta)
            delta = delta @ layer.T
            delta *= a > 0
            delta[:, -1] = 0
        d_first = np.vstack(
            [inputs.numbers.T @ delta, embedded.T @ delta, np.ones(len(delta), delta.dtype) @ delta]
        )
        d_gains = np.einsum("ij,ij->i", d_first, first)[:, None]
        d_first *= gains
        d_embedded = delta @ network.layers[0][inputs.numbers.shape[1] : -1].T
        d_table = _add_rows(d_embedded.reshape(-1, EMBEDDING_WIDTH), inputs.slots.ravel(), len(network.table))
        n_grid = GRID * self.n_curves
        d_waves = self.basis.T @ d_table[:n_grid].reshape(GRID, waves.shape[1])
        return [d_waves, self.trust * d_table[n_grid:], d_gains, d_first, *later[::-1]]


def _add_rows(values: np.ndarray, rows: np.ndarray, n_rows: int) -> np.ndarray:
    """The sum of the `values` that go to each row."""
    # np.add.at is fast on one axis only, so each pair of values travels as a complex number.
    sums, pair = np.zeros((n_rows, EMBEDDING_WIDTH), values.dtype), np.result_type(values, np.complex64)
    np.add.at(sums.view(pair)[:, 0], rows, values.view(pair)[:, 0])
    return sums
