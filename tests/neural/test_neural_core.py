import numpy as np
import pytest
from scipy import sparse, special, stats

from likely.neural import neural_cost
from likely.neural._inputs import GRID, DenseEncoding, Inputs, SparseEncoding
from likely.neural._losses import ClassLoss, NumberLoss, spread_power
from likely.neural._network import Parameterisation
from likely.neural._optimizer import Soap
from likely.neural._plan import make_plan

NO_COLUMNS = np.empty(0, int)


def mixed_columns(rng, n_rows):
    X = np.column_stack(
        [rng.normal(size=(n_rows, 2)), rng.integers(2, size=n_rows), rng.integers(7, size=n_rows)]
    )
    X[::5, 0] = X[::7, 3] = np.nan
    return X


def slope_by_differences(function, array, step=1e-6):
    slope = np.empty(array.shape)
    for cell in np.ndindex(array.shape):
        array[cell] += step
        above = function()
        array[cell] -= 2 * step
        slope[cell] = (above - function()) / (2 * step)
        array[cell] += step
    return slope


@pytest.mark.parametrize("is_sparse", [False, True])
def test_backpropagation_agrees_with_finite_differences(rng, is_sparse):
    X = (
        sparse.random_array((20, 6), density=0.4, rng=rng, format="csr")
        if is_sparse
        else mixed_columns(rng, 20)
    )
    encoding = SparseEncoding.fit(X) if is_sparse else DenseEncoding.fit(X, np.array([3]), rng)
    inputs, layout = encoding.encode_training(X)
    inputs = Inputs(inputs.numbers.astype(float), inputs.slots)
    form, rows = Parameterisation(layout), np.arange(20)
    parameters = [rng.normal(0, 0.7, p.shape) for p in form.initial(inputs, (5, 4, 4), np.zeros(3), rng)]
    loss = ClassLoss(rng.integers(3, size=20), rng.uniform(0.5, 2, 20), 3)

    def cross_entropy():
        return -loss.weight @ special.log_softmax(form.network(parameters)(inputs), axis=1)[rows, loss.codes]

    gradients = form.gradients(parameters, inputs, lambda outputs: loss.slope(outputs, rows))
    for parameter, gradient in zip(parameters, gradients, strict=True):
        assert gradient.any() or not parameter.size
        np.testing.assert_allclose(gradient, slope_by_differences(cross_entropy, parameter), atol=1e-6)


def test_regression_slopes_agree_with_finite_differences(rng):
    loss, outputs = NumberLoss(rng.normal(size=9), rng.uniform(0.5, 2, 9)), rng.normal(0, 0.5, (9, 2))
    mean, log_scale = outputs.T.copy()
    slope = loss.slope(outputs, np.arange(9))

    def root_mean_square():
        return np.sqrt(np.average((mean - loss.y) ** 2, weights=loss.weight))

    def laplace_loss():
        return -loss.weight @ stats.laplace.logpdf(loss.y, mean, np.exp(log_scale))

    by_mean = loss.weight.sum() * slope_by_differences(root_mean_square, mean)
    np.testing.assert_allclose(slope[:, 0], by_mean, atol=1e-5)
    np.testing.assert_allclose(slope[:, 1], 0.3 * slope_by_differences(laplace_loss, log_scale), atol=1e-5)


def test_without_rotation_the_optimiser_is_adamw(rng):
    weights = rng.normal(size=(4, 3))
    optimiser, mean, square = Soap(weights.copy(), rate=0.1, decay=0.2), 0, 0
    for t, gradient in enumerate(rng.normal(size=(30, 4, 3)), start=1):
        mean, square = 0.85 * mean + 0.15 * gradient, 0.98 * square + 0.02 * gradient**2
        weights -= 0.05 * (0.2 * weights + mean / (1 - 0.85**t) / np.sqrt(square / (1 - 0.98**t)))
        optimiser.step(gradient, 0.5)
    np.testing.assert_allclose(optimiser.weights, weights, atol=1e-4)


