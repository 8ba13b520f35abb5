"""The best mixture for each number of components.

On a sample, K grows by one at a time from splits of the last fit and from Ward's tree; then each fit near the
best K is tried again from its larger neighbour less one component. The fits then race on all rows or, where
those are many, on an eighth of them, and one pass over all picks the few that go on.
"""

from collections.abc import Sequence

import numpy as np
from scipy.special import softmax

from likely.compute import distinct_patterns, progress, require_memory, row_blocks
from likely.errors import InputError
from likely.mixtures._blocks import Blocks, share_out, training_blocks
from likely.mixtures._components import Components, Estimate, Space, maximise
from likely.mixtures._covariance import SHAPES, Shape
from likely.mixtures._em import Fit, Problem, best
from likely.mixtures._encoding import Encoding
from likely.mixtures._sample import COMPONENTS_AT_ONCE, Sample, spread_rows

MAX_ITER, TOLERANCE = 300, 5e-5  # of a final fit; the tolerance is in log evidence for each row
_ROUGH_ITER, _ROUGH_TOLERANCE = 30, 1e-3
_NEGLIGIBLE = 10.0  # a fit so far behind in log evidence has no probability worth refining
_MOST_CORRELATED = 64
_MOST_GAP_WORK = 600
_SAMPLE_CELLS = 1 << 22
_MANY_ROWS = 1000
_HEAT_SHARE, _N_FINALISTS = 8, 3
_NEAR = 4  # values of K on each side of the best


def plan(encoding: Encoding, X: np.ndarray, n_rows: float, covariance: str) -> tuple[Space, list[Shape]]:
    """The features to use and the shapes to try. Correlations need enough rows, and not too many columns."""
    d = len(encoding.numeric)
    if not d and not encoding.levels:
        raise InputError("Every cell is blank. Give at least one column that has values.")
    if covariance != "auto":
        shapes = [shape for shape in SHAPES if shape.form == covariance]
    elif 1 < d <= _MOST_CORRELATED and n_rows > 2 * d and _gap_work(encoding, X) <= _MOST_GAP_WORK:
        shapes = list(SHAPES)
    else:
        shapes = [shape for shape in SHAPES if not shape.correlated]
    space = Space(encoding, d > 0 and any(shape.correlated for shape in shapes))
    require_memory(
        8 * space.n_features * (min(len(X), 500) + 500),
        f"A mixture of {X.shape[1]:,} columns with these covariances",
        'Set covariance="diagonal", or use fewer columns.',
    )
    return space, shapes


