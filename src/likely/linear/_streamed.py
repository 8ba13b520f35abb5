"""From a fit to a stream's sample to the fit of all its rows, in few passes.

Reading costs more than arithmetic here, so each pass measures the Hessian beside the gradient, and
every step is Newton's. Where the Hessian is too large, the usual solver runs on the stream.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from likely.compute import Mapped, Moments, map_reduce, require_same_rows
from likely.linear._average import Average, basis_scaling
from likely.linear._cost import streamed_hessian_pays
from likely.linear._curvature import FullCurvature, UnpenalisedCurvature
from likely.linear._descent import descend
from likely.linear._design import Batch, Design, chunks_of, scaled_batch
from likely.linear._fitting import Training, fit_at, require_few_parameters
from likely.linear._likelihoods import Likelihood
from likely.linear._mean_field import MeanFieldCurvature
from likely.linear._problem import Point, Problem
from likely.linear._products import FOLD, folded
from likely.linear._results import Fit, Penalty
from likely.linear._scaling import FEW_COLUMNS, Description, Scaling, described, scaling_from
from likely.linear._solver import Solution, solve
from likely.linear._stream import Chunk, LabelledStream

_MAX_PASSES = 60
_WIDE_TOLERANCE = 1e-3  # under a chosen penalty


class Columns(NamedTuple):
    """A stream as a model reads it, with the scale and the range of the columns over all rows."""

    stream: LabelledStream
    scaling: Scaling
    description: Description

    @property
    def sample(self) -> Training:
        """Weighted so that it mirrors the stream, yet counts only for its own rows."""
        X, weight = self.stream.sample.X, sample_weights(self.stream)
        return Training(X, weight, self.scaling._replace(mean=weight @ X / weight.sum()))


# From the columns and the penalty, what takes a target's number and its sample's fit to the fit of all rows.
Refitter = Callable[[Columns, Penalty], Callable[[int, Fit], Fit]]


def class_refitter(likelihood: Likelihood, n_classes: int) -> Refitter:
    """For classes or levels. With only one, more rows have nothing to add."""
    if n_classes == 1:
        return lambda columns, penalty: lambda _, pilot: pilot
    return lambda columns, penalty: lambda _, pilot: fit_all_rows(columns, likelihood, pilot, penalty)


def sample_weights(stream: LabelledStream) -> np.ndarray:
    weight = stream.sample.weight * stream.stands_for
    return weight * (len(weight) / stream.n_rows)


def describe_chunk(chunk: Chunk) -> Description:
    X, _, weight, _ = chunk
    n, d = X.shape
    if sparse.issparse(X) or d >= FEW_COLUMNS or n < FOLD or not X.flags.c_contiguous or np.any(weight != 1):
        return described(X, weight)
    long_rows, rest = folded(X)
    (count, means, scatters), low, high = described(long_rows, weight[: len(long_rows)])
    between = Moments.of(means.reshape(FOLD, d))
    moments = Moments(
        FOLD * count, between.mean, scatters.reshape(FOLD, d).sum(axis=0) + count * between.scatter
    )
    most = Description(moments, low.reshape(FOLD, d).min(axis=0), high.reshape(FOLD, d).max(axis=0))
    return most.merge(described(rest, weight[: len(rest)])) if len(rest) else most


def columns_of(stream: LabelledStream, basis: Any, standardize: bool) -> Columns:
    """A basis takes a pass. So does standardising columns that may rest at one value."""
    description = stream.summary
    if basis is not None:
        stream = stream.mapped(partial(_expanded, basis))
        description = map_reduce(describe_chunk, stream.chunks, Description.merge)
    # The first pass saw the weights as they were given.
    unit = stream.total_weight / description.moments.weight
    moments = description.moments._replace(
        weight=stream.total_weight, scatter=description.moments.scatter * unit
    )
    scale = partial(scaling_from, description._replace(moments=moments), Mapped(_with_weight, stream.chunks))
    return Columns(
        stream, scale(standardize) if basis is None else basis_scaling(basis, standardize, scale), description
    )


def _expanded(basis: Any, chunk: Chunk) -> Chunk:
    return chunk._replace(X=basis.transform(chunk.X))


def _with_weight(chunk: Chunk) -> tuple[Any, np.ndarray]:
    return chunk.X, chunk.weight


def average_of(pilot: Average, fit: Fit) -> Average:
    """The fit of all rows, in the basis that the sample found most probable."""
    was_chosen = pilot.curve is not None and pilot.curve.parameter != "alpha"
    return Average(pilot.bases[:1], [fit], np.ones(1), pilot.curve if was_chosen else fit.curve)


def _weighed(function: Callable[[Batch], Any], batch: Batch) -> tuple[Any, float]:
    return function(batch), float(batch.weight.sum())


class _StreamedDesign(Design):
    def total(self, function: Callable[[Batch], Any]) -> Any:
        total, weight = super().total(partial(_weighed, function))
        require_same_rows(weight, self.total_weight)
        return total

    def __reduce__(self) -> tuple[Any, ...]:
        # A function that is sent to a worker needs the design's sizes, and must not drag its source along.
        return Design, ((), *self[1:])


class _StreamedMeanField(MeanFieldCurvature):
    n_steps = 100

    @property
    def _rows(self) -> Any:
        return Mapped(partial(self._with_terms, self.problem, self.theta), self.problem.design.batches)


def fit_all_rows(columns: Columns, likelihood: Likelihood, pilot: Fit, penalty: Penalty) -> Fit:
    """Under a ridge penalty or none. `pilot` is the sample's fit, whose penalty stands where none is given."""
    (_, scaling, description), exact = columns, penalty.alpha is not None
    ridge = pilot.alpha if penalty.alpha is None else penalty.alpha
    whole, on_sample = (Problem(design, likelihood) for design in _designs(columns, exact))
    design, plain = whole.design, on_sample.start()
    theta = _parameters(whole, pilot)
    if ridge == 0:
        require_few_parameters(whole.n_parameters)
    elif not streamed_hessian_pays(design.n_rows, design.n_columns, likelihood.n_outputs, design.n_stored):
        curvature = _StreamedMeanField(whole, theta, ridge)
        solution = solve(whole, ridge, theta, curvature, 1e-11 if exact else _WIDE_TOLERANCE)
        return fit_at(whole, solution, ridge, None if exact else pilot.curve).fit
    newton = _Newton(whole, ridge)
    # Rows far outside the sample can make its fit worse than none.
    if not newton.evaluate(theta).value <= 2 * on_sample.evaluate(plain).value:
        theta = plain
    if exact:
        solution = newton.solve(theta)
        if isinstance(solution.curvature, UnpenalisedCurvature):  # copied columns share their effect
            axes = solution.curvature.whitening / np.linalg.norm(solution.curvature.whitening, axis=0)
            solution = solution._replace(theta=plain + axes @ ((solution.theta - plain) @ axes))
        return fit_at(whole, solution, ridge).fit
    reach = np.maximum(description.high - design.origin, design.origin - description.low) * scaling.factor
    reach = np.r_[np.ones(likelihood.n_intercepts), np.tile(reach, likelihood.n_outputs)]
    solution = newton.solve(theta, partial(_is_last_step, on_sample, reach))
    # The sample is enough to tell how unsure the fit is at a typical row.
    solution = solution._replace(curvature=FullCurvature(on_sample, solution.theta, ridge, newton.H))
    return fit_at(on_sample, solution, ridge, pilot.curve).fit


