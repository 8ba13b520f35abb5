"""Each kind of target as a loss of the linear predictor, with its first two derivatives.

`eta` is (outputs, rows) and leaves out the intercepts, which each likelihood adds in its own way.
Parameters are laid out as one vector: the intercepts, then the coefficients output by output.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy import special

from likely.linear._design import Batch, Design
from likely.linear._products import backward, dense, gram, thin_blocks

_LARGEST_LOG_MEAN = 300.0


class Terms(NamedTuple):
    """For each row, before its weight."""

    loss: np.ndarray  # (n,): -log p(y | eta)
    slope: np.ndarray  # (k, n): its derivative in eta
    curvature: np.ndarray  # (k, n): its second derivative; for `Softmax`, the probabilities
    extra: Any = None


class Likelihood:
    """One linear predictor with one intercept. Subclasses with more override the rest."""

    n_outputs = 1
    n_intercepts = 1
    is_quadratic = False

    def start(self, design: Design) -> np.ndarray:
        """The intercepts when all coefficients are zero."""
        raise NotImplementedError

    def terms(self, eta: np.ndarray, intercept: np.ndarray, y: np.ndarray) -> Terms:
        raise NotImplementedError

    def nats(self, loss: float, total_weight: float) -> float:
        """A total loss as a negative log likelihood."""
        return loss

    def noise_var(self, nats: float, total_weight: float) -> float:
        """What the loss is to be divided by to be a negative log likelihood, given its total in nats."""
        return 1.0

    def intercept_gradient(self, terms: Terms, batch: Batch) -> np.ndarray:
        return terms.slope @ batch.weight.astype(terms.slope.dtype)

    def intercept_hessian(self, terms: Terms, batch: Batch) -> np.ndarray:
        return np.diag(self.diagonal(terms.curvature) @ batch.weight)

    def cross_hessian(self, terms: Terms, batch: Batch) -> np.ndarray:
        """Between intercepts and coefficients."""
        return backward(batch.Z, terms.curvature * batch.weight)

    def hessian(self, terms: Terms, batch: Batch) -> np.ndarray:
        m, cross = self.n_intercepts, self.cross_hessian(terms, batch)
        H = np.empty((m + cross.shape[1],) * 2)
        H[:m, :m], H[:m, m:], H[m:, :m] = self.intercept_hessian(terms, batch), cross, cross.T
        H[m:, m:] = gram(batch.Z, terms.curvature[0] * batch.weight)
        return H

    def diagonal(self, curvature: np.ndarray, variance: Any = 0.0) -> np.ndarray:
        """The diagonal of (W⁻¹ + diag(variance))⁻¹, W being a row's Hessian in eta."""
        return curvature / (1 + curvature * variance)


class Gaussian(Likelihood):
    """Half the squared error. The noise variance is left free, as it only rescales the penalty."""

    is_quadratic = True

    def start(self, design: Design) -> np.ndarray:
        return np.array([design.total(lambda batch: batch.weight @ batch.y) / design.total_weight])

    def terms(self, eta: np.ndarray, intercept: np.ndarray, y: np.ndarray) -> Terms:
        residual = eta + intercept - y
        return Terms(0.5 * residual[0] ** 2, residual, np.ones_like(residual))

    def nats(self, loss: float, total_weight: float) -> float:
        return 0.5 * total_weight * (1 + np.log(2 * np.pi * max(2 * loss / total_weight, 1e-300)))

    def noise_var(self, nats: float, total_weight: float) -> float:
        return float(np.exp(2 * nats / total_weight - 1) / (2 * np.pi))


def cross_validated_loss(rss: float, n: float, df: float) -> float:
    """The total normal log loss that generalised cross-validation expects of left-out rows."""
    return float(Gaussian().nats(0.5 * rss / max(1 - df / n, 1e-6) ** 2, n))


class Bernoulli(Likelihood):
    """y is 0 or 1, and eta the log odds of 1."""

    def start(self, design: Design) -> np.ndarray:
        ones, zeros = design.total(lambda batch: (batch.weight @ batch.y, batch.weight @ (1 - batch.y)))
        return np.log([ones / zeros])

    def terms(self, eta: np.ndarray, intercept: np.ndarray, y: np.ndarray) -> Terms:
        sign = (1 - 2 * y).astype(eta.dtype)
        against = (eta + intercept.astype(eta.dtype)) * sign  # log odds of the wrong class
        odds = np.exp(-np.minimum(np.abs(against), 40))  # of the less likely class; never subnormal
        likelier = 1 / (1 + odds)
        loss = np.maximum(against, 0) + np.log1p(odds)
        return Terms(loss[0], sign * likelier * np.maximum(odds, against > 0), odds * likelier**2)


class Counts(Likelihood):
    """Negative binomial with mean mu = exp(eta) and variance mu + mu² / size; Poisson for an infinite size.

    The loss is half the deviance, which stays small beside the counts; `saturated_loss` is the rest.
    """

    def __init__(self, size: float = np.inf) -> None:
        self.size = size

    def start(self, design: Design) -> np.ndarray:
        def totals(batch: Batch) -> tuple[float, float]:
            exposure = np.ones(len(batch.y)) if batch.offset is None else np.exp(batch.offset)
            return batch.weight @ batch.y, batch.weight @ exposure

        count, exposure = design.total(totals)
        return np.log([count / exposure])

    def terms(self, eta: np.ndarray, intercept: np.ndarray, y: np.ndarray) -> Terms:
        log_mu = np.minimum(unbounded := eta + intercept, _LARGEST_LOG_MEAN)
        mu, size = np.exp(log_mu), self.size
        loss = y * (np.log(np.maximum(y, 1)) - log_mu)
        if np.isinf(size):
            return Terms((loss + mu - y)[0], mu - y, mu)
        share = size / (size + mu)
        loss += (y + size) * np.log1p((mu - y) / (y + size))
        loss += size * (unbounded - log_mu)  # far out, it rises in a straight line
        return Terms(loss[0], (mu - y) * share, mu * share**2 * (1 + y / size))

    def saturated_loss(self, y: np.ndarray) -> np.ndarray:
        """-log p(y | mu = y)."""
        size = self.size
        if np.isinf(size):
            return y - special.xlogy(y, y) + special.gammaln(y + 1)
        ways = -special.betaln(y + 1, size) - np.log(y + size)
        return size * np.log1p(y / size) - special.xlogy(y, y / (y + size)) - ways


