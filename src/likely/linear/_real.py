"""Real targets: the mean by the route that suits the penalty, then the noise round it."""

from functools import cached_property

import numpy as np

from likely.linear._fitting import Training, fit_design, make_design
from likely.linear._least_squares import least_squares
from likely.linear._likelihoods import Gaussian
from likely.linear._noise import Noise, fit_tails, fit_trend, predictive
from likely.linear._results import Errors, Fit, Penalty
from likely.linear._ridge import Ridge, has_spectrum

_MAX_ROUNDS = 100
_ROUNDS_TO_CHOOSE = 4  # reweighting chooses the penalty afresh so many times, then holds it


class RealFitter:
    """Fits any number of targets to one set of rows."""

    def __init__(self, data: Training, penalty: Penalty) -> None:
        self.data, self.penalty = data, penalty

    @cached_property
    def _ridge(self) -> Ridge:
        return Ridge(self.data)

    def fit(self, y: np.ndarray, noise: str) -> Fit:
        fit = self.fit_mean(y)
        if noise == "constant":
            return fit
        if noise != "auto":
            return self._reweighted(fit, y, noise)
        # Residuals show the noise only where the fit has left most of it.
        enough = fit.degrees_of_freedom < len(y) * max(1, self.data.weight.mean()) / 3
        return fit._replace(noise=self._noise(fit, y, "auto")[0]) if enough else fit

    def fit_mean(self, y: np.ndarray) -> Fit:
        if self.penalty.alpha == 0:
            return least_squares(self.data, y)
        if self.penalty.l1_ratio == 0 and has_spectrum(self.data.X):
            return self._ridge.fit(y, self.penalty.alpha)
        return self._iterate(y)

    def _iterate(self, y: np.ndarray) -> Fit:
        total = self.data.weight.sum()
        n = max(total, len(y))
        mean = y[0] + self.data.weight @ (y - y[0]) / total
        design = make_design(self.data, y - mean, None, 1, self.penalty)
        fit, _ = fit_design(design, Gaussian(), self.penalty)
        # The noise is what the weights' uncertainty leaves of the leave-one-out error.
        mean_square = np.exp(2 * fit.held_out_loss / total) / (2 * np.pi * np.e)
        noise_var = mean_square / (n / total + fit.typical_variance)
        noise = Noise(n - 1, noise_var * n / total, noise_var)
        return _rescaled_errors(fit, noise_var)._replace(
            intercept=fit.intercept + mean, noise=noise, log_evidence=None
        )

    def _regress(self, target: np.ndarray) -> np.ndarray | None:
        ridge = self._ridge
        u, alphas = ridge.project(target), ridge.grid()[::4]
        evidence, _ = ridge.log_evidence(u, float(self.data.weight @ target**2), alphas)
        return ridge.coef(u, alphas[evidence.argmax()]) if evidence.max() > evidence[-1] + 3 else None

    def _noise(self, fit: Fit, y: np.ndarray, kind: str) -> tuple[Noise, np.ndarray]:
        """The noise that the residuals show, and each row's precision under it."""
        X, weight, _ = self.data
        n = max(weight.sum(), len(y))
        mean = fit.predictor(X)[:, 0] + fit.intercept[0]
        squares = (y - mean) ** 2 * (n / max(n - fit.degrees_of_freedom, 1))
        if squares.max() <= (1e-13 * np.abs(y).max()) ** 2:  # nothing is left but rounding
            return fit.noise, np.ones(len(y))
        trend, relative = None, np.ones(len(y))
        if kind != "student":
            by_columns = has_spectrum(X) and (kind == "varying" or n >= 10 * X.shape[1])
            trend = fit_trend(X, mean, squares, weight, self._regress if by_columns else None)
        if trend is not None:
            relative = np.exp(2 * trend.log_scale(X, mean))
            squares /= relative
        df, variance, gain = fit_tails(squares, weight)
        noise = fit.noise
        if kind == "student" or gain > 2 + 0.5 * np.log(n):
            # Uncertainty about the scale adds to the tails; that of the weights keeps its variance.
            shrink = 1.0 if kind == "student" else 1 - 2 / max(df, 4)
            noise = Noise(
                1 / (1 / df + 1 / max(noise.df, 30)), variance, noise.weight_variance * shrink, trend
            )
            noise = noise._replace(df=max(noise.df, 2.1))
        elif trend is not None:
            noise = noise._replace(variance=float(weight @ squares / weight.sum()), trend=trend)
        return noise, (df + 1) / (df + squares / variance) if kind == "student" else 1 / relative

    def _reweighted(self, fit: Fit, y: np.ndarray, kind: str) -> Fit:
        """Refit with each row weighted by its precision; for Student-t noise this is EM."""
        X, weight, scaling = self.data
        penalty, curve = self.penalty, fit.curve
        noise, precision = self._noise(fit, y, kind)
        for done in range(1, (_MAX_ROUNDS if kind == "student" else 2) + 1):
            used = weight * precision * (weight.sum() / (weight @ precision))
            data = Training(X, used, scaling._replace(mean=used @ X / used.sum()))
            fit, previous = RealFitter(data, penalty).fit_mean(y), precision
            curve = fit.curve or curve
            if done == _ROUNDS_TO_CHOOSE:
                penalty = penalty._replace(alpha=fit.alpha)
            noise, precision = self._noise(fit, y, kind)
            settled = kind != "student" or np.abs(precision - previous).max() < 1e-4
            if settled and kind == "student":
                break
        if kind == "student":
            # Weighted least squares overstates what the rows tell of the weights, by this factor.
            inflation = (noise.df + 3) / (noise.df + 1)
            fit, noise = (
                _rescaled_errors(fit, inflation),
                noise._replace(weight_variance=noise.weight_variance * inflation),
            )
        # The weighted fits' evidence is not that of one target, so bases are compared by their log score.
        fit = fit._replace(
            noise=noise, curve=curve, log_evidence=None, n_iter=done, converged=fit.converged and settled
        )
        return fit._replace(held_out_loss=_penalised_loss(fit, self.data, y))


def _rescaled_errors(fit: Fit, variance: float) -> Fit:
    return (
        fit
        if fit.errors is None
        else fit._replace(errors=Errors(*(sd * np.sqrt(variance) for sd in fit.errors)))
    )


def _penalised_loss(fit: Fit, data: Training, y: np.ndarray) -> float:
    """Akaike's estimate of the held-out log loss."""
    return float(fit.degrees_of_freedom - data.weight @ predictive(fit, data.X).logpdf(y))