def _designs(columns: Columns, exact: bool) -> tuple[Design, Design]:
    """Of all rows, and of the sample with the weight of them all."""
    stream, scaling, _ = columns
    X, y, weight, offset = stream.sample
    n_stored = X.nnz * stream.n_rows // len(y) if sparse.issparse(X) else None
    origin = scaling.mean if n_stored is None else np.zeros(X.shape[1])
    single = not exact and np.abs((scaling.mean - origin) * scaling.factor).max() < 10
    batch = partial(scaled_batch, scaling, origin, np.float32 if single else np.float64)
    sizes = stream.n_rows, X.shape[1], n_stored, stream.total_weight, origin, scaling
    sample = chunks_of(X, y, weight * stream.stands_for, offset)
    return _StreamedDesign(Mapped(batch, stream.chunks), *sizes), Design(Mapped(batch, sample), *sizes)


def _parameters(problem: Problem, fit: Fit) -> np.ndarray:
    """Those of the design, from the fit's own units."""
    factor = problem.design.scaling.factor
    coef = np.divide(fit.coef, factor, out=np.zeros(fit.coef.shape), where=factor > 0)
    intercept = fit.intercept + fit.coef @ problem.design.origin
    if len(coef) > 1:  # only the differences between classes count
        intercept, coef = intercept - intercept.mean(), coef - coef.mean(axis=0)
    return np.concatenate([intercept, coef.ravel()])


