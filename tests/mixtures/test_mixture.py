import numpy as np
import pandas as pd
import pytest
from scipy import special, stats
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score
from sklearn.mixture import GaussianMixture
from sklearn.preprocessing import scale

from likely import InputError, Mixture
from likely.mixtures._search import count_proba


def blobs(rng, n_rows, n_columns, n_clusters, separation=8.0):
    labels = np.arange(n_rows) % n_clusters
    return rng.normal(0, separation, (n_clusters, n_columns))[labels] + rng.normal(
        size=(n_rows, n_columns)
    ), labels


@pytest.fixture
def pets(rng):
    is_dog = np.arange(300) < 200
    frame = pd.DataFrame(
        {
            "weight": np.where(is_dog, 25, 4) * rng.normal(1, 0.1, 300),
            "food": np.where(is_dog ^ (rng.random(300) < 0.1), "meat", "fish"),
            "barks": is_dog * 1.0,
        }
    )
    return frame.mask(rng.random(frame.shape) < 0.1), is_dog


@pytest.mark.parametrize(("n_rows", "n_columns"), [(200, 1), (40, 2), (500, 6), (30, 300)])
def test_one_gaussian_is_one_cluster(rng, n_rows, n_columns):
    chances = Mixture(max_components=6).fit(rng.normal(size=(n_rows, n_columns))).n_components_proba_
    assert chances[1] > 0.8
    assert sum(chances.values()) == pytest.approx(1)


@pytest.mark.parametrize(("n_columns", "n_clusters"), [(3, 3), (6, 7)])
def test_the_true_k_with_a_fifth_of_the_cells_blank(rng, n_columns, n_clusters):
    X, labels = blobs(rng, 700, n_columns, n_clusters)
    X[rng.random(X.shape) < 0.2] = np.nan
    model = Mixture(max_components=10).fit(X)
    assert model.n_components_proba_[n_clusters] > 0.9
    assert adjusted_rand_score(labels, model.predict(X)) > 0.9


def test_thin_clusters_far_apart_with_blanks_have_the_density_of_near_ones(rng):
    X = rng.normal(size=(200, 2)) @ rng.normal(size=(2, 12))
    X[rng.random(X.shape) < 0.2] = np.nan
    near, far = (X + gap * (np.arange(200) % 2)[:, None] for gap in (100, 10_000))
    model = Mixture(2, covariance="full")
    assert model.fit(far).score(far) == pytest.approx(model.fit(near).score(near), abs=2)


def test_many_rows_show_a_cluster_that_a_few_thousand_do_not(rng):
    X = rng.normal(size=(100_000, 1)) + 1.5 * (np.arange(100_000) % 2)[:, None]
    assert Mixture(max_components=5).fit(X[:3000]).n_components_ == 1
    model = Mixture(max_components=5).fit(X)
    assert model.n_components_ == 2
    assert model.selection_.values.tolist() == [1, 2, 3, 4, 5]
    np.testing.assert_allclose(np.sort(model.means_.ravel()), [0, 1.5], atol=0.1)


def test_height_and_weight_are_two_groups(data_dir):
    frame = pd.read_csv(data_dir / "textbook/height_weight.csv").drop(columns="sex")
    assert Mixture().fit(frame).n_components_ == 2


@pytest.mark.parametrize(
    "tables",
    [
        {"genes/nci60.csv.gz": "label"},
        {
            "tables/penguins.csv": "species",
            "textbook/iris.csv": "species",
            "tables/wheat_seeds.csv": "variety",
        },
    ],
)
def test_clusters_match_hidden_labels_as_well_as_k_means(data_dir, tables):
    lead = 0
    for name, target in tables.items():
        frame = pd.read_csv(data_dir / name).drop(columns="year", errors="ignore").dropna()
        labels, X = frame.pop(target), frame.select_dtypes("number").to_numpy()
        model = Mixture(labels.nunique()).fit(X)
        k_means = KMeans(labels.nunique(), n_init=10, random_state=0).fit_predict(scale(X))
        lead += adjusted_rand_score(labels, model.predict(X)) - adjusted_rand_score(labels, k_means)
    assert lead >= 0


