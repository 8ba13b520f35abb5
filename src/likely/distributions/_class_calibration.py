"""Calibrated class probabilities from held-out scores of one model or several."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import linalg, optimize, special

from likely.compute import Rows, map_reduce, row_counts, stable_cholesky

_POWER_PRECISION = 1.0
_BIAS_PRECISION = 4.0
_NO_SCORE = -700.0  # stands in for log 0


@dataclass
class ClassCalibration:
    """Pools the log scores s_j of m models, with base rates b:

        log p(k) = log b_k + bias_k + sum_j power_j (s_jk - log b_k) + constant,    power_j >= 0

    For one model this is temperature scaling with a bias. Powers of zero give the base rates,
    which is where scores that know nothing end up. A last share `floor` of the probability
    goes to all classes alike, so that none is ever impossible.
    """

    power: np.ndarray  # (m,)
    offset: np.ndarray  # (K,): every term that does not depend on the row
    floor: float

    @classmethod
    def fit(
        cls, log_scores: np.ndarray, codes: np.ndarray, weight: np.ndarray | None = None
    ) -> "ClassCalibration":
        """Fit to held-out `log_scores`, (n, K) or (n, m, K), of rows whose true classes are `codes`.

        Projected Newton steps on the log loss, with weak priors that favour the plain average of the models.
        """
        scores = _as_stack(log_scores)
        _, m, K = scores.shape
        counts = row_counts(weight, len(codes))
        total = counts.sum()
        log_base = np.log((np.bincount(codes, counts, K) + 0.5) / (total + 0.5 * K))
        # Half a row of doubt in all keeps the powers finite when the scores separate the classes.
        doubt = 0.5 / (total + 1)
        chunks = Rows(scores - log_base, codes, counts)
        centre = np.concatenate([np.full(m, 1 / m), np.zeros(K)])
        precision = np.concatenate([np.full(m, _POWER_PRECISION), np.full(K, _BIAS_PRECISION)])

        def objective(theta: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
            terms = partial(_loss_terms, power=theta[:m], offset=log_base + theta[m:], doubt=doubt)
            loss, gradient, hessian = map_reduce(lambda chunk: terms(*chunk), chunks)
            pull = precision * (theta - centre)
            return loss + pull @ (theta - centre) / 2, gradient + pull, hessian + np.diag(precision)

        # Start where the scores are mild, since Newton's steps are poor where probabilities saturate.
        typical = np.average(np.ptp(scores, axis=2), axis=0, weights=counts)
        theta = np.concatenate([np.minimum(1, 10 / np.maximum(typical, 1e-9)) / m, np.zeros(K)])
        loss, gradient, hessian = objective(theta)
        for _ in range(50):
            step = _projected_newton_step(theta, gradient, hessian, m)
            if -gradient @ step < 1e-9 * total:
                theta = theta + step
                break
            while (trial := objective(theta + step))[0] > loss and np.abs(step).max() > 1e-12:
                step /= 2
            theta, (loss, gradient, hessian) = theta + step, trial
        power = np.maximum(theta[:m], 0)
        return cls(power, (1 - power.sum()) * log_base + theta[m:], 0.1 * doubt)

    def __call__(self, log_scores: np.ndarray) -> np.ndarray:
        """Probabilities, (n, K)."""
        proba = special.softmax(self.power @ _as_stack(log_scores) + self.offset, axis=1)
        return (1 - self.floor) * proba + self.floor / len(self.offset)


def _as_stack(log_scores: np.ndarray) -> np.ndarray:
    scores = np.nan_to_num(np.asarray(log_scores, float), neginf=_NO_SCORE)
    return scores[:, None, :] if scores.ndim == 2 else scores


def _loss_terms(
    scores: np.ndarray,
    codes: np.ndarray,
    counts: np.ndarray,
    power: np.ndarray,
    offset: np.ndarray,
    doubt: float,
) -> tuple[float, np.ndarray, np.ndarray]:
    """One chunk's log loss, with its gradient and Hessian in (power, bias)."""
    n, m, K = scores.shape
    S = np.ascontiguousarray(scores.transpose(1, 2, 0))  # rows last: K is often 2, and short axes are slow
    log_p = special.log_softmax(np.tensordot(power, S, 1) + offset[:, None], axis=0)
    p = np.exp(log_p)
    target = np.full((K, n), doubt / K)
    target[codes, np.arange(n)] += 1 - doubt
    excess, weighted_p = (p - target) * counts, p * counts
    S = S - np.einsum("jkn,kn->jn", S, p)[:, None, :]
    weighted_S = S * weighted_p
    cross, rooted = weighted_S.sum(axis=2), p * np.sqrt(counts)
    hessian = np.block(
        [
            [weighted_S.reshape(m, -1) @ S.reshape(m, -1).T, cross],
            [cross.T, np.diag(weighted_p.sum(axis=1)) - rooted @ rooted.T],
        ]
    )
    gradient = np.concatenate([S.reshape(m, -1) @ excess.ravel(), excess.sum(axis=1)])
    return -float(np.sum(target * log_p, axis=0) @ counts), gradient, hessian


def _projected_newton_step(
    theta: np.ndarray, gradient: np.ndarray, hessian: np.ndarray, m: int
) -> np.ndarray:
    """The step to the minimum of the quadratic model that keeps the first `m` parameters non-negative."""
    # With those last, the factor's corner is the model of them alone, the others being at their best.
    L, _ = stable_cholesky(np.roll(hessian, -m, axis=(0, 1)))
    goal = -linalg.solve_triangular(L, np.roll(gradient, -m), lower=True)
    corner = L[-m:, -m:].T
    goal[-m:] = corner @ (
        optimize.nnls(corner, goal[-m:] + corner @ theta[:m], maxiter=100 * m)[0] - theta[:m]
    )
    return np.roll(linalg.solve_triangular(L, goal, lower=True, trans="T"), m)
