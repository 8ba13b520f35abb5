"""Poisson and negative binomial regression."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np
from scipy import optimize, sparse, special

from likely.compute import take_rows, threads
from likely.distributions import (
    Distribution,
    MixtureDistribution,
    NegativeBinomial,
    Regressor,
    check_weights,
)
from likely.errors import InputError
from likely.linear._fitting import Fitted, Training, fit_design, make_design
from likely.linear._likelihoods import Counts
from likely.linear._results import Fit, Penalty
from likely.linear._shell import LinearModel
from likely.linear._streamed import Columns, fit_all_rows

_FAMILIES = ("auto", "poisson", "negative_binomial")
_NATS_FOR_DISPERSION = 2.0
_MAX_ROUNDS = 30


class CountRegressor(LinearModel, Regressor):
    """Counts with the mean `exposure * exp(intercept_ + x @ coef_)`: Poisson, or negative binomial.

    The penalty is the best by approximate leave-one-out along one path. Uncertainty about the weights
    widens the prediction, which is a negative binomial with the variance of both together.

    Parameters
    ----------
    family : "auto", "poisson" or "negative_binomial"
        "auto" takes the negative binomial if its log likelihood is higher by 2 on left-out rows.
    penalty, alpha, l1_ratio, basis, standardize, n_jobs
        As for `LogisticClassifier`.

    Attributes
    ----------
    coef_, intercept_ : ndarray (d,) and float
    family_ : "poisson" or "negative_binomial"
    size_ : float
        The variance is `mean + mean**2 / size_`; infinite for Poisson.
    alpha_ : float
    selection_ : Curve

    Examples
    --------
    >>> model = CountRegressor().fit(np.arange(6.0)[:, None], [10, 20, 40, 80, 160, 320])
    >>> model.predict([[3]]).round()
    array([80.])
    """

    _unbounded_cause = "The columns pick out rows whose counts are all 0"

    def __init__(
        self,
        penalty: str | None = "l2",
        *,
        family: str = "auto",
        alpha: float | str = "auto",
        l1_ratio: float = 0.5,
        basis: Any = None,
        standardize: bool = True,
        n_jobs: int | None = None,
    ) -> None:
        super().__init__(
            penalty, alpha=alpha, l1_ratio=l1_ratio, basis=basis, standardize=standardize, n_jobs=n_jobs
        )
        self.family = family

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.positive_only = True
        return tags

    def fit(self, X: Any, y: Any, sample_weight: Any = None, exposure: Any = None) -> Self:
        """Fit to the counts `y`, each seen over its `exposure`, such as years insured."""
        self._check_family()
        X, y, _ = self._rows(X, y, None)
        weight, offset = check_weights(sample_weight, len(y)), _log_exposure(exposure, len(y))
        used = np.ones(len(y), bool) if weight is None else weight > 0
        _require_counts(np.where(used, y, 0))
        if not used.all():
            X, y, weight, offset = take_rows([X, y, weight, offset], used)
        self._fit_targets(X, weight, partial(self._fit_rows, y, offset))
        return self

    def fit_stream(self, chunks: Iterable[tuple[Any, ...]]) -> Self:
        """Fit to chunks of `(X, y)`, `(X, y, weight)` or `(X, y, weight, exposure)` that can be iterated again.

        The weights are fitted to all rows. A sample chooses the penalty, the family, `size_` and any basis.
        """
        self._check_family()
        with self._surveyed(chunks, {"y_numeric": True}, strata=_has_events, offset=_log_exposure) as stream:
            self._fit_streamed(
                stream, partial(self._fit_rows, stream.sample.y, stream.sample.offset), _refitter
            )
        return self

    def _check_family(self) -> None:
        if self.family not in _FAMILIES:
            raise InputError(f"family must be one of {', '.join(map(repr, _FAMILIES))}, not {self.family!r}.")

    def _fit_rows(
        self, y: np.ndarray, offset: np.ndarray | None, data: Training, penalty: Penalty
    ) -> list[Fit]:
        return [_fit_counts(data, y, offset, penalty, self.family)]

    def predict_dist(self, X: Any, exposure: Any = None) -> Distribution:
        """The distribution of each row's count over its `exposure`, or over one unit of it."""
        X = self._query(X)
        offset = _log_exposure(exposure, X.shape[0])
        with threads(self.n_jobs):
            parts = [_predictive(fit, rows, offset) for fit, rows in self.models_[0].each(X)]
        return parts[0] if len(parts) == 1 else MixtureDistribution(parts, self.models_[0].shares)

    def predict(self, X: Any, exposure: Any = None) -> np.ndarray:
        """The mean count."""
        X = self._query(X)
        offset = _log_exposure(exposure, X.shape[0])
        with threads(self.n_jobs):
            return self.models_[0].mean(X, lambda fit, rows: _mean(fit, rows, offset))

    @property
    def size_(self) -> float:
        return self.models_[0].fits[0].noise

    @property
    def family_(self) -> str:
        return (
            "poisson" if np.isinf(self.size_) and self.family != "negative_binomial" else "negative_binomial"
        )


def _require_counts(y: np.ndarray, where: str = "") -> None:
    if (wrong := (y < 0) | (y != np.floor(y))).any():
        row = int(wrong.argmax())
        remedy = "use LinearRegressor" + "; for a rate, give the count and exposure=" * bool(y[row] >= 0)
        raise InputError(
            f"y must hold counts, but row {row + 1}{where} is {y[row]:g}. For real numbers {remedy}."
        )


def _has_events(y: np.ndarray) -> np.ndarray:
    _require_counts(y, " of a chunk")
    return y > 0