@pytest.mark.parametrize("form", ["full", "tied", "diagonal"])
def test_it_finds_the_form_and_agrees_with_scikit_learn(rng, form):
    roots = {
        "full": rng.normal(size=(2, 3, 3)),
        "tied": [rng.normal(size=(3, 3))] * 2,
        "diagonal": [np.diag([1, 3, 0.2]), np.diag([2, 0.3, 1])],
    }[form]
    X = np.vstack(
        [
            rng.normal(size=(n, 3)) @ root + at
            for n, root, at in zip((2500, 1500), roots, (0, 12), strict=True)
        ]
    )
    model = Mixture(max_components=4).fit(X)
    peer = GaussianMixture(2, covariance_type=form.removesuffix("onal"), random_state=0).fit(X)
    assert (model.n_components_, model.covariance_) == (2, form)
    np.testing.assert_allclose(model.means_, peer.means_[np.argsort(-peer.weights_)], atol=0.01)
    assert model.score(X) == pytest.approx(peer.score(X), abs=0.002)


def test_the_density_is_that_of_its_parameters(rng):
    X = blobs(rng, 200, 3, 2)[0] * [1, 1000, 0.01] + 5e4
    model = Mixture(2, covariance="full").fit(X)
    parts = zip(model.weights_, model.means_, model.covariances_, strict=True)
    terms = np.array(
        [np.log(w) + stats.multivariate_normal(m[::2], c[::2, ::2]).logpdf(X[:, ::2]) for w, m, c in parts]
    )
    X[:, 1] = np.nan
    np.testing.assert_allclose(model.score_samples(X), special.logsumexp(terms, axis=0), rtol=1e-6)
    np.testing.assert_allclose(model.predict_proba(X), special.softmax(terms, axis=0).T, atol=1e-8)


def test_a_mixed_table(pets, reloaded):
    frame, is_dog = pets
    model = Mixture(max_components=4).fit(frame)
    assert model.n_components_ == 2
    assert np.mean(model.predict(frame) == ~is_dog) > 0.98
    levels, proba = model.level_proba_["food"]
    assert levels.tolist() == ["fish", "meat"]
    np.testing.assert_allclose(proba, [[0.1, 0.9], [0.9, 0.1]], atol=0.08)
    np.testing.assert_array_equal(
        reloaded(model).score_samples(frame.iloc[:, ::-1]), model.score_samples(frame)
    )
    drawn = model.sample(3000, random_state=0)
    assert drawn.groupby("barks")["weight"].mean().tolist() == pytest.approx([4, 25], abs=0.6)
    assert (drawn["food"] == "meat").mean() == pytest.approx(
        (frame["food"].dropna() == "meat").mean(), abs=0.04
    )
    with pytest.warns(UserWarning, match="new category"):
        new = model.predict_proba(frame.assign(food="seed"))
    np.testing.assert_array_equal(new, model.predict_proba(frame.assign(food=None)))
    with pytest.raises(InputError, match="weight"):
        model.predict(frame.drop(columns="weight"))


def test_categories_alone(rng):
    labels = np.arange(450) % 3
    X = np.where(rng.random((450, 8)) < 0.75, labels[:, None], rng.integers(3, size=(450, 8)))
    model = Mixture(max_components=6, categorical=range(8)).fit(X)
    assert model.n_components_ == 3
    assert adjusted_rand_score(labels, model.predict(X)) > 0.9


