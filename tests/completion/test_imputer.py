import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

from benchmarks.cases import imputer as benchmark
from benchmarks.data import table
from likely import Imputer, InputError
from likely.distributions import calibration_error, coverage


@parametrize_with_checks([Imputer(n_components=1)])
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


def hide(values, rng, share=0.2):
    return np.where(rng.random(values.shape) < share, np.nan, values)


def people(n, seed):
    rng = np.random.default_rng(seed)
    height, kind = rng.normal(170, 10, n), rng.choice(["a", "b", "c"], n, p=[0.5, 0.3, 0.2])
    return pd.DataFrame(
        {
            "height": height,
            "weight": height - 100 + np.where(kind == "a", 20, 0) + rng.normal(0, 3, n),
            "income": np.exp(height / 10 - 7 + rng.normal(0, 0.3, n)),
            "kind": kind,
            "children": rng.binomial(3, np.where(kind == "b", 0.7, 0.1)).astype(float),
        }
    )


@pytest.fixture(scope="module")
def gappy():
    truth = people(1200, 0)
    return truth.mask(np.random.default_rng(1).random(truth.shape) < 0.15)


@pytest.fixture(scope="module")
def model(gappy):
    return Imputer().fit(gappy)


def test_known_cells_and_the_input_are_untouched(model, gappy):
    before = gappy.copy()
    for filled in model.transform(gappy), *model.sample(gappy, 1):
        assert not filled.isna().any(axis=None)
        pd.testing.assert_frame_equal(filled.mask(gappy.isna()), before, check_exact=True)
    pd.testing.assert_frame_equal(gappy, before, check_exact=True)


def test_new_rows_are_calibrated(model):
    truth = people(4000, 2)
    cells = model.predict_cells(truth.mask(np.random.default_rng(3).random(truth.shape) < 0.15))
    for name in "height", "weight", "income":
        assert 0.86 < coverage(cells[name].dist, truth[name].to_numpy()[cells[name].rows]) < 0.94
    for name in "kind", "children":
        assert calibration_error(cells[name].dist, truth[name].to_numpy()[cells[name].rows]) < 0.06
    assert cells["income"].dist.quantile(1e-9).min() >= 0


def test_it_matches_the_gaussian_conditional(rng):
    cov = 0.8 + 0.2 * np.eye(3)
    model = Imputer().fit(hide(rng.multivariate_normal(np.zeros(3), cov, 5000), rng))
    dist = model.predict_cells([[np.nan, 1.0, 1.0], [np.nan, 1.0, np.nan], [np.nan] * 3])["x0"].dist
    np.testing.assert_allclose(dist.mean(), [1.6 / 1.8, 0.8, 0], atol=0.08)
    np.testing.assert_allclose(dist.std(), np.sqrt([1 - 1.28 / 1.8, 0.36, 1]), rtol=0.1)


def test_it_follows_a_curve(rng):
    x = rng.uniform(-2, 2, 800)
    model = Imputer().fit(np.column_stack([x, x**2 + rng.normal(0, 0.1, 800)]))
    np.testing.assert_allclose(model.transform([[-1.5, np.nan], [0, np.nan]])[:, 1], [2.25, 0], atol=0.15)


def test_noise_is_filled_with_its_mean_and_reported_so(rng):
    X = hide(rng.normal(size=(200, 4)), rng).repeat(4, axis=0)  # copies must not pass for skill
    model = Imputer().fit(X)
    assert max(skill.gain for skill in model.held_out_.values()) < 0.04
    assert model.transform(X)[np.isnan(X)].std() < 0.25


@pytest.mark.parametrize("n_rows", [1000, 6000])
def test_blanks_that_depend_on_another_column_leave_no_bias(rng, n_rows):
    x = rng.normal(size=n_rows)
    y = x + rng.normal(0, 0.5, n_rows)
    filled = Imputer().fit_transform(
        np.column_stack([x, np.where(x + rng.normal(0, 0.5, n_rows) > 0, np.nan, y)])
    )
    assert abs(filled[:, 1].mean() - y.mean()) < 0.06  # the known cells alone are off by 0.7


def test_a_column_that_is_nearly_all_blank(rng):
    x = rng.normal(size=6000)
    y = 3 * x + rng.normal(size=6000)
    filled = Imputer().fit_transform(np.column_stack([x, hide(y, rng, 0.97)]))
    assert np.std(filled[:, 1] - y) < 1.15


def test_draws_keep_the_spread_and_the_dependence(model):
    truth = people(1500, 4)
    first, second = model.sample(
        truth.assign(height=np.nan, weight=np.nan, income=np.nan, children=np.nan), 2
    )
    assert first["height"].std() == pytest.approx(10, rel=0.1)
    assert first["height"].corr(first["weight"]) == pytest.approx(
        truth["height"].corr(truth["weight"]), abs=0.07
    )
    assert abs(first["height"].corr(second["height"])) < 0.1
    assert set(first["children"]) == {0, 1, 2, 3}


