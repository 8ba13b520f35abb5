"""Fitted support vector machines as a model file keeps them: one for numbers, or one for each pair of classes."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
from scipy import sparse

from likely.kernels._distances import FLOAT32_POINTS, float32_error
from likely.kernels._rbf_rows import RBFTo
from likely.kernels._rows import map_in_chunks

_FLOAT64_CELLS = 100_000  # more cells of support vectors are always read in float32, as they were fitted
_ROUNDING = 1e-3  # the most that float32 may add to the values of a smaller machine
_CHUNK_CELLS = 1 << 19


@dataclass(eq=False)
class LinearMachines:
    weights: np.ndarray  # (d, machines)
    bias: np.ndarray  # (machines,)

    def width(self) -> int:
        return len(self.bias)

    def decide(self, X: Any) -> np.ndarray:
        """Each machine's value, (n, machines)."""
        return X @ self.weights + self.bias


@dataclass(eq=False)
class RBFMachines:
    """A support vector is kept once, with a coefficient for each machine that its group takes part in."""

    gamma: float
    vectors: Any  # (s, d), dense or CSR, sorted by group
    starts: np.ndarray  # (groups + 1,): where each group's vectors start
    coef: np.ndarray  # (s, k)
    machine: np.ndarray  # (groups, k): the machine that each column of `coef` belongs to
    bias: np.ndarray  # (machines,)

    @cached_property
    def _parts(self) -> tuple[RBFTo, np.ndarray]:
        is_rough = self.vectors.size >= _FLOAT64_CELLS or (
            len(self.coef) >= FLOAT32_POINTS
            and float32_error(self.vectors, self.gamma, self.coef) < _ROUNDING
        )
        dtype = np.float32 if is_rough else np.float64
        return RBFTo(self.vectors.astype(dtype, copy=False), self.gamma), self.coef.astype(dtype)

    def width(self) -> int:
        return len(self.bias) + len(self.coef)

    def decide(self, X: Any) -> np.ndarray:
        """Each machine's value, (n, machines)."""
        values = self.bias[:, None].repeat(X.shape[0], axis=1)
        if len(self.coef):
            kernel, coef = self._parts
            K = kernel(in_format_of(self.vectors, X).astype(coef.dtype, copy=False))
            for machines, (start, stop) in zip(self.machine, pairwise(self.starts), strict=True):
                values[machines] += (K[:, start:stop] @ coef[start:stop]).T
        return values.T


Machines = LinearMachines | RBFMachines


def in_format_of(model: Any, X: Any) -> Any:
    if sparse.issparse(model):
        return sparse.csr_array(X)
    return X.toarray() if sparse.issparse(X) else X


def map_chunks(machines: Machines, function: Callable[..., np.ndarray], *arrays: Any) -> np.ndarray:
    """`function` of chunks of rows that are small enough for the machines' working arrays."""
    size = int(np.clip(_CHUNK_CELLS // (machines.width() + arrays[0].size // arrays[0].shape[0]), 128, 4096))
    return map_in_chunks(function, *arrays, size=size)


def assemble(
    X: Any,
    groups: np.ndarray,
    machine: np.ndarray,
    supports: list[tuple[np.ndarray, np.ndarray]],
    bias: np.ndarray,
    gamma: float | None,
) -> Machines:
    """From each machine's support rows and their coefficients. `machine` lists those of each group, rising."""
    rows, values = map(np.concatenate, zip(*supports, strict=True))
    owner = np.repeat(np.arange(len(supports)), [len(support) for support, _ in supports])
    if gamma is None:
        coef = sparse.csr_array((values, (owner, rows)), (len(supports), X.shape[0]))
        return LinearMachines(np.ascontiguousarray(in_format_of(None, coef @ X).T), bias)
    kept = np.unique(rows)
    kept = kept[np.argsort(groups[kept], kind="stable")]
    place, column = np.empty(X.shape[0], np.intp), np.empty((len(machine), len(supports)), np.int32)
    place[kept] = np.arange(len(kept))
    np.put_along_axis(column, machine, np.arange(machine.shape[1]), axis=1)
    dense = np.zeros((len(kept), machine.shape[1]))
    dense[place[rows], column[groups[rows], owner]] = values
    starts = np.searchsorted(groups[kept], np.arange(len(machine) + 1))
    return RBFMachines(gamma, X[kept], starts, dense, machine, bias)
