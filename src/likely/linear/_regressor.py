"""Linear regression for one or several real targets."""

from typing import Any, Self

import numpy as np

from likely.compute import threads
from likely.distributions import Distribution, Joint, MixtureDistribution, Regressor, normal_scores
from likely.errors import InputError
from likely.linear._average import Average
from likely.linear._fitting import Training
from likely.linear._noise import predictive
from likely.linear._real import RealFitter
from likely.linear._results import Fit
from likely.linear._shell import LinearModel

_NOISES = ("auto", "constant", "varying", "student")


class LinearRegressor(LinearModel, Regressor):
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
        penalty = self._penalty()
        if self.noise not in _NOISES:
            raise InputError(f"noise must be one of {', '.join(map(repr, _NOISES))}, not {self.noise!r}.")
        names = list(getattr(y, "columns", ()))
        X, y, weight = self._training_data(X, y, sample_weight, multi_output=True, **self._input_options)
        if len(y) == 1:
            raise InputError("1 sample says nothing of the noise. Give at least two rows.")
        targets = np.ascontiguousarray(y.reshape(len(y), -1).T)

        def fitter(data: Training) -> list[Fit]:
            shared = RealFitter(data, penalty)
            return [shared.fit(target, self.noise) for target in targets]

        self._fit_targets(X, weight, fitter)
        self.target_names_ = None if y.ndim == 1 else names or list(range(len(targets)))
        self.correlation_ = self._correlation(X, targets, weight) if len(targets) > 1 else np.ones((1, 1))
        return self

    def _correlation(self, X: Any, targets: np.ndarray, weight: np.ndarray | None) -> np.ndarray:
        """Of the residuals' normal scores, with as many made-up independent rows as keep it invertible."""
        with threads(self.n_jobs):
            scores = np.array(
                [normal_scores(_dist(model, X), y) for model, y in zip(self.models_, targets, strict=True)]
            )
        weight = np.ones(targets.shape[1]) if weight is None else weight
        products = (scores * weight) @ scores.T
        size = np.sqrt(np.maximum(np.diagonal(products), 1e-300))
        n = max(weight.sum(), len(weight))
        left = max(n - max(model.fits[0].degrees_of_freedom for model in self.models_), 0)
        correlation = products / np.outer(size, size) * left / (left + len(targets) / 2)
        np.fill_diagonal(correlation, 1)
        return correlation

    def predict_dist(self, X: Any) -> Distribution:
        """A Student-t for each row; their mixture over a basis's complexities; a `Joint` of several targets."""
        X = self._query_data(X, **self._input_options)
        with threads(self.n_jobs):
            marginals = [_dist(model, X) for model in self.models_]
        return (
            marginals[0]
            if self.target_names_ is None
            else Joint(marginals, self.target_names_, self.correlation_)
        )

    def predict(self, X: Any) -> np.ndarray:
        """The predictive mean, without the cost of the spread."""
        X = self._query_data(X, **self._input_options)
        with threads(self.n_jobs):
            means = [
                model.mean(X, lambda fit, rows: fit.predictor(rows)[:, 0] + fit.intercept)
                for model in self.models_
            ]
        return means[0] if self.target_names_ is None else np.column_stack(means)

    def _of_targets(self, values: list[Any]) -> Any:
        return values[0] if self.target_names_ is None else np.array(values)

    @property
    def coef_(self) -> np.ndarray:
        return self._of_targets([model.fits[0].coef[0] for model in self.models_])

    @property
    def intercept_(self) -> Any:
        return self._of_targets([model.fits[0].intercept[0] for model in self.models_])


def _dist(model: Average, X: Any) -> Distribution:
    parts = [predictive(fit, rows) for fit, rows in model.each(X)]
    return parts[0] if len(parts) == 1 else MixtureDistribution(parts, model.shares)
