"""Gaussian processes: hyperparameters, fit and predictive distributions, beside scikit-learn, GPy and GPyTorch.

Regression peers get standardised data, our kernel and our starting point, and L-BFGS with a relaxed stop.
"""

from functools import partial

import numpy as np

from benchmarks.case import Case
from benchmarks.data import arrays, standardised
from benchmarks.scores import loss_and_error, regression_scores

STOP = 1e-5  # relative change in the evidence; the peers' defaults go on for longer to no purpose
FIRST_NOISE = 0.1


def sample(name, n_rows=None, split=0):
    X, y, X_test, y_test = arrays(name, split)
    rows = np.random.default_rng(0).permutation(len(y))[:n_rows]
    return X[rows], y[rows], X_test, y_test


def friedman(n_rows):
    """Friedman's first function of 10 columns, with noise of variance 1: the least possible NLL is 1.419."""
    rng = np.random.default_rng(0)
    X = rng.random((n_rows + 5000, 10))
    y = 10 * np.sin(np.pi * X[:, 0] * X[:, 1]) + 20 * (X[:, 2] - 0.5) ** 2 + 10 * X[:, 3] + 5 * X[:, 4]
    y += rng.standard_normal(len(y))
    return X[:n_rows], y[:n_rows], X[n_rows:], y[n_rows:]


def first_rows(data):
    return data[0][:100], data[1][:100], data[2][:10], data[3][:10]


def likely_regression(data, rbf=False):
    from likely.kernels import RBF, GPRegressor

    return GPRegressor(RBF() if rbf else "auto").fit(*data[:2]).predict_dist(data[2])


def in_standard_units(peer):
    def run(data):
        X, y, X_test, _ = data
        X, X_test = standardised(X, X_test)
        mean, sd = peer(X, (y - y.mean()) / y.std(), X_test)
        return y.mean() + y.std() * mean, y.std() * sd

    return run


def relaxed_lbfgs(objective, start, bounds):
    from scipy.optimize import minimize

    found = minimize(objective, start, jac=True, bounds=bounds, method="L-BFGS-B", options={"ftol": STOP})
    return found.x, found.fun


@in_standard_units
def sklearn_regression(X, y, X_test):
    from sklearn.gaussian_process import GaussianProcessRegressor
    from sklearn.gaussian_process.kernels import RBF, WhiteKernel

    kernel = 1.0 * RBF(np.full(X.shape[1], X.shape[1] ** 0.5)) + WhiteKernel(FIRST_NOISE)
    return (
        GaussianProcessRegressor(kernel, optimizer=relaxed_lbfgs).fit(X, y).predict(X_test, return_std=True)
    )


@in_standard_units
def gpy_regression(X, y, X_test):
    import GPy

    kernel = GPy.kern.RBF(X.shape[1], lengthscale=X.shape[1] ** 0.5, ARD=True)
    model = GPy.models.GPRegression(X, y[:, None], kernel, noise_var=FIRST_NOISE)
    model.optimize("lbfgsb", bfgs_factor=STOP / np.finfo(float).eps)
    mean, variance = model.predict(X_test)
    return mean[:, 0], np.sqrt(variance[:, 0])


@in_standard_units
def gpytorch_regression(X, y, X_test):
    """Cholesky in float32 with L-BFGS, which is faster at these sizes than conjugate gradients with Adam."""
    import gpytorch
    import torch

    X, y, X_test = (torch.tensor(array, dtype=torch.float32) for array in (X, y, X_test))

    class Model(gpytorch.models.ExactGP):
        def __init__(self):
            super().__init__(X, y, gpytorch.likelihoods.GaussianLikelihood())
            self.kernel = gpytorch.kernels.ScaleKernel(gpytorch.kernels.RBFKernel(ard_num_dims=X.shape[1]))

        def forward(self, rows):
            return gpytorch.distributions.MultivariateNormal(torch.zeros(len(rows)), self.kernel(rows))

    model = Model()
    model.kernel.base_kernel.lengthscale, model.kernel.outputscale = X.shape[1] ** 0.5, 1.0
    model.likelihood.noise = FIRST_NOISE
    evidence = gpytorch.mlls.ExactMarginalLogLikelihood(model.likelihood, model)
    optimiser = torch.optim.LBFGS(
        model.parameters(), max_iter=100, tolerance_change=STOP, line_search_fn="strong_wolfe"
    )

    def loss():
        optimiser.zero_grad()
        value = -evidence(model(X), y)
        value.backward()
        return value

    with gpytorch.settings.max_cholesky_size(10**6):
        optimiser.step(loss)
        with torch.no_grad():
            dist = model.likelihood(model.eval()(X_test))
            return dist.mean.numpy(), dist.stddev.numpy()


def likely_classification(data):
    from likely import GPClassifier

    return GPClassifier().fit(*data[:2]).predict_proba(data[2])


def sklearn_classification(data):
    """One length scale: with one for each column, as ours has, it takes many times as long."""
    from sklearn.gaussian_process import GaussianProcessClassifier
    from sklearn.gaussian_process.kernels import RBF
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    model = GaussianProcessClassifier(1.0 * RBF(data[0].shape[1] ** 0.5), optimizer=relaxed_lbfgs)
    return make_pipeline(StandardScaler(), model).fit(*data[:2]).predict_proba(data[2])


OURS = {"likely": likely_regression}
REGRESSION = {
    "likely-rbf": partial(likely_regression, rbf=True),
    **OURS,
    "gpytorch": gpytorch_regression,
    "gpy": gpy_regression,
    "sklearn": sklearn_regression,
}
CLASSIFICATION = {"likely": likely_classification, "sklearn": sklearn_classification}

CASES = [
    Case("gp/kin8nm-1000", partial(sample, "kin8nm", 1000), REGRESSION, regression_scores, first_rows),
    Case("gp/kin8nm-3000", partial(sample, "kin8nm", 3000), REGRESSION, regression_scores, first_rows),
    Case("gp/concrete", partial(sample, "concrete"), REGRESSION, regression_scores, first_rows),
    Case("gp/protein", partial(sample, "protein"), OURS, regression_scores, first_rows),
    Case("gp/rows-100000", partial(friedman, 100_000), OURS, regression_scores, first_rows),
    Case("gp/rows-1000000", partial(friedman, 1_000_000), OURS, regression_scores, first_rows),
    Case("gp/class-spambase", partial(sample, "spambase", 1500), CLASSIFICATION, loss_and_error, first_rows),
    Case(
        "gp/class-satellite", partial(sample, "satellite", 1000), CLASSIFICATION, loss_and_error, first_rows
    ),
]
