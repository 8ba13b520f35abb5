import numpy as np
import pytest
from scipy import sparse

from likely import InputError
from likely.selection import averaging_factor, copy_groups, make_folds, merge_groups, with_probes


def test_every_row_is_tested_once_and_classes_are_spread_evenly(rng):
    classes = rng.permutation(np.repeat(["a", "b", "c"], [30, 30, 1]))
    folds = make_folds(61, 5, classes)
    assert sorted(np.concatenate([fold.test for fold in folds])) == list(range(61))
    for train, test in folds:
        assert sorted([*train, *test]) == list(range(61))
        assert np.sum(classes[test] == "a") == np.sum(classes[test] == "b") == 6


def test_renaming_classes_keeps_the_folds(rng):
    codes = rng.integers(3, size=50)
    for first, second in zip(
        make_folds(50, 5, codes), make_folds(50, 5, np.array(["z", "a", "m"])[codes]), strict=True
    ):
        assert np.array_equal(first.test, second.test)


@pytest.mark.parametrize("timed", [False, True])
def test_no_group_is_on_both_sides(rng, timed):
    groups, times = rng.integers(20, size=300), rng.permutation(300) if timed else None
    folds = make_folds(300, 5, groups=groups, times=times)
    assert len(folds) == 5
    for train, test in folds:
        assert not set(groups[train]) & set(groups[test])


def test_forward_folds_test_only_later_rows_and_keep_ties_together(rng):
    times = rng.integers(40, size=300)
    folds = make_folds(300, 5, times=times)
    assert all(times[train].max() < times[test].min() for train, test in folds)
    assert times[folds[-1].test].max() == times.max()


@pytest.mark.parametrize(
    ("options", "cause"), [({"groups": np.zeros(9)}, "only one group"), ({"times": np.zeros(9)}, "later")]
)
def test_rows_that_cannot_be_split_are_refused(options, cause):
    with pytest.raises(InputError, match=cause):
        make_folds(9, **options)


@pytest.mark.parametrize("n_columns", [1, 5])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_copies_share_a_label(rng, n_columns, form):
    X, y, source = rng.normal(size=(200, n_columns)), rng.integers(2, size=200), rng.permutation(1000) % 200
    labels = copy_groups(form(X[source]), y[source])
    assert len(set(labels)) == len(set(zip(labels, source, strict=True))) == 200
    assert copy_groups(form(X), y) is None


def test_gaps_and_signed_zeros_do_not_hide_a_copy(rng):
    X = np.vstack([rng.normal(size=(50, 3)), [[0.0, np.nan, 1.5], [-0.0, -np.nan, 1.5]]])
    labels = copy_groups(X)
    assert labels[-1] == labels[-2]


@pytest.mark.parametrize(("n_columns", "n_values"), [(1, 3), (2, 2), (3, 4), (1, 60)])
def test_inputs_with_few_values_are_expected_to_recur(rng, n_columns, n_values):
    X = rng.integers(n_values, size=(600, n_columns)).astype(float)
    assert copy_groups(X, X.sum(axis=1) % 2) is None


def test_groups_merge_through_shared_rows():
    labels = merge_groups(np.array([0, 0, 1, 2]), np.array([7, 8, 8, 9]))
    assert labels[0] == labels[1] == labels[2] != labels[3]


def test_probes_are_held_out_of_two_folds_with_their_whole_group(rng):
    groups = rng.integers(300, size=1000)
    folds, probes = with_probes(make_folds(1000, 5, groups=groups), groups, 0)
    assert 50 < sum(map(len, probes)) <= 100
    for k, rows in enumerate(probes):
        assert not set(groups[rows]) & set(groups[np.concatenate([folds[k].train, folds[k - 1].train])])


def test_the_averaging_factor_matches_a_simulated_average(rng):
    residuals = rng.normal(size=20_000) + 0.7 * rng.normal(size=(6, 20_000))
    expected = residuals.mean(axis=0).std() / residuals[0].std()
    assert averaging_factor(residuals[0] - residuals[1], residuals[0], 6) == pytest.approx(expected, abs=0.01)


def test_a_row_that_makes_up_much_of_the_table_is_a_common_case_not_a_copy(rng):
    assert copy_groups(np.vstack([rng.normal(size=(200, 3)), np.full((100, 3), -0.78)])) is None
