"""Real targets: the mean by the route that suits the penalty, then the noise round it."""

from functools import cached_property

import numpy as np
from scipy import linalg

from likely.linear._fitting import Training, fit_design, make_design, matching_ridge
from likely.linear._l1_path import GramFits, l1_path, score_at
from likely.linear._least_squares import least_squares
from likely.linear._likelihoods import Gaussian
from likely.linear._noise import Noise, fit_tails, fit_trend, has_heavy_tails, predictive
from likely.linear._results import Fit, Penalty
from likely.linear._ridge import Ridge, centred_gram, centred_products, has_spectrum
from likely.linear._robust import robust_errors
from likely.linear._spread import Spread, compact

_MAX_ROUNDS = 200
_ROUNDS_TO_CHOOSE = 4  # reweighting chooses the penalty afresh so many times, then holds it
MOST_GRAM_COLUMNS = 1000


class RealFitter:
    """Fits any number of targets to one set of rows."""

    def __init__(self, data: Training, penalty: Penalty) -> None:
        self.data, self.penalty, self.n = data, penalty, float(data.weight.sum())

    @cached_property
    def _gram(self) -> np.ndarray:
        return centred_gram(self.data)

    @cached_property
    def _ridge(self) -> Ridge:
        return Ridge(self.data, lambda: self._gram, self.penalty.alpha is None)

    def fit(self, y: np.ndarray, noise: str) -> Fit:
        fit = self.fit_mean(y)
        if noise in ("varying", "student"):
            return self._reweighted(fit, y, noise)
        # Residuals show the noise only where the fit has left most of it.
        if noise == "constant" or fit.degrees_of_freedom >= self.n / 3:
            return fit
        found = self.noise_round(fit, y)
        if found.trend is not None and fit.errors is not None and fit.spread.axes is not None:
            X, weight, scaling = self.data
            chunks = [(X, y - fit.full_predictor(self.data.X), weight)]
            fit = fit._replace(robust_errors=robust_errors(chunks, self.n, scaling, fit, fit.spread.axes))
        return fit._replace(noise=found)

    def noise_round(self, fit: Fit, y: np.ndarray) -> Noise:
        """Of a size that varies, and with heavy tails, where the residuals show that."""
        return self._noise(fit, y, fit.full_predictor(self.data.X), "auto")[0]

    def fit_mean(self, y: np.ndarray) -> Fit:
        """With normal noise of one size."""
        X, weight, _ = self.data
        if self.penalty.alpha == 0:
            return least_squares(self.data, y, X.dtype)
        if self.penalty.l1_ratio == 0 and has_spectrum(X):
            return self._ridge.fit(y, self.penalty.alpha)
        mean = y[0] + weight @ (y - y[0]) / self.n
        unit = float(np.sqrt(weight @ (y - mean) ** 2 / self.n))
        if unit == 0:
            return Fit.constant(X.shape[1], mean, self.penalty)._replace(noise=Noise(self.n - 1, 0.0, 0.0))
        # The target is standardised, so that an elastic net's two penalties keep their balance in any units.
        alpha_unit = unit if self.penalty.l1_ratio else 1.0
        penalty = self.penalty._replace(alpha=self.penalty.alpha and self.penalty.alpha / alpha_unit)
        if penalty.l1_ratio and has_spectrum(X) and X.shape[1] <= min(X.shape[0], MOST_GRAM_COLUMNS):
            fit = self._lasso_on_gram((y - mean) / unit, penalty)
        else:
            fit = fit_design(
                make_design(self.data, (y - mean) / unit, None, 1, penalty), Gaussian(), penalty
            ).fit
        return in_target_units(fit.with_alpha_scaled(alpha_unit), mean, unit, self.n)

    def _lasso_on_gram(self, y: np.ndarray, penalty: Penalty) -> Fit:
        scaling = self.data.scaling
        fits = GramFits(self._gram, centred_products(self.data, y), self.n, self.n)
        alpha, curve, converged = l1_path(fits, penalty, 1e-7, 1e-14)
        score = score_at(fits, alpha, penalty.l1_ratio)
        columns, coef = np.flatnonzero(fits.theta), fits.theta * scaling.factor
        spread, spread_df = Spread.constant(1 / self.n), 1.0
        if len(columns):
            noise_var = Gaussian().noise_var(score.loss, self.n)
            ridge = matching_ridge(fits.theta[columns], alpha * (1 - penalty.l1_ratio), noise_var)
            lam, axes = linalg.eigh(self._gram[np.ix_(columns, columns)], driver="evd")
            variances = 1 / (np.maximum(lam, 0) + ridge)
            spread_df += float(lam @ variances)
            spread = Spread(
                scaling.mean[columns],
                scaling.factor[columns],
                compact(axes),
                variances,
                0.0,
                1 / self.n,
                columns,
            )
        return Fit(
            coef[None],
            np.array([-coef @ scaling.mean]),
            spread,
            alpha,
            score.degrees_of_freedom,
            score.loss,
            curve=curve,
            typical_variance=spread_df / max(self.n - spread_df, 1e-6 * self.n),
            n_iter=fits.n_iter,
            converged=converged,
        )

    def _regress(self, target: np.ndarray) -> np.ndarray | None:
        ridge = self._ridge
        u, alphas = ridge.project(target), ridge.grid()[::4]
        evidence, _ = ridge.log_evidence(u, float(self.data.weight @ target**2), alphas)
        return ridge.coef(u, alphas[evidence.argmax()]) if evidence.max() > evidence[-1] + 3 else None

    def _noise(self, fit: Fit, y: np.ndarray, mean: np.ndarray, kind: str) -> tuple[Noise, np.ndarray]:
        """The noise that the residuals show, and each row's precision under it."""
        (X, weight, _), n, noise = self.data, self.n, fit.noise
        squares = (y - mean) ** 2 * (n / max(n - fit.degrees_of_freedom, 1))
        trend, relative = None, np.ones(len(y))
        if squares.max() <= (1e-13 * np.abs(y).max()) ** 2:  # nothing is left but rounding
            return noise, relative
        if kind != "student" and not _echoes_noise(mean, y, weight):
            by_columns = has_spectrum(X) and (kind == "varying" or n >= 10 * X.shape[1])
            trend = fit_trend(X, mean, squares, weight, self._regress if by_columns else None)
        if trend is not None:
            relative = np.exp(2 * trend.log_scale(X, mean))
            squares /= relative
            noise = noise._replace(variance=float(weight @ squares / n), trend=trend)
        if kind != "student" and not has_heavy_tails(squares, weight):
            return noise, 1 / relative
        df, variance, gain = fit_tails(squares, weight)
        if kind == "student" or gain > 2 + 0.5 * np.log(n):
            # A Student-t's variance is above its squared scale, and the weights' share must not grow by that.
            share = 1.0 if kind == "student" else 1 - 2 / max(df, 4)
            noise = Noise(noise.df, variance, noise.weight_variance * share, df, trend)
        return noise, (df + 1) / (df + squares / variance) if kind == "student" else 1 / relative

    def _reweighted(self, fit: Fit, y: np.ndarray, kind: str) -> Fit:
        """Refit with each row weighted by its precision. For Student-t noise this is EM."""
        X, weight, scaling = self.data
        penalty, curve = self.penalty, fit.curve
        noise, precision = self._noise(fit, y, fit.full_predictor(self.data.X), kind)
        for done in range(1, _MAX_ROUNDS + 1):
            used = weight * precision * (self.n / (weight @ precision))
            data = Training(X, used, scaling._replace(mean=used @ X / self.n))
            fit, previous = RealFitter(data, penalty).fit_mean(y), precision
            curve = fit.curve or curve
            if done == _ROUNDS_TO_CHOOSE:
                penalty = penalty._replace(alpha=fit.alpha)
            noise, precision = self._noise(fit, y, fit.full_predictor(self.data.X), kind)
            # Two rounds of varying noise get nearly all that reweighting can give.
            settled = weight @ (precision - previous) ** 2 < 1e-7 * self.n if kind == "student" else done == 2
            if settled:
                break
        if kind == "student":
            # Weighted least squares overstates what the rows tell of the weights, by this factor.
            inflation = 1 + 2 / (noise.tail_df + 1)
            fit = _with_errors_scaled(fit, inflation)
            noise = noise._replace(weight_variance=noise.weight_variance * inflation)
        fit = fit._replace(noise=noise, curve=curve, n_iter=done, converged=bool(fit.converged and settled))
        # Reweighted fits share no evidence, so bases are compared by Akaike's estimate of the held-out loss.
        loss = fit.degrees_of_freedom - weight @ predictive(fit, X).logpdf(y)
        return fit._replace(log_evidence=None, held_out_loss=float(loss))


