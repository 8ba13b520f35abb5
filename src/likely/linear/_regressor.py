"""Linear regression for one or several real targets."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, Self

import numpy as np

from likely.compute import threads
from likely.distributions import Distribution, Joint, MixtureDistribution, Regressor
from likely.errors import InputError
from likely.linear._average import Average
from likely.linear._fitting import Training
from likely.linear._noise import predictive, residual_scores
from likely.linear._real import RealFitter
from likely.linear._results import Fit, Penalty
from likely.linear._shell import LinearModel, by_target
from likely.linear._stream import Chunk
from likely.linear._streamed import Columns
from likely.linear._streamed_real import StreamedRealFitter

_NOISES = ("auto", "constant", "varying", "student")


class LinearRegressor(LinearModel, Regressor):
    """Ridge, lasso, elastic net or least squares, with a Student-t predictive distribution.

    A ridge penalty is the one of most evidence, and an L1 penalty the best by smoothed generalised
    cross-validation. The predictive spread includes the uncertainty of the weights; after a lasso,
    only that of the columns that it kept.

    Parameters
    ----------
    penalty : "l2", "l1", "elasticnet" or None
    alpha : float or "auto"
        The fit minimises half the sum of squared errors plus
        `alpha * (l1_ratio * |b|₁ + (1 - l1_ratio) * |b|² / 2)`, b being the scaled columns' coefficients.
        So it is `Ridge`'s alpha, and `Lasso`'s times the number of rows. An elastic net divides its
        second term by the standard deviation of y.
    l1_ratio : float
        For "elasticnet".
    noise : "auto", "constant", "varying" or "student"
        "constant" is normal noise of one size. "auto" has the same mean, but lets the size vary with
        the row and the tails be heavy, where the residuals give evidence of that. "varying" also
        weights the fit of the mean by each row's precision. "student" fits the mean under Student-t
        noise, so that outliers in y hardly move it.
    basis : Polynomial, Splines, RadialBasis or None
        Fit in this basis. If its complexity is "auto", predictions are averaged over it by evidence.
    standardize : bool
        Penalise the columns on one scale, so that their units do not matter. Turn it off for columns
        that are already on the scale that suits them, such as TF-IDF.
    n_jobs : int or None

    Attributes
    ----------
    coef_, intercept_ : ndarray (d,) and float, with a first axis of targets if y has one
        In the units of the columns. With a basis, those of the most probable fit, whose width may differ by target.
    alpha_ : float
    selection_ : Curve
        The score of each penalty, or with a basis, the probability of each complexity.
    basis_ : Polynomial, Splines, RadialBasis or None
        The most probable one, fitted.
    noise_var_ : float
        The squared scale of the noise: its variance if it is normal, and at a typical row if it varies.
    noise_df_ : float
        The degrees of freedom of the noise; infinite if it is normal.
    correlation_ : ndarray (targets, targets)
        Of the targets' errors.

    Examples
    --------
    >>> X = np.arange(20.0)[:, None]
    >>> model = LinearRegressor().fit(X, 3 * X[:, 0] + np.resize([-1, 1], 20))
    >>> np.round(model.predict_dist([[10.0]]).interval(0.9)).ravel()
    array([28., 32.])
    """

    _streams_l1 = True

    def __init__(
        self,
        penalty: str | None = "l2",
        *,
        alpha: float | str = "auto",
        l1_ratio: float = 0.5,
        noise: str = "auto",
        basis: Any = None,
        standardize: bool = True,
        n_jobs: int | None = None,
    ) -> None:
        super().__init__(
            penalty, alpha=alpha, l1_ratio=l1_ratio, basis=basis, standardize=standardize, n_jobs=n_jobs
        )
        self.noise = noise

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to `y`, which is (n,) or (n, targets). A row of weight 3 counts as three copies."""
        self._check_noise()
        names = list(getattr(y, "columns", ()))
        X, y, weight = self._rows(X, y, sample_weight, multi_output=True)
        targets = _targets(y)
        self._fit_targets(X, weight, partial(_fit_rows, targets, self.noise))
        self._tie_targets(X, y, weight, names)
        return self

    def fit_stream(self, chunks: Iterable[tuple[Any, ...]]) -> Self:
        """Fit to chunks of `(X, y)` or `(X, y, weight)` that can be iterated again, in bounded memory.

        The weights and the penalty come from all rows. A sample gives the shape of the noise, the
        correlation of several targets, any basis, and the penalty of over 2,000 columns.
        """
        self._check_noise()
        if self.noise in ("varying", "student"):
            raise InputError(
                f"noise={self.noise!r} cannot be fitted from a stream. Use 'auto', or fit rows in memory."
            )

        def refitter(columns: Columns, penalty: Penalty) -> Callable[[int, Fit], Fit]:
            return partial(StreamedRealFitter(columns, penalty).fit, noise=self.noise)

        with self._surveyed(chunks, {"y_numeric": True, "multi_output": True}) as stream:
            X, y, weight, _ = stream.sample
            fitter = partial(_fit_rows, _targets(y), self.noise if stream.is_whole else "constant")
            self._fit_streamed(stream.mapped(_with_columns_of_targets), fitter, refitter)
            self._tie_targets(X, y, weight, list(getattr(stream.no_targets, "columns", ())))
        return self

    def _check_noise(self) -> None:
        if self.noise not in _NOISES:
            raise InputError(f"noise must be one of {', '.join(map(repr, _NOISES))}, not {self.noise!r}.")

    def _tie_targets(self, X: Any, y: np.ndarray, weight: np.ndarray | None, names: list[Any]) -> None:
        n_targets = len(self.models_)
        self.target_names_ = None if y.ndim == 1 else names or list(range(n_targets))
        self.correlation_ = self._correlation(X, _targets(y), weight) if n_targets > 1 else np.ones((1, 1))

    def _correlation(self, X: Any, targets: np.ndarray, weight: np.ndarray | None) -> np.ndarray:
        """Of the residuals' normal scores, with as many made-up independent rows as keep it invertible."""
        with threads(self.n_jobs):
            scores = np.array(
                [
                    residual_scores(*next(model.each(X)), y)
                    for model, y in zip(self.models_, targets, strict=True)
                ]
            )
        weight = self._copies(weight, targets.shape[1])
        products = (scores * weight) @ scores.T
        size = np.sqrt(np.maximum(np.diagonal(products), 1e-300))
        left = max(weight.sum() - max(model.fits[0].degrees_of_freedom for model in self.models_), 0)
        correlation = products / np.outer(size, size) * left / (left + len(targets) / 2)
        np.fill_diagonal(correlation, 1)
        return correlation

    def predict_dist(self, X: Any) -> Distribution:
        """A Student-t for each row; their mixture over a basis's complexities; a `Joint` of several targets."""
        X = self._query(X)
        with threads(self.n_jobs):
            marginals = [_dist(model, X) for model in self.models_]
        return (
            marginals[0]
            if self.target_names_ is None
            else Joint(marginals, self.target_names_, self.correlation_)
        )

    def predict(self, X: Any) -> np.ndarray:
        """The predictive mean, without the cost of the spread."""
        X = self._query(X)
        with threads(self.n_jobs):
            means = [model.mean(X, Fit.full_predictor) for model in self.models_]
        return means[0] if self.target_names_ is None else np.column_stack(means)

    def _of_targets(self, values: list[Any]) -> Any:
        return values[0] if self.target_names_ is None else by_target(values)

    def _outputs(self) -> tuple[str, Any]:
        return "target", self.target_names_

    @property
    def noise_var_(self) -> Any:
        return self._of_targets([model.fits[0].noise.variance for model in self.models_])

    @property
    def noise_df_(self) -> Any:
        return self._of_targets([model.fits[0].noise.tail_df for model in self.models_])


def _targets(y: np.ndarray) -> np.ndarray:
    if len(y) == 1:
        raise InputError("1 sample says nothing of the noise. Give at least two rows.")
    if np.abs(y).max() > 1e150:
        raise InputError("y holds values too large to square, above 1e150. Rescale it.")
    return np.ascontiguousarray(y.reshape(len(y), -1).T)


def _with_columns_of_targets(chunk: Chunk) -> Chunk:
    return chunk._replace(y=chunk.y.reshape(len(chunk.y), -1))


def _fit_rows(targets: np.ndarray, noise: str, data: Training, penalty: Penalty) -> list[Fit]:
    shared = RealFitter(data, penalty)
    return [shared.fit(target, noise) for target in targets]


def _dist(model: Average, X: Any) -> Distribution:
    parts = [predictive(fit, rows) for fit, rows in model.each(X)]
    return parts[0] if len(parts) == 1 else MixtureDistribution(parts, model.shares)