class Softmax(Likelihood):
    """y is a class's number, and eta has a row for each class. Adding to all rows alike changes nothing."""

    def __init__(self, n_classes: int) -> None:
        self.n_outputs = self.n_intercepts = n_classes

    def start(self, design: Design) -> np.ndarray:
        log_counts = np.log(design.total(lambda batch: np.bincount(batch.y, batch.weight, self.n_outputs)))
        return log_counts - log_counts.mean()

    def terms(self, eta: np.ndarray, intercept: np.ndarray, y: np.ndarray) -> Terms:
        own = y * len(y) + np.arange(len(y))
        proba = np.add(eta, intercept[:, None].astype(eta.dtype), order="C")
        proba -= proba.max(axis=0)
        loss = -proba.take(own)
        np.exp(np.maximum(proba, -36, out=proba), out=proba)  # products of two are never subnormal
        total = proba.sum(axis=0)
        proba *= 1 / total
        slope = proba.copy()
        slope.put(own, 0)
        slope.put(own, -slope.sum(axis=0))  # p - 1, without cancelling
        return Terms(loss + np.log(total), slope, proba)

    def hessian(self, terms: Terms, batch: Batch) -> np.ndarray:
        k, (n, d) = self.n_outputs, batch.Z.shape
        scaled = (terms.curvature * np.sqrt(batch.weight)).T.astype(batch.Z.dtype)
        H = np.zeros((k * (d + 1), k * (d + 1)))
        for rows in thin_blocks(n, len(H) // 4):
            Z = np.insert(dense(batch.Z[rows]), 0, 1, axis=1)
            A = (scaled[rows, :, None] * Z[:, None, :]).reshape(len(Z), -1)
            H -= A.T @ A
        # p_k (1 - p_k) is the sum of p_k p_l over the other classes, which does not cancel.
        blocks, classes = H.reshape(k, d + 1, k, d + 1), np.arange(k)
        blocks[classes, :, classes] = 0
        blocks[classes, :, classes] = -blocks.sum(axis=2)
        order = np.argsort(np.arange(len(H)) % (d + 1) > 0, kind="stable")
        return H[np.ix_(order, order)]

    def diagonal(self, curvature: np.ndarray, variance: Any = 0.0) -> np.ndarray:
        damped = curvature / (1 + curvature * variance)
        return damped * (1 - damped / damped.sum(axis=0))


class Cumulative(Likelihood):
    """Proportional odds: P(y > j) = sigmoid(eta + intercept_j), with falling intercepts.

    A row's probability is sigmoid(a) sigmoid(-b) (1 - exp(b - a)), a and b being the predictors of
    the cuts below and above its level. Source: McCullagh (1980).
    """

    def __init__(self, n_levels: int) -> None:
        self.n_intercepts = n_levels - 1

    def start(self, design: Design) -> np.ndarray:
        counts = design.total(lambda batch: np.bincount(batch.y, batch.weight, self.n_intercepts + 1))
        return np.log(np.cumsum(counts[:0:-1])[::-1] / np.cumsum(counts[:-1]))

    def terms(self, eta: np.ndarray, intercept: np.ndarray, y: np.ndarray) -> Terms:
        cuts = np.concatenate([[np.inf], intercept, [-np.inf]])
        gaps = -np.diff(cuts)
        a, b = eta[0] + cuts[y], eta[0] + cuts[y + 1]
        not_a, above_b = special.expit(-a), special.expit(b)
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):  # crossed cuts: no finite loss
            loss = -special.log_expit(a) - special.log_expit(-b) - np.log(-np.expm1(-gaps))[y]
            push = 1 / np.expm1(gaps)
        bends = not_a * special.expit(a), above_b * special.expit(-b)
        return Terms(
            loss, (above_b - not_a)[None], (bends[0] + bends[1])[None], (not_a, above_b, push, bends)
        )

    def _by_level(self, batch: Batch, values: Any) -> np.ndarray:
        return np.bincount(batch.y, batch.weight * values, self.n_intercepts + 1)

    def intercept_gradient(self, terms: Terms, batch: Batch) -> np.ndarray:
        not_a, above_b, push, _ = terms.extra
        apart = self._by_level(batch, 1.0) * push
        return (self._by_level(batch, above_b) + apart)[:-1] - (self._by_level(batch, not_a) + apart)[1:]

    def intercept_hessian(self, terms: Terms, batch: Batch) -> np.ndarray:
        *_, push, (below, above) = terms.extra
        link = self._by_level(batch, 1.0) * push * (1 + push)
        diagonal = (self._by_level(batch, above) + link)[:-1] + (self._by_level(batch, below) + link)[1:]
        return np.diag(diagonal) - np.diag(link[1:-1], 1) - np.diag(link[1:-1], -1)

    def cross_hessian(self, terms: Terms, batch: Batch) -> np.ndarray:
        below, above = terms.extra[3]
        cut = np.arange(self.n_intercepts)[:, None]
        return backward(batch.Z, (below * (batch.y == cut + 1) + above * (batch.y == cut)) * batch.weight)