def _refitter(columns: Columns, penalty: Penalty) -> Callable[[int, Fit], Fit]:
    def refit(_: int, pilot: Fit) -> Fit:
        stream = columns.stream
        if not stream.labels.any():  # half an event in all the rows, not in the sample
            return pilot._replace(intercept=pilot.intercept + np.log(len(stream.sample.y) / stream.n_rows))
        return fit_all_rows(columns, Counts(pilot.noise), pilot, penalty)._replace(noise=pilot.noise)

    return refit


def _log_exposure(exposure: Any, n_rows: int) -> np.ndarray | None:
    if exposure is None:
        return None
    try:
        values = np.asarray(np.full(n_rows, exposure) if np.isscalar(exposure) else exposure, float)
    except (TypeError, ValueError) as error:
        raise InputError("exposure must be a number, or a number for each row, with no blanks.") from error
    if values.shape != (n_rows,):
        raise InputError(f"exposure has shape {values.shape}, but there are {n_rows} rows. Give each one.")
    if (wrong := ~np.isfinite(values) | (values <= 0)).any():
        row = int(wrong.argmax())
        raise InputError(
            f"Exposures must be above 0, but row {row + 1} has {values[row]:g}. Leave that row out."
        )
    return np.log(values)


def _mean(fit: Fit, X: Any, offset: np.ndarray | None) -> np.ndarray:
    log_mean = fit.full_predictor(X)
    return np.exp(np.minimum(log_mean if offset is None else log_mean + offset, 300))


def _predictive(fit: Fit, X: Any, offset: np.ndarray | None) -> NegativeBinomial:
    dispersion = 1 / fit.noise + (1 + 1 / fit.noise) * fit.spread.variance(X)
    return NegativeBinomial(_mean(fit, X, offset), 1 / np.maximum(dispersion, 1e-300))


def _fit_counts(
    data: Training, y: np.ndarray, offset: np.ndarray | None, penalty: Penalty, family: str
) -> Fit:
    """Fit the weights and the size in turn. They are orthogonal, so a few rounds settle both."""
    if not y.any():  # the rate is then that of half an event in all
        exposure = data.weight.sum() if offset is None else data.weight @ np.exp(offset)
        fit = Fit.constant(data.X.shape[1], np.log(0.5 / exposure), penalty)
        return fit._replace(noise=np.inf, spread=fit.spread._replace(floor=2.0))
    design, likelihood = make_design(data, y, offset, 1, penalty), Counts()
    fitted, size, settled = fit_design(design, likelihood, penalty), np.inf, True
    for done in range(0 if family == "poisson" else _MAX_ROUNDS):
        estimate, gain = _size(data, y, offset, fitted)
        if done == 0 and family == "auto" and gain < _NATS_FOR_DISPERSION:
            break
        size = estimate
        # Only maximum likelihood has digits to get right; under a penalty the size hardly moves the weights.
        close = np.isclose(
            1 / size, 1 / likelihood.size, rtol=0.1 if penalty.alpha != 0 else 1e-8, atol=1e-12
        )
        if settled := bool(close or (penalty.alpha != 0 and done == 2)):
            break
        likelihood = Counts(size)
        del fitted  # it holds arrays as long as the rows
        fitted = fit_design(design, likelihood, penalty)
    fit, rest = fitted.fit, float(data.weight @ likelihood.saturated_loss(y))
    curve = fit.curve and replace(fit.curve, scores=fit.curve.scores + rest / design.total_weight)
    return fit._replace(
        noise=size,
        curve=curve,
        held_out_loss=fit.held_out_loss + rest,
        log_evidence=None if fit.log_evidence is None else fit.log_evidence - rest,
        converged=fit.converged and settled,
    )


def _size(data: Training, y: np.ndarray, offset: np.ndarray | None, fitted: Fitted) -> tuple[float, float]:
    """The most likely size, and the nats that it gains on Poisson.

    A penalised fit is judged on left-out rows, less the dispersion that its weights' uncertainty explains.
    """
    fit, weight = fitted.fit, data.weight
    if fit.alpha == 0:
        return _most_likely_size(y, _mean(fit, data.X, offset), weight)
    eta = np.concatenate(fitted.over_left_out(lambda batch, eta, variance: [eta[0]]))
    intercept = fit.intercept[0] + (0 if sparse.issparse(data.X) else fit.coef[0] @ data.scaling.mean)
    # One Newton step can overshoot wildly where a count is far from its mean.
    own = np.log(_mean(fit, data.X, offset) + 1e-300)
    size, gain = _most_likely_size(y, np.exp(np.clip(eta + intercept, own - 3, own + 3)), weight)
    dispersion = (1 / size - fit.typical_variance) / (1 + fit.typical_variance)
    return (1 / dispersion, gain) if dispersion > 0 else (np.inf, 0.0)


def _most_likely_size(y: np.ndarray, mu: np.ndarray, weight: np.ndarray) -> tuple[float, float]:
    values, position = np.unique(y, return_inverse=True)
    mass = np.bincount(position, weight)

    def slope(log_size: float) -> float:
        size = np.exp(log_size)
        by_value = mass @ (special.digamma(values + size) - special.digamma(size))
        return size * (by_value + weight @ ((mu - y) / (size + mu) - np.log1p(mu / size)))

    # Past the upper end, the variance is within 0.1% of Poisson's.
    low, high = -14.0, np.log(1e3 * max(values[-1], 1))
    if slope(high) >= 0:
        return np.inf, 0.0
    size = float(np.exp(low if slope(low) <= 0 else optimize.brentq(slope, low, high, xtol=1e-10)))

    def loss(likelihood: Counts) -> float:
        deviance = weight @ likelihood.terms(np.log(mu + 1e-300)[None], np.zeros(1), y).loss
        return float(deviance + mass @ likelihood.saturated_loss(values))

    return size, loss(Counts()) - loss(Counts(size))
