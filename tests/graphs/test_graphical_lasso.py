import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import stats
from sklearn.covariance import GraphicalLassoCV, graphical_lasso
from sklearn.utils.estimator_checks import parametrize_with_checks

from likely import GraphicalLasso, InputError
from likely.graphs import _solver


@parametrize_with_checks([GraphicalLasso()])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def chain(rng, n, d, link=0.6):
    return (
        rng.normal(size=(n, d)) @ np.linalg.cholesky(link ** np.abs(np.subtract.outer(range(d), range(d)))).T
    )


def standardised(X):
    return (X - X.mean(axis=0)) / X.std(axis=0)


@pytest.mark.parametrize(("d", "alpha"), [(8, 0.02), (8, 0.3), (45, 0.1), (45, 0.58), (5, 1.0)])
def test_matches_scikit_learn(rng, d, alpha):
    X = standardised(chain(rng, 150, d))
    expected = graphical_lasso(np.corrcoef(X.T), alpha, tol=1e-8, enet_tol=1e-10)[1]
    np.testing.assert_allclose(GraphicalLasso(alpha).fit(X).precision_, expected, atol=1e-3)


def test_few_columns_need_no_compiled_code(rng, monkeypatch):
    X = chain(rng, 300, 24, 0.9)
    monkeypatch.setattr(_solver, "_NEWTON_COLUMNS", 0)
    compiled = GraphicalLasso(0.03).fit(X)
    monkeypatch.undo()
    monkeypatch.delattr(_solver, "_solve_connected")
    assert GraphicalLasso().fit(X).converged_
    np.testing.assert_allclose(GraphicalLasso(0.03).fit(X).precision_, compiled.precision_, atol=5e-3)


def test_two_identical_columns(rng):
    X = standardised(rng.normal(size=(50, 1)).repeat(2, axis=1))
    np.testing.assert_allclose(
        GraphicalLasso(0.1).fit(X).precision_, [[5.263, -4.737], [-4.737, 5.263]], atol=5e-4
    )


@pytest.mark.parametrize("alpha", ["auto", 0.1, 0.001])
@pytest.mark.parametrize("case", ["wide", "collinear", "copied"])
@pytest.mark.parametrize("newton_steps", [_solver._NEWTON_STEPS, 0])
def test_is_optimal_on_singular_input_of_any_scale(rng, alpha, case, newton_steps, monkeypatch):
    monkeypatch.setattr(_solver, "_NEWTON_STEPS", newton_steps)
    X = {
        "wide": rng.normal(size=(5, 20)),
        "collinear": chain(rng, 200, 20, 0.9999),
        "copied": chain(rng, 100, 10).repeat(2, axis=1),
    }[case] * 10.0 ** np.linspace(-30, 30, 20)
    model, sd = GraphicalLasso(alpha).fit(X), X.std(axis=0)
    precision = model.precision_ * np.outer(sd, sd)
    assert model.converged_
    np.testing.assert_array_equal(model.precision_, model.precision_.T)
    assert np.linalg.eigvalsh(precision).min() > 0
    # At the optimum, tr(S P) and the penalty add up to the number of columns, and W is within alpha of S.
    S, penalty = np.corrcoef(X.T), model.alpha_ * (np.abs(precision).sum() - np.trace(precision))
    assert np.vdot(S, precision) + penalty == pytest.approx(20, abs=0.01)
    assert np.abs(model.covariance_ / np.outer(sd, sd) - S).max() < model.alpha_ + 0.01


def test_finds_a_chain_with_nearly_the_best_penalty(rng):
    X, new = chain(rng, 200, 30), chain(rng, 5000, 30)
    model = GraphicalLasso().fit(X)
    source, target, strength = model.edge_list()
    assert (target - source)[:29].tolist() == [1] * 29
    assert strength[:29].min() > 0.2
    best = max(GraphicalLasso(alpha).fit(X).score(new) for alpha in np.geomspace(0.01, 0.3, 12))
    assert model.score(new) > best - 0.03
    assert GraphicalLasso(min_alpha=0.3).fit(X).alpha_ >= 0.3


def test_copies_of_rows_do_not_pass_for_evidence(rng):
    model = GraphicalLasso().fit(rng.normal(size=(40, 15)).repeat(5, axis=0))
    assert np.abs(model.edge_list()[2]).max(initial=0) < 0.15


def test_density_sampling_and_saving(rng, reloaded):
    X = chain(rng, 300, 4) * [1, 10, 100, 0.1] + 7
    model = reloaded(GraphicalLasso().fit(X))
    expected = stats.multivariate_normal(X.mean(axis=0), np.linalg.inv(model.precision_)).logpdf(X)
    np.testing.assert_allclose(model.score_samples(X), expected)
    np.testing.assert_allclose(np.corrcoef(model.sample(50_000, 0).T), np.corrcoef(X.T), atol=0.05)


@pytest.mark.parametrize("kind", [pd.DataFrame, pl.DataFrame])
def test_edges_come_in_the_callers_kind_of_frame(rng, kind):
    rain, wet, slip = chain(rng, 500, 3).T
    edges = (
        GraphicalLasso(0.3).fit(kind({"rain": rain, "wet": -wet, "slip": slip, "flat": np.ones(500)})).edges_
    )
    assert isinstance(edges, kind)
    assert {*zip(edges["source"][:2], edges["target"][:2], strict=True)} == {("rain", "wet"), ("wet", "slip")}
    assert max(edges["partial_correlation"][:2]) < -0.2
    assert "flat" not in list(edges["target"])


@pytest.mark.parametrize("X", [np.eye(2), np.ones((6, 3)), np.arange(5.0)[:, None]])
def test_degenerate_tables_fit(X):
    assert np.isfinite(GraphicalLasso().fit(X).score_samples(X)).all()


@pytest.mark.parametrize(
    ("alpha", "X", "message"),
    [
        (0, np.eye(3), "alpha must be"),
        ("auto", np.eye(3) * 1e200, "squares overflow"),
        ("auto", np.ones((1, 3)), "at least two rows"),
        ("auto", np.ones((2, 5001)), "at most 5,000 columns"),
    ],
)
@pytest.mark.filterwarnings("ignore:overflow", "ignore:invalid value")
def test_bad_input_is_refused(alpha, X, message):
    with pytest.raises(InputError, match=message):
        GraphicalLasso(alpha).fit(X)


@pytest.mark.filterwarnings("ignore::RuntimeWarning", "ignore:graphical_lasso")  # scikit-learn's
def test_recovers_as_much_of_the_sachs_network_as_scikit_learn(data_dir):
    frame = pd.read_csv(data_dir / "graphs/sachs.csv.gz")
    consensus = set(map(frozenset, pd.read_csv(data_dir / "graphs/sachs_edges.csv").to_numpy()))

    def recovered(precision):
        scale = np.sqrt(np.diagonal(precision))
        strongest = np.argsort(-np.abs(np.triu(precision / np.outer(scale, scale), 1)), axis=None)[:18]
        return sum(frozenset(frame.columns[list(divmod(cell, 11))]) in consensus for cell in strongest)

    # scikit-learn fails on the raw intensities.
    theirs = GraphicalLassoCV().fit(standardised(frame.to_numpy()))
    assert recovered(GraphicalLasso().fit(frame).precision_) >= recovered(theirs.precision_) >= 8