def test_draws_follow_the_seed(model, gappy):
    first, again, other = (model.sample(gappy[:30], 1, seed)[0] for seed in (1, 1, 2))
    assert first.equals(again) and not first.equals(other)


def test_units_origin_and_threads_change_nothing(rng):
    X = hide(rng.normal(size=(120, 3)).cumsum(axis=1), rng)
    plain = Imputer(n_jobs=1).fit_transform(X)
    np.testing.assert_array_equal(Imputer(n_jobs=2).fit_transform(X), plain)
    for unit, origin in (1e4, -1e9), (1e-20, 0), (1e150, 0):
        np.testing.assert_allclose(
            (Imputer().fit_transform(X * unit + origin) - origin) / unit, plain, atol=1e-3
        )


def test_saving_changes_nothing(model, gappy, reloaded):
    again = reloaded(model)
    pd.testing.assert_frame_equal(again.transform(gappy), model.transform(gappy), check_exact=True)
    assert again.sample(gappy[:20], 1)[0].equals(model.sample(gappy[:20], 1)[0])


def test_a_wholly_blank_column_is_kept_and_reported():
    X = np.array(
        [
            [1, np.nan, 2],
            [2, np.nan, 4],
            [3, np.nan, np.nan],
            [4, np.nan, 8],
            [np.nan, np.nan, 10],
            [6, np.nan, 12],
        ]
    )
    model = Imputer()
    with pytest.warns(UserWarning, match="'x1' stay blank, because it is blank in every row"):
        filled = model.fit_transform(X)
    assert filled.shape == (6, 3) and list(model.unfilled_) == ["x1"]
    np.testing.assert_array_equal(filled[~np.isnan(X)], X[~np.isnan(X)])
    assert np.isnan(filled[:, 1]).all() and np.isfinite(filled[:, [0, 2]]).all()


def test_columns_are_matched_by_name(model, gappy):
    rows = gappy[:40]
    assert model.transform(rows[rows.columns[::-1]].assign(extra=1)).equals(model.transform(rows))
    with pytest.raises(InputError, match="no column 'income'"):
        model.transform(rows.drop(columns="income"))


def test_a_row_gets_the_same_answer_alone(model, gappy):
    row = gappy[gappy["kind"].isna()][:1]
    pd.testing.assert_frame_equal(
        model.transform(row), model.transform(gappy).loc[row.index], check_dtype=False
    )


def test_a_typing_error_does_not_move_the_other_cells(rng):
    x = rng.normal(50, 10, 300)
    X = np.column_stack([x, x + rng.normal(size=300)])
    X[0, 1], X[250:, 1] = 1e7, np.nan
    assert np.abs(Imputer().fit_transform(X)[250:, 1] - x[250:]).mean() < 2.5


def test_a_lone_none_becomes_a_number(model):
    row = {"height": [None], "weight": [70.0], "income": [22000.0], "kind": ["b"], "children": [2]}
    assert model.transform(pd.DataFrame(row))["height"][0] == pytest.approx(170, abs=3)


def test_no_rows_give_no_rows(model, gappy):
    assert model.transform(gappy[:0]).shape == model.sample(gappy[:0], 1)[0].shape == (0, 5)


def test_an_array_of_objects():
    filled = Imputer().fit_transform(np.array([[1.0, "a"], [np.nan, "b"], [3.0, None], [2.0, "a"]], object))
    assert filled[:, 1].tolist() == ["a", "b", "a", "a"] and 1 <= filled[1, 0] <= 3


def test_a_new_category_is_kept_and_not_taken_for_a_known_one(model):
    rows = people(2, 5).assign(height=170.0, weight=np.nan, income=22000.0, kind=["teal", None], children=0.0)
    filled = model.transform(rows)
    assert filled["kind"][0] == "teal" and filled["weight"][0] == pytest.approx(filled["weight"][1])
    assert "new category 'teal'" in " ".join(model.prediction_columns(rows).notices)


def test_pandas_types_and_index_survive(rng):
    x = rng.normal(size=60)
    frame = pd.DataFrame(
        {
            "x": x.astype(np.float32),
            "count": pd.array(np.round(20 + 9 * x), "Int64"),
            "flag": pd.array(x > 0, "boolean"),
            "size": pd.Categorical(np.where(x > 0, 42, 7)),
            "word": pd.array(np.where(x > 0, "up", "down"), "string"),
            "money": [f"${value:,.2f}" for value in 2000 + 100 * x],
        },
        index=np.arange(60) // 2,
    )
    gappy = frame.mask(np.eye(60, 6, dtype=bool))
    filled = Imputer().fit_transform(gappy)
    pd.testing.assert_frame_equal(filled.mask(gappy.isna()), gappy, check_exact=True)
    assert filled.notna().all(axis=None) and filled["money"].iloc[5].startswith("$")


