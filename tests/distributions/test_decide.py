import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import stats

from likely import Asymmetric, CostTable, InputError, decide
from likely.distributions import Categorical, Joint, Normal, Poisson

CHURN = Categorical([[0.99, 0.01], [0.9, 0.1]], ["no", "yes"])
COSTS = {"no": {"call": 5, "wait": 0}, "yes": {"call": 5, "wait": 100}}


def test_named_losses_on_a_normal():
    dist = Normal([10.0], 2)
    assert np.ravel(decide(dist, "squared")[:2]).tolist() == [10, 4]
    assert decide(dist, "absolute").expected_loss[0] == pytest.approx(2 * np.sqrt(2 / np.pi))
    newsvendor, z = decide(dist, Asymmetric(over=3, under=1)), stats.norm.ppf(0.25)
    assert newsvendor.action[0] == pytest.approx(10 + 2 * z)
    assert newsvendor.expected_loss[0] == pytest.approx(4 * 2 * stats.norm.pdf(z))


@pytest.mark.parametrize("dist", [Normal([3.0, 8.0], 2), Poisson([3.0, 8.0])], ids=["normal", "poisson"])
def test_a_loss_function_agrees_with_the_same_named_loss(dist):
    def one_at_a_time(y, action):
        return 3 * (action - y) if action > y else y - action

    named, written = (decide(dist, loss, actions=range(12)) for loss in (Asymmetric(3, 1), one_at_a_time))
    assert np.array_equal(named.action, written.action)
    np.testing.assert_allclose(named.expected_loss, written.expected_loss, rtol=1e-4)


@pytest.mark.parametrize(
    "table",
    [
        COSTS,
        pd.DataFrame(COSTS).T,
        pd.DataFrame(COSTS).T.iloc[::-1].rename(index=str.upper),
        pd.DataFrame(COSTS).T.reset_index(),
        pl.DataFrame({"truth": ["yes", "no"], "call": [5, 5], "wait": [100, 0]}),
        [[5, 0], [5, 100]],
        lambda y, action: COSTS[y][action],
    ],
    ids=["mapping", "pandas", "reordered", "column", "polars", "array", "function"],
)
def test_every_form_of_cost_table_gives_the_same_decision(table):
    decision = decide(CHURN, table, actions=["call", "wait"])
    assert decision.action.tolist() == ["wait", "call"]
    np.testing.assert_allclose(decision.expected_loss, [1, 5])


def test_a_cell_may_name_a_column():
    clicks = Categorical([[0.9, 0.1], [0.9, 0.1]], [0, 1])
    table = CostTable(["0", "1"], ["show", "skip"], [[0.5, 0], ["-price", 0]])
    decision = decide(clicks, table, inputs=pd.DataFrame({"price": [2, 10]}))
    assert decision.action.tolist() == ["skip", "show"]
    np.testing.assert_allclose(decision.expected_loss, [0, 0.45 - 1])
    with pytest.raises(InputError, match="'price'"):
        decide(clicks, table)
    with pytest.raises(InputError, match="blank in row 2"):
        decide(clicks, table, inputs={"price": [2, np.nan]})


def test_abstaining_is_chosen_where_it_is_cheaper():
    decision = decide(CHURN, "zero_one", abstain=0.05)
    assert decision.action.tolist() == ["no", None]
    assert decision.abstained.tolist() == [False, True]
    np.testing.assert_allclose(decision.expected_loss, [0.01, 0.05])


def test_levels_are_one_step_apart_and_targets_are_decided_one_by_one():
    levels = Categorical([[0.4, 0.2, 0.4]], ["low", "mid", "high"], ordered=True)
    assert [field[0] for field in decide(levels, "absolute")[:2]] == ["mid", pytest.approx(0.8)]
    assert decide(Joint([Normal([1.0], 1), Normal([2.0], 1)]), "squared").action.tolist() == [[1, 2]]


@pytest.mark.parametrize(
    ("dist", "loss", "cause"),
    [
        (CHURN, "squared", "Unordered classes"),
        (CHURN, "hinge", "no loss named"),
        (CHURN, {"no": {"call": 5}}, "no row for the class 'yes'"),
        (CHURN, {"no": {"call": 5}, "yes": {"wait": 1}}, "blank"),
        (Normal(0, 1), "zero_one", "real number"),
        (Normal(0, 1), COSTS, "for classes"),
        (Normal(0, 1), max, "needs the actions"),
    ],
)
def test_a_loss_that_does_not_fit_is_refused(dist, loss, cause):
    with pytest.raises(InputError, match=cause):
        decide(dist, loss)