def _derivatives(problem: Problem, theta: np.ndarray, batch: Batch) -> tuple[Any, ...]:
    with np.errstate(over="ignore", invalid="ignore"):  # a wild trial step is refused for its value
        terms = problem.terms(theta, batch)
        return problem.sums(terms, batch), problem.likelihood.hessian(terms, batch)


def _is_last_step(on_sample: Problem, reach: np.ndarray, curvature: FullCurvature, step: np.ndarray) -> bool:
    """Whether Newton's step leaves a gain g' H⁻¹ g far below sampling error, which is 1 for each parameter.

    The gradient that it leaves comes from the change in curvature along it, which the sample can tell. Rows
    that the sample lacks must not move far: `reach` is how far each parameter can move a row's predictor.
    """
    if np.abs(step * reach).max() >= 0.5:
        return False
    before, after = (on_sample.evaluate(curvature.theta - moved).gradient for moved in (0, step))
    left = after - before + on_sample.hessian(curvature.theta) @ step
    return bool(left @ curvature.solve(left) < len(step) / 20)


class _Newton:
    """Newton's method at one pass a step. `H` is the Hessian at the last point evaluated."""

    def __init__(self, problem: Problem, ridge: float) -> None:
        self.problem, self.ridge = problem, ridge
        self._last: Point | None = None

    def evaluate(self, theta: np.ndarray) -> Point:
        if self._last is None or theta is not self._last.theta:
            sums, self.H = self.problem.design.total(partial(_derivatives, self.problem, theta))
            self._last = self.problem.point(theta, sums, self.ridge)
        return self._last

    def solve(
        self, theta: np.ndarray, is_last: Callable[[FullCurvature, np.ndarray], bool] | None = None
    ) -> Solution:
        """To rounding or, given `is_last`, until a step is good enough to take without another pass."""
        point, whitening = self.evaluate(theta), None
        for n_iter in range(_MAX_PASSES):
            if self.ridge:
                curvature = FullCurvature(self.problem, point.theta, self.ridge, self.H)
            else:
                curvature = UnpenalisedCurvature(self.problem, point.theta, whitening, self.H)
                whitening = curvature.whitening
            step = curvature.solve(point.gradient)
            gain = float(point.gradient @ step)
            if is_last is not None and (gain < 1 or is_last(curvature, step)):
                return Solution(point.theta - step, point.value - gain / 2, curvature, n_iter + 1, True)
            enough = 1e-19 * max(point.value, 1e-3)
            found, n_steps = descend(self.evaluate, point, curvature.solve, enough, 1)
            if n_steps == 0:
                break
            point = found
        return Solution(curvature.theta, point.value, curvature, n_iter, gain <= 1e-6 * max(point.value, 1))