def test_more_columns_than_rows(rng):
    X, labels = rng.normal(size=(60, 500)), np.arange(60) % 2
    X[:, :50] += labels[:, None]
    assert adjusted_rand_score(labels, Mixture(max_components=5).fit_predict(X)) > 0.9


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("form", ["auto", "full"])
def test_copies_of_one_point_do_not_collapse_it(rng, dtype, form):
    X = np.vstack([np.ones((50, 2)), rng.normal(size=(50, 2))]).astype(dtype)
    model = Mixture(3, covariance=form).fit(X)
    covariances = model.covariances_
    assert (np.linalg.eigvalsh(covariances) if covariances.ndim == 3 else covariances).min() > 1e-5
    assert np.isfinite(model.score_samples(X)).all()


@pytest.mark.parametrize(
    "spoil",
    [
        lambda X: np.column_stack([X, X[:, 0], X.sum(axis=1), np.ones(len(X)), np.full(len(X), np.nan)]),
        lambda X: np.vstack([X, [1e12, -1e12, 0]]),
        lambda X: X * 1e200,
        lambda X: X[:2],
        lambda X: np.ones_like(X),
        lambda X: X[:3].repeat(30, axis=0),
    ],
    ids=["copied, constant and blank columns", "wild row", "huge", "two rows", "one point", "three points"],
)
@pytest.mark.parametrize("k", ["auto", 2])
def test_degenerate_input_gives_finite_answers(rng, spoil, k):
    X = spoil(blobs(rng, 80, 3, 2)[0])
    model = Mixture(k, max_components=4).fit(X)
    assert np.isfinite(model.score_samples(X)).all()
    np.testing.assert_allclose(model.predict_proba(X).sum(axis=1), 1)


def test_far_queries_get_probabilities(rng):
    model = Mixture(2).fit(blobs(rng, 80, 2, 2)[0])
    np.testing.assert_allclose(model.predict_proba([[1e300, -1e300], [np.nan, 1e30]]).sum(axis=1), 1)
    np.testing.assert_allclose(model.predict_proba([[np.nan, np.nan]])[0], model.weights_)


def test_units_order_weights_and_threads_change_nothing(rng):
    X = blobs(rng, 5000, 2, 3, separation=3)[0]
    X.setflags(write=False)
    scores = Mixture(max_components=4, n_jobs=1).fit(X).score_samples(X)
    np.testing.assert_array_equal(Mixture(max_components=4, n_jobs=2).fit(X).score_samples(X), scores)
    moved = X * [1e4, 1e-4] + [1e9, 0]
    np.testing.assert_allclose(
        Mixture(max_components=4).fit(moved[::-1]).score_samples(moved), scores, atol=1e-4
    )
    weighted = Mixture(2).fit(np.vstack([X[:90], [1e6, 0]]), sample_weight=[3] + [1] * 89 + [0])
    np.testing.assert_allclose(weighted.means_, Mixture(2).fit(X[[0, 0, *range(90)]]).means_, atol=1e-6)


@pytest.mark.parametrize(
    ("settings", "X", "message"),
    [
        ({}, [[1.0, 2.0]], "at least two rows"),
        ({}, [[np.inf], [1.0]], "infinity"),
        ({}, [[np.nan], [np.nan]], "Every cell is blank"),
        ({"n_components": 5}, [[1.0], [2.0]], "2 rows cannot form 5"),
        ({"n_components": 0}, [[1.0], [2.0]], "n_components must be"),
        ({"covariance": "round"}, [[1.0], [2.0]], "covariance must be one of"),
        ({"categorical": [3]}, [[1.0], [2.0]], "positions from 0 to 0"),
    ],
)
def test_refusals(settings, X, message):
    with pytest.raises(InputError, match=message):
        Mixture(**settings).fit(X)


def test_a_jagged_evidence_gives_no_certain_number_of_clusters():
    smooth, jagged = np.array([[-300.0, -30, -10, 0, -12], [-300, -10, -60, 0, -12]])
    np.testing.assert_allclose(count_proba(smooth), special.softmax(smooth))
    assert count_proba(jagged).argmax() == 3
    assert count_proba(jagged).max() < 0.5
