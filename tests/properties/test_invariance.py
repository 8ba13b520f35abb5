"""What must not change an estimator's answers."""

import numpy as np
import pandas as pd
import pytest
from sklearn.utils.validation import has_fit_parameter

from tests.properties.registry import BY_DISTANCE, MEASURED, TABULAR, classes, each, reals

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def named(X):
    return pd.DataFrame(X, columns=["age", "income", *"uvwxyz"][: X.shape[1]])


@each()
def test_row_order(case, rng):
    X, y, Q = case.data
    rows = rng.permutation(len(X))
    case.check("rows", case.refit(X[rows], None if y is None else y[rows], Q))


@each(*TABULAR)
def test_column_order_and_columns_are_matched_by_name(case):
    X, y, Q = case.data
    model = case.fit(named(X).iloc[:, ::-1], y)
    answers = case.answer(model, named(Q).iloc[:, ::-1])
    case.check("columns", answers)
    case.check("by name", case.answer(model, named(Q)), answers)
    if case.name != "BasketModel":  # to which an absent column is an item that nobody has
        with pytest.raises(ValueError, match="income"):
            case.answer(model, named(Q).drop(columns="income"))


@each(*MEASURED, holds="units")
def test_each_columns_unit(case):
    X, y, Q = case.data
    units = [1e6, 1e-6, 3]
    case.check("units", case.refit(X * units, y, Q * units))


@each(*MEASURED, where=lambda case: case.allowed == BY_DISTANCE)
@pytest.mark.parametrize("unit", [1e-6, 1e6])
def test_one_unit_for_all_columns(case, unit):
    X, y, Q = case.data
    case.check("one unit", case.refit(X * unit, y, Q * unit))


@each(*MEASURED)
def test_an_origin_far_away(case):
    X, y, Q = case.data
    origin = [1e9, -1e9, 5e4]
    case.check("origin", case.refit(X + origin, y, Q + origin))


@each(*TABULAR)
def test_float32_in_column_major_order(case):
    X, y, Q = case.data
    case.check("dtype", case.refit(np.asfortranarray(X, np.float32), y, np.asfortranarray(Q, np.float32)))


@each(*MEASURED)
def test_small_integers_whose_squares_overflow(case):
    X, y, Q = case.data
    case.check("one unit", case.refit((256 * X).astype(np.int16), y, (256 * Q).astype(np.int16)))


@each(classes, holds="names")
@pytest.mark.parametrize("names", [[42, -1, 7], ["yes", "no", "maybe"]], ids=["numbers", "text"])
def test_class_names_which_come_back_as_they_were(case, names, reloaded):
    (X, y, Q), names = case.data, np.array(names)
    model = reloaded(case.fit(X, names[y]))
    case.check("names", model.predict_proba(Q)[:, np.argsort(np.argsort(names))])
    assert model.classes_.tolist() == sorted(names)
    assert {type(label) for label in model.predict(Q).tolist()} == {type(names.tolist()[0])}


@each(classes)
def test_booleans_come_back_as_booleans(case, reloaded):
    X, y, Q = case.data
    predicted = reloaded(case.fit(X, y > 0)).predict(Q)
    assert predicted.dtype == bool
    assert np.mean(predicted == (case.model.predict(Q) > 0)) > 0.7


@each(reals)
def test_the_targets_unit_and_origin(case):
    X, y, Q = case.data
    origins = [1e5, 0, 1e5, 1e5, 1e5]  # of the mean, the standard deviation and three quantiles
    case.check("target", (case.refit(X, 1e4 * y + 1e5, Q) - origins) / 1e4)


@each(*MEASURED, where=lambda case: has_fit_parameter(case.estimator, "sample_weight"))
def test_a_weight_counts_copies_and_zero_leaves_a_wild_row_out(case):
    X, y, Q = case.data
    weight = np.r_[0, 3, np.ones(len(X) - 2, int)]
    rows = np.repeat(np.arange(len(X)), weight)
    weighted = case.refit(np.vstack([[1e6] * 3, X[1:]]), y, Q, sample_weight=weight)
    case.check("weights", weighted, case.refit(X[rows], None if y is None else y[rows], Q))


@each()
def test_saving_and_loading(case, reloaded):
    np.testing.assert_array_equal(case.answer(reloaded(case.model), case.data[2]), case.expected)


@each()
def test_inputs_are_neither_changed_nor_kept(case):
    """The other tests pass read-only arrays, which a careful model would copy anyway."""
    X, y, Q = parts = [None if part is None else part.copy() for part in case.data]
    model = case.fit(X, y)
    case.answer(model, Q)
    for part, original in zip(parts, case.data, strict=True):
        np.testing.assert_array_equal(part, original)
        if part is not None:
            part[:] = 0
    np.testing.assert_array_equal(case.answer(model, case.data[2]), case.expected)