def in_target_units(fit: Fit, mean: float, unit: float, n: float) -> Fit:
    """From a fit to `(y - mean) / unit` on rows that weigh `n`."""
    # The noise is what the weights' uncertainty leaves of the leave-one-out error.
    noise_var = unit**2 * Gaussian().noise_var(fit.held_out_loss, n) / (1 + fit.typical_variance)
    return _with_errors_scaled(fit, noise_var)._replace(
        coef=fit.coef * unit,
        intercept=fit.intercept * unit + mean,
        noise=Noise(max(n - fit.degrees_of_freedom, (n - 1) / 2), noise_var, noise_var),
        held_out_loss=fit.held_out_loss + n * np.log(unit),
        log_evidence=None,
    )


def _echoes_noise(mean: np.ndarray, y: np.ndarray, weight: np.ndarray) -> bool:
    """Whether fitted means mostly follow their own rows' residuals, as in a wide fit that found little.

    The noise would then seem to vary with the mean, and be far too small at new rows.
    """
    centred, residual = mean - weight @ mean / weight.sum(), y - mean
    weighted = weight * centred
    return bool((weighted @ residual) ** 2 > 0.1 * (weighted @ centred) * (weight @ residual**2))


def _with_errors_scaled(fit: Fit, variance: float) -> Fit:
    return fit._replace(errors=fit.errors and fit.errors.scaled(variance))