@pytest.mark.parametrize("kind", [pl.DataFrame, pa.table])
def test_other_frames_come_back_as_they_came(kind):
    frame = kind({"n": [1, 2, None, 4] * 5, "x": [1.0, None, 3.0, 4.0] * 5, "c": ["a", "a", "b", None] * 5})
    filled = Imputer().fit_transform(frame)
    assert type(filled) is type(frame) and filled.schema == frame.schema
    assert pl.DataFrame(filled).null_count().row(0) == (0, 0, 0)


def test_codes_and_dropped_columns(rng):
    code = rng.choice([10.0, 20.0, 70.0], 90)
    X = np.column_stack([code, (code == 20) + rng.normal(0, 0.05, 90), code])
    X[:9, [0, 2]] = np.nan
    filled = Imputer(categorical=[0], drop=[2]).fit_transform(X)
    assert set(filled[:, 0]) == {10, 20, 70} and np.isnan(filled[:9, 2]).all()
    np.testing.assert_array_equal(filled[:9, 0] == 20, code[:9] == 20)


def test_columns_that_cannot_be_filled_are_named():
    frame = pd.DataFrame(
        {
            "x": np.sin(np.arange(30)),
            "day": pd.date_range("2024-01-01", periods=30),
            "ticked": ["x", None, None] * 10,
            "same": 5.0,
        }
    ).mask(np.eye(30, 4, dtype=bool))
    with pytest.warns(UserWarning, match="'day' stay blank"), pytest.warns(UserWarning, match="'ticked'"):
        filled = Imputer().fit_transform(frame)
    assert filled.isna().sum().tolist() == [0, 1, 20, 0] and (filled["same"] == 5).all()


@pytest.mark.parametrize(
    "X",
    [
        [[1.0, 2.0]],
        [[1.0], [np.nan], [3.0]],
        [[1.0, 1.0], [1.0, np.nan]],
        [[1.0, np.nan], [np.nan, 2.0]] * 10,
        [[x, x, np.nan if x == 5 else 1e300 if x == 6 else x] for x in range(40)],
    ],
)
def test_degenerate_tables(X):
    model = Imputer().fit(X)
    query = np.vstack([X, np.full(len(X[0]), np.nan), np.r_[np.full(len(X[0]) - 1, -1e30), np.nan]])
    assert np.isfinite(model.transform(query)).all() and np.isfinite(model.sample(query, 1)).all()


def test_a_wide_table_is_split_into_related_columns(rng, monkeypatch):
    monkeypatch.setattr("likely.completion.imputer._group._MOST_VARIABLES", 6)
    truth = np.tile(rng.normal(size=(40, 2)), 6) + rng.normal(0, 0.1, (40, 12))
    X = hide(truth, rng, 0.1)
    model = Imputer().fit(X)
    assert sorted(group.columns for group in model.groups_) == [[0, 2, 4, 6, 8, 10], [1, 3, 5, 7, 9, 11]]
    assert np.std((model.transform(X) - truth)[np.isnan(X)]) < 0.2


def test_in_a_pipeline(gappy):
    X = gappy[["height", "weight"]][:100]
    pipeline = make_pipeline(Imputer(), LinearRegression()).fit(X, people(1200, 0)["height"][:100])
    assert pipeline.score(X, people(1200, 0)["height"][:100]) > 0.8
    assert pipeline[0].get_feature_names_out().tolist() == ["height", "weight"]


def test_refusals(model, gappy):
    with pytest.raises(InputError, match="n_components"):
        Imputer(n_components=0).fit(gappy)
    with pytest.raises(InputError, match="No column can be filled"):
        Imputer().fit([[np.nan], [np.nan]])
    with pytest.raises(InputError, match="no column 'age'"):
        Imputer(categorical=["age"]).fit(gappy)
    with pytest.raises(InputError, match="limit is 10,000"):
        Imputer().fit(np.ones((2, 10_001)))
    with pytest.raises(InputError, match="fewer draws"):
        model.sample(gappy, 10**12)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("name", ["penguins", "abalone"])
def test_less_error_than_scikit_learn(data_dir, name):
    holes = benchmark.with_holes(table(name)[0], seed=1)
    ours, *peers = (
        benchmark.quality(holes, run(holes)) for run in (benchmark.ours, benchmark.iterative, benchmark.knn)
    )
    assert ours["error"] < min(peer["error"] for peer in peers)
    assert abs(ours["coverage_shared"] - 0.9) < (0.03 if name == "abalone" else 0.05)  # of 250 numbers