def _gap_work(encoding: Encoding, X: np.ndarray) -> float:
    """Operations for each row and component that blank measurements cost under full covariances."""
    blank = np.isnan(X[:: max(1, len(X) // 2000), encoding.numeric])
    first, pattern = distinct_patterns(blank)
    sizes, counts = blank[first].sum(axis=1), np.bincount(pattern)
    return float(np.sum(sizes**3 + 2 * counts * sizes**2) / len(blank))


def search(
    space: Space,
    shapes: Sequence[Shape],
    X: np.ndarray,
    weight: np.ndarray,
    wanted: range,
    rng: np.random.Generator,
) -> list[Fit]:
    """A fit for each K in `wanted`, as far as there are distinct rows for it."""
    size = int(np.clip(_SAMPLE_CELLS // space.n_features, 500, np.clip(len(X) // 10, 3000, 10_000)))
    size = max(size, 10 * wanted[-1])
    problem, fits = _rough_fits(Sample(space, *spread_rows(space, X, weight, size, rng)), shapes, wanted)
    progress("Refining the clusters", 0.8)
    if len(X) <= size:
        fits = _raced(problem, fits)
    else:
        problem, n_finalists = problem._replace(blocks=[]), len(fits)  # which frees the sample
        if len(X) > _HEAT_SHARE * max(size, 10_000):
            heat = Blocks(space, *spread_rows(space, X, weight, len(X) // _HEAT_SHARE, rng))
            fits, n_finalists = _moved(problem._replace(blocks=list(heat)), fits, len(fits)), _N_FINALISTS
        problem = problem._replace(blocks=training_blocks(Blocks(space, X, weight)))
        fits = _moved(problem, fits, n_finalists)
    leader = best(fits)
    return [problem.settle(fit, TOLERANCE, MAX_ITER) if fit is leader else fit for fit in fits]


def _rough_fits(sample: Sample, shapes: Sequence[Shape], wanted: range) -> tuple[Problem, list[Fit]]:
    problem = Problem(sample.space, [sample.block], shapes)
    if len(wanted) > 1:
        wanted = wanted[: len(sample)]
    fits = _grow(problem, sample, max(wanted[-1], min(wanted[0] + 2, len(sample))))
    peak = best(fits[K - 1] for K in wanted).n_components
    for K in range(min(peak + 2, len(fits) - 1), max(1, peak - 3, wanted[0] - 1), -1):
        smaller = problem.expect([_without_one(sample, fits[K])])
        fits[K - 1] = best([fits[K - 1], problem.settle(smaller[0], _ROUGH_TOLERANCE, _ROUGH_ITER)])
    return problem, [fits[K - 1] for K in wanted]


def _raced(problem: Problem, fits: list[Fit]) -> list[Fit]:
    return problem.race([fit._replace(gain=np.inf) for fit in fits], TOLERANCE, MAX_ITER, _NEGLIGIBLE)


def _moved(problem: Problem, fits: list[Fit], n_raced: int) -> list[Fit]:
    """Fits to fewer rows, taken to this problem's. After one pass, only the `n_raced` most promising go on."""
    shapes = list(problem.shapes)  # more rows may call for a freer shape, never for a stricter one
    fits = [
        fit.promised(problem.space, shapes[shapes.index(fit.estimate.shape) :])
        for fit in problem.expect([fit.estimate for fit in fits])
    ]
    places = np.sort(np.argsort([-fit.log_evidence for fit in fits], kind="stable")[:n_raced])
    for i, fit in zip(
        places, _raced(problem, problem.expect([fits[i].estimate for i in places])), strict=True
    ):
        fits[i] = fit
    return fits


def count_proba(log_evidence: np.ndarray) -> np.ndarray:
    """p(K | data), no surer than the search that found each K's optimum.

    Were every optimum the best, the evidence would rise to one peak and then fall. The deepest dip near the
    peak is taken for the standard error of a difference, and the odds are averaged over that error by the
    probit approximation (Murphy 2012, section 8.4.4).
    """
    peak = int(log_evidence.argmax())
    near = log_evidence[max(0, peak - _NEAR) : peak + _NEAR + 1]
    hill = np.minimum(np.maximum.accumulate(near), np.maximum.accumulate(near[::-1])[::-1])
    return softmax(log_evidence / np.sqrt(1 + np.pi * (hill - near).max() ** 2 / 8))


def final_components(space: Space, fit: Fit) -> Components:
    """After one more M step. A weak prior still blurs a thin direction, so ample rows weaken it further."""
    shape, fewest = fit.estimate.shape, fit.sums[:, 0].min()
    if shape.strength <= 1 and fewest > 10 * space.d > 0:
        shape = shape._replace(strength=shape.strength * max(1e-4, (10 * space.d / fewest) ** 2))
    components = maximise(space, fit.sums, [shape]).components
    return components.take(np.argsort(-components.weights, kind="stable"))


def _grow(problem: Problem, sample: Sample, most: int) -> list[Fit]:
    whole = maximise(problem.space, sample.sums(sample.ward(1), sample.standard()), problem.shapes)
    fits = [problem.settle(problem.expect([whole])[0], TOLERANCE, _ROUGH_ITER)]
    for K in range(2, most + 1):
        progress(f"Trying {K} clusters", 0.8 * (K / most) ** 2)
        starts = _splits(problem, sample, fits[-1])
        if len(resp := sample.ward(K)) == K:
            starts.append(sample.sums(resp, fits[0].estimate.natural.take(np.zeros(K, int))))
        # Many rows leave little doubt about the shape, once there are a few components to judge it by.
        shapes = problem.shapes if K <= 3 or len(sample) < _MANY_ROWS else [fits[-1].estimate.shape]
        started = problem.expect([maximise(problem.space, sums, shapes) for sums in starts])
        winner = best(problem.race(started, _ROUGH_TOLERANCE, _ROUGH_ITER))
        fits.append(problem.settle(winner, _ROUGH_TOLERANCE, _ROUGH_ITER))
    return fits


def _splits(problem: Problem, sample: Sample, fit: Fit) -> list[np.ndarray]:
    """Sums of features for the two most promising ways to split one component.

    Every component is split at once, and each pair of halves takes a few EM steps on its parent's rows.
    """
    rows, parents, K = sample.rows, fit.estimate.natural, fit.n_components
    log_joint = rows.log_joint(parents, rows.fill(parents))
    resp = share_out(log_joint.copy(), sample.weight)[0]
    sums = sample.sums(sample.halves(resp).reshape(2 * K, -1), parents.take(np.tile(np.arange(K), 2)))
    log_pair = np.empty(resp.shape)
    for _ in range(2):
        halves = maximise(problem.space, sums, [_shape_of_halves(problem.shapes, fit)]).natural
        for batch in row_blocks(K, COMPONENTS_AT_ONCE // 2):
            both = np.arange(2 * K).reshape(2, K)[:, batch].ravel()
            fill = rows.fill(pairs := halves.take(both))
            shares, log_pair[batch] = share_out(
                rows.log_joint(pairs, fill).reshape(2, -1, len(sample)), resp[batch]
            )
            sums[both] = rows.sums(shares.reshape(len(both), -1), fill)
    gains = np.einsum("kn,kn->k", resp, log_pair - log_joint)
    gains[np.minimum(sums[:K, 0], sums[K:, 0]) < 0.5] = -np.inf
    promising = np.argsort(-gains, kind="stable")[:2]
    return [np.concatenate([np.delete(fit.sums, k, axis=0), sums[[k, K + k]]]) for k in promising]


def _shape_of_halves(shapes: Sequence[Shape], fit: Fit) -> Shape:
    """Like their parents', but not tied, so that the pairs do not sway each other."""
    shape = fit.estimate.shape
    untied = [other for other in shapes if other.correlated == shape.correlated and other.strength < np.inf]
    return untied[0] if untied and np.isinf(shape.strength) else shape


def _without_one(sample: Sample, fit: Fit) -> Estimate:
    """The fit less the component that the others can best stand in for."""
    rows, natural = sample.rows, fit.estimate.natural
    log_joint = rows.log_joint(natural, rows.fill(natural))
    second, first = np.sort(log_joint, axis=0)[-2:]
    loss = np.bincount(log_joint.argmax(axis=0), sample.weight * (first - second), fit.n_components)
    kept = np.delete(np.arange(fit.n_components), loss.argmin())
    resp = share_out(log_joint[kept], sample.weight)[0]
    return maximise(sample.space, sample.sums(resp, natural.take(kept)), [fit.estimate.shape])
