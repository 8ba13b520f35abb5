from collections import Counter

import numpy as np
import pytest
from scipy import sparse, stats
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.preprocessing import RobustScaler, StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from benchmarks.data import split_rows
from likely.linear import LogisticClassifier
from likely.tables import (
    DenseEncoder,
    TableModel,
    TextEncoder,
    TreeEncoder,
    infer_schema,
    read_labels,
    read_table,
)
from likely.tables._terms import count_grams

ENCODERS = {
    "tree": TreeEncoder,
    "dense": DenseEncoder,
    "squashed": lambda: DenseEncoder(squash=True, normalise_skew=True, max_levels=3),
    "text": TextEncoder,
}
WORDS = ["late", "parcel", "kind", "driver", "broken", "box", "quick", "refund", "thanks"]
every_encoder = pytest.mark.parametrize("make", ENCODERS.values(), ids=ENCODERS)


def dense(X):
    return X.toarray() if sparse.issparse(X) else X


@pytest.fixture
def table(rng):
    n = 120
    return {
        "size": np.where(rng.random(n) < 0.1, np.nan, rng.lognormal(0, 2, n)),
        "far": 1e9 + rng.random(n),
        "colour": rng.choice(["red", "green", "blue", "teal", "pink", ""], n),
        "paid": rng.choice(["yes", "no"], n),
        "when": np.datetime64("2020-01-01") + rng.integers(0, 900, n),
        "remark": np.array([" ".join(rng.choice(WORDS, rng.integers(3, 9))) for _ in range(n)], object),
    }


@every_encoder
def test_outputs_are_named_and_survive_saving(make, table, reloaded):
    schema = infer_schema(table)
    features = schema.read(table)
    before = features.values.copy()
    encoder = make().fit(features, table["paid"])
    X = encoder.transform(features)
    assert X.dtype == np.float32
    assert X.shape == (120, len(encoder.sources_)) == (120, len(encoder.names_))
    assert set(encoder.sources_) == set(table)
    schema, encoder = reloaded([schema, encoder])
    one_row = schema.read({name: values[5:6] for name, values in table.items()})
    np.testing.assert_allclose(dense(encoder.transform(one_row)), dense(X)[5:6], rtol=1e-6)
    assert encoder.transform(features.take([])).shape == (0, X.shape[1])
    np.testing.assert_array_equal(features.values, before)


@every_encoder
def test_weights_are_copies(make, table, features_of, rng):
    features, weight = features_of(table), rng.integers(0, 4, 120)
    y, copies = np.array(["box" in remark for remark in table["remark"]]), np.repeat(np.arange(120), weight)
    weighted, copied = make().fit(features, y, weight), make().fit(features.take(copies), y[copies])
    np.testing.assert_allclose(
        dense(weighted.transform(features)), dense(copied.transform(features)), atol=1e-5
    )


@every_encoder
def test_nothing_is_learned_from_held_out_rows(make, table, features_of):
    changed = {name: values.copy() for name, values in table.items()}
    changed["size"][100:], changed["colour"][100:], changed["remark"][100:] = 1e6, "amber", "wholly new words"
    parts = [features_of(source).take(slice(100)) for source in (table, changed)]
    np.testing.assert_array_equal(*(dense(make().fit(part).transform(part)) for part in parts))


@every_encoder
@pytest.mark.parametrize("scale", [1e-200, 1.0, 1e200])
def test_extreme_numbers_stay_finite_and_distinct(make, scale):
    schema = infer_schema({"a": scale * (1e9 + np.arange(50) / 8)})
    features = schema.read({"a": scale * (1e9 + np.arange(50) / 8)})
    encoder = make().fit(features)
    assert (np.diff(dense(encoder.transform(features))[:, 0]) > 0).all()
    assert np.isfinite(dense(encoder.transform(schema.read({"a": [1e308, -1e308]})))).all()


def test_scaling_agrees_with_scikit_learn(rng, features_of):
    X = rng.normal(5, 3, (101, 3))
    features = features_of(X)
    np.testing.assert_allclose(
        DenseEncoder().fit(features).transform(features), StandardScaler().fit_transform(X), atol=1e-6
    )
    z = RobustScaler().fit_transform(X)
    squashed = DenseEncoder(squash=True).fit(features).transform(features)
    np.testing.assert_allclose(squashed, z / np.sqrt(1 + (z / 3) ** 2), atol=1e-6)


def test_skew_is_removed_in_order(rng, features_of):
    x = np.sort(rng.lognormal(0, 2, 2000))
    features = features_of({"right": x, "left": -x[::-1], "even": np.sort(rng.normal(size=2000))})
    X = DenseEncoder(normalise_skew=True).fit(features).transform(features)
    assert (np.diff(X, axis=0) >= 0).all()
    assert np.abs(stats.skew(X)).max() < 1.5 < stats.skew(x)
    np.testing.assert_allclose(X[:, 2], stats.zscore(features.values[:, 2]), atol=1e-5)