def test_rotation_solves_a_badly_conditioned_problem_that_adam_does_not(rng):
    X = rng.normal(size=(500, 12)) * np.geomspace(1, 0.01, 12) @ stats.ortho_group.rvs(12, random_state=0)
    truth, errors = rng.normal(size=(12, 12)), []
    for axes in [(), (0, 1)]:
        optimiser = Soap(np.zeros((12, 12)), rate=0.1, decay=0, axes=axes)
        for t in range(300):
            batch = X[rng.integers(500, size=64)]
            optimiser.step(batch.T @ batch @ (optimiser.weights - truth), 1 - t / 300)
        errors.append(np.linalg.norm(optimiser.weights - truth))
    assert errors[1] < errors[0] / 10


def test_pooled_rows_keep_the_weights_in_the_span_of_the_data(rng):
    X, y = rng.normal(size=(5, 40)), rng.normal(size=(5, 3))
    optimiser = Soap(np.zeros((40, 3)), rate=0.02, decay=0, axes=(1,), pool_rows=True)
    for t in range(300):
        optimiser.step(X.T @ (X @ optimiser.weights - y), 1 - t / 300)
    np.testing.assert_allclose(optimiser.weights, np.linalg.pinv(X) @ y, atol=1e-3)


def test_missing_and_unseen_codes_are_levels_of_their_own(rng):
    X = np.array([[3.0], [7], [np.nan], [3]])
    encoding = DenseEncoding.fit(X, np.array([0]), rng)
    slots = encoding(np.array([[3], [7], [np.nan], [5], [-1], [1e9]])).slots[:, 0]
    assert slots.tolist() == [0, 1, 2, 3, 3, 3]
    assert encoding.encode_training(X)[1].level_counts.tolist() == [2, 1, 1, 0]


def test_curves_follow_ranks_and_outliers_are_bounded(rng):
    X = rng.lognormal(0, 3, (5000, 1))
    encoding = DenseEncoding.fit(X, NO_COLUMNS, rng)
    assert np.abs(encoding(X).slots[:, 0] - (GRID - 1) * stats.rankdata(X[:, 0]) / 5000).max() < 1.5
    extremes = encoding(np.array([[-1e300], [1e300]]))
    np.testing.assert_allclose(extremes.numbers + encoding.offset, [[-3], [3]], rtol=1e-5)
    assert extremes.slots[:, 0].tolist() == [0, GRID - 1]


def test_a_value_gets_the_slot_nearest_to_its_place_on_the_curve(rng):
    X = np.column_stack([rng.normal(size=600), np.arange(600) % 3, rng.poisson(2, 600)])
    encoding, Q = DenseEncoding.fit(X, NO_COLUMNS, rng), np.vstack([X, 4 * rng.normal(size=(600, 3))])
    places = np.column_stack([np.interp(Q[:, i], *curve) for i, *curve in encoding.curves])
    np.testing.assert_array_equal(encoding(Q).slots, 3 * np.rint(places) + np.arange(3))


def test_a_column_that_varies_only_outside_the_sample_is_still_scaled(rng):
    X = np.zeros((6000, 1100), np.float32)
    X[np.arange(1100), np.arange(1100)] = 50
    numbers = DenseEncoding.fit(X, NO_COLUMNS, rng)(X[:1100]).numbers
    np.testing.assert_allclose(np.diagonal(numbers), 1 / np.sqrt(1 + 1 / 9), atol=0.01)


@pytest.mark.parametrize("power", [0.0, 0.5, 1.0])
def test_the_spread_is_believed_as_far_as_residuals_follow_it(rng, power):
    sd = rng.lognormal(size=3000)
    assert spread_power(7 * sd**power * rng.normal(size=3000), sd, np.ones(3000)) == pytest.approx(power)


def test_cost_follows_effort_and_grows_no_faster_than_the_rows():
    assert 3 < neural_cost(20_000, 20, 2, effort=4) / neural_cost(20_000, 20, 2) < 5.5
    assert 5 < neural_cost(10**7, 20, 2) / neural_cost(10**6, 20, 2) < 12
    plan = make_plan(10**7, 20, 1.0)
    assert plan.n_steps * plan.batch_size >= 10**7
