"""Mixtures whose components each belong to one class, fitted to labelled and unlabelled rows."""

from collections.abc import Sequence

import numpy as np

from likely.mixtures._blocks import Blocks, training_blocks
from likely.mixtures._components import Space, maximise
from likely.mixtures._covariance import Shape
from likely.mixtures._em import Fit, Problem
from likely.mixtures._sample import Sample, spread_rows

_ROWS_FOR_A_COMPONENT = 5
_SAMPLE_ROWS = 500
_TOLERANCE, _MAX_ITER = 1e-3, 50
_LEAST_LOG_PROBA = -700.0


class ClassFitter:
    """Fits any number of components a class to one set of labelled rows."""

    def __init__(
        self, space: Space, shapes: Sequence[Shape], X: np.ndarray, codes: np.ndarray, weight: np.ndarray
    ) -> None:
        self.space, self.shapes = space, shapes
        self.rows = {code: (X[codes == code], weight[codes == code]) for code in np.unique(codes).tolist()}

    def fit(self, per_class: int, unlabelled: np.ndarray | None, seed: int) -> tuple[Fit, np.ndarray]:
        """The fit, and each component's class. EM takes in `unlabelled` once the labelled rows are fitted."""
        starts = [self._start(*rows, per_class, seed) for rows in self.rows.values()]
        owners = np.repeat(list(self.rows), [len(sums) for sums in starts])
        sources = [Blocks(self.space, X, weight, code) for code, (X, weight) in self.rows.items()]
        problem = Problem(self.space, training_blocks(*sources), self.shapes, owners)
        (fit,) = problem.expect([maximise(self.space, np.concatenate(starts), self.shapes)])
        fit = problem.settle(fit, _TOLERANCE, _MAX_ITER)
        if unlabelled is not None:
            problem = problem._replace(blocks=training_blocks(*sources, Blocks(self.space, unlabelled)))
            fit = problem.settle(problem.expect([fit.estimate])[0], _TOLERANCE / 10, 2 * _MAX_ITER)
        return fit, owners

    def _start(self, X: np.ndarray, weight: np.ndarray, per_class: int, seed: int) -> np.ndarray:
        rng = np.random.default_rng(seed)
        sample = Sample(self.space, *spread_rows(self.space, X, weight, _SAMPLE_ROWS, rng))
        resp = sample.ward(max(1, min(per_class, int(weight.sum() / _ROWS_FOR_A_COMPONENT))))
        sums = sample.sums(resp, sample.standard().take(np.zeros(len(resp), int)))
        return sums * (weight.sum() / sample.weight.sum())


def class_log_proba(log_joint: np.ndarray, owners: np.ndarray, n_classes: int) -> np.ndarray:
    """(n, classes) from log p(row, component), (K, n), whose components are sorted by class."""
    present, starts = np.unique(owners, return_index=True)
    odds = np.exp((log_joint - log_joint.max(axis=0)).clip(_LEAST_LOG_PROBA - 8))  # subnormals are slow
    log_proba = np.full((n_classes, log_joint.shape[1]), _LEAST_LOG_PROBA)
    log_proba[present] = np.log(np.add.reduceat(odds, starts, axis=0)) - np.log(odds.sum(axis=0))
    return log_proba.clip(_LEAST_LOG_PROBA).T