def test_blanks_and_new_levels_are_no_known_value():
    table = {
        "n": [90, 110, None, 100],
        "colour": ["red", "green", "blue", "red"],
        "paid": ["y", "n", "n", "n"],
    }
    schema = infer_schema(table)
    encoder = DenseEncoder().fit(schema.read(table))
    assert encoder.names_ == [
        "n",
        "n is blank",
        "colour = blue",
        "colour = green",
        "colour = red",
        "paid = y",
    ]
    later = schema.read({"n": [None], "colour": ["teal"], "paid": ["partly"]})
    assert encoder.transform(later).tolist() == [[0, 1, 0, 0, 0, 0.25]]
    assert np.isnan(TreeEncoder().fit(schema.read(table)).transform(later)).all()


def test_width_is_bounded_and_rare_levels_are_missing_for_trees(rng, features_of):
    features = features_of({"a": [f"v{i}" for i in rng.zipf(1.3, 5000) % 2000]})
    X = DenseEncoder(max_levels=20).fit(features).transform(features)
    assert X.shape[1] < 25
    assert (X.sum(axis=1) == 1).all()
    codes = features.values[:, 0].astype(int)
    for_trees = TreeEncoder().fit(features).transform(features)[:, 0]
    assert np.isnan(for_trees[np.bincount(codes)[codes] == 1]).all()
    assert not np.isnan(for_trees[np.bincount(codes)[codes] > 5]).any()


def test_word_weights_agree_with_scikit_learn(table, features_of):
    features = features_of({"remark": table["remark"]})
    encoder = TextEncoder().fit(features)
    peer = TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True, min_df=2).fit(table["remark"])
    assert {word for word in encoder.words_ if word} == set(peer.vocabulary_)
    columns = [encoder.words_.index(word) for word in peer.get_feature_names_out()]
    np.testing.assert_allclose(
        dense(encoder.transform(features))[:, columns], dense(peer.transform(table["remark"])), atol=1e-6
    )


def test_character_grams_agree_with_plain_counting():
    texts = ["banana band", "", "añ😀ana"]
    counts = count_grams(np.array(texts, object)).counts
    for row, text in zip(counts.toarray(), texts, strict=True):
        padded = f" {text} " if text else " "
        plain = Counter(padded[i : i + n] for n in range(2, 6) for i in range(len(padded) - n + 1))
        np.testing.assert_allclose(
            np.sort(row[row > 0]), np.sort(1 + np.log(list(plain.values()))), rtol=1e-6
        )


def test_long_tables_are_encoded_in_blocks_alike(table, features_of, monkeypatch):
    features = features_of(table)
    encoder = TextEncoder().fit(features)
    whole = dense(encoder.transform(features))
    monkeypatch.setattr("likely.tables._text._BLOCK_ROWS", 100)
    np.testing.assert_allclose(dense(encoder.transform(features)), whole, rtol=1e-6)


def test_terms_are_emphasised_only_by_a_target_that_they_predict(rng, features_of):
    texts = [
        " ".join(f"w{chr(97 + i % 26)}{chr(97 + i // 26)}" for i in rng.zipf(1.2, 12) % 600)
        for _ in range(800)
    ]
    features = features_of({"remark": texts})

    def gain(y):
        sizes = [
            abs(TextEncoder().fit(features, target).transform(features)).sum(axis=0) for target in (y, None)
        ]
        return (sizes[0] + 1e-9) / (sizes[1] + 1e-9)

    assert np.allclose(gain(rng.random(800) < 0.5), 1, atol=0.05)
    word = TextEncoder().fit(features).words_.index("wca")
    assert gain(np.array(["wca" in text for text in texts]))[word] > 2


def test_spam_is_found(data_dir):
    table = read_table(data_dir / "text/sms_spam.csv")
    y, features = read_labels(table, "label")[0], infer_schema(table, exclude=["label"]).read(table)
    train, test = split_rows(len(table))
    encoder = TextEncoder().fit(features.take(train), y[train])
    model = LogisticRegression(C=100).fit(encoder.transform(features.take(train)), y[train])
    assert model.score(encoder.transform(features.take(test)), y[test]) >= 0.986


def test_a_table_model_predicts_from_tables_and_is_saved(table, reloaded):
    y = np.where(table["colour"] == "red", "hot", "cold")
    model = TableModel(LogisticClassifier(), DenseEncoder(), drop=["remark"]).fit(table | {"y": y}, "y")
    shuffled = {name.upper(): table[name] for name in reversed(table) if name != "remark"}
    assert model.predict(shuffled).tolist() == y.tolist()
    np.testing.assert_array_equal(reloaded(model).predict_dist(shuffled).proba, model.predict_proba(table))


@parametrize_with_checks([TableModel(Ridge()), TableModel(LogisticRegression())])
def test_scikit_learn_conventions(estimator, check):
    check(estimator)
