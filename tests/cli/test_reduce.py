from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import ndimage
from sklearn.decomposition import PCA

from likely.factors import reduce_table


@pytest.fixture
def survey(rng, likely_command):
    mood, wealth = rng.uniform(-2, 2, (2, 200))
    columns = {f"mood_{j}": mood + rng.normal(0, 0.3, 200) for j in range(4)}
    columns |= {f"wealth_{j}": 1000 * (wealth + rng.normal(0, 0.3, 200)) for j in range(3)}
    table = pd.DataFrame({"person_id": [f"P{i}" for i in range(200)], **columns}).round(3)
    table["<b>$group$"] = np.where(mood > 0, "<script>", "_low")
    table.to_csv("survey.csv", index=False)
    return table


def test_scores_and_loadings_are_those_of_the_standardised_columns(likely_command, survey):
    result = likely_command("reduce survey.csv --color <b>$group$ --loadings loadings.csv --json").json()
    numbers = survey.iloc[:, 1:8]
    oracle = PCA(2)
    expected = oracle.fit_transform((numbers - numbers.mean()) / numbers.std(ddof=0))
    scores = pd.read_csv("survey-components.csv")
    assert list(scores) == ["person_id", "<b>$group$", "component_1", "component_2", "note"]
    np.testing.assert_allclose(scores.iloc[:, 2:4], expected, atol=1e-4)
    np.testing.assert_allclose(result["variance_explained"], oracle.explained_variance_ratio_, rtol=1e-5)
    loadings = pd.read_csv("loadings.csv", index_col="column")
    np.testing.assert_allclose(loadings["component_2"], numbers.corrwith(scores["component_2"]), atol=1e-4)
    page = Path("survey-components.html").read_text(encoding="utf-8")
    assert "<script>" not in page
    assert all(text in page for text in ["&lt;script&gt;", "_low", "&lt;b&gt;$group$", "wealth_2"])


@pytest.mark.parametrize("method", ["pca", "factors", "ica"])
def test_predict_gives_the_same_scores(likely_command, survey, method):
    survey.loc[::7, "mood_1"] = np.nan
    survey.to_csv("survey.csv", index=False)
    survey.iloc[:9, ::-1].to_csv("new.csv", index=False)
    fitted = likely_command(f"reduce survey.csv -k 2 --method {method} -o -")
    assert "29 numbers are missing" in fitted.err
    again = likely_command("predict survey-components.likely new.csv").rows()
    for row, expected in zip(again, fitted.rows()[:9], strict=True):
        assert row["person_id"] == expected["person_id"]
        assert float(row["component_2"]) == pytest.approx(float(expected["component_2"]), abs=1e-5)
    assert "no target" in likely_command("predict survey-components.likely new.csv --abstain 1").err


@pytest.mark.parametrize("label_place", [0, 100])
def test_pictures_are_found_beside_a_label(likely_command, rng, label_place):
    images = ndimage.gaussian_filter(rng.normal(size=(120, 10, 10)), (0, 1.2, 1.2)).round(3)
    images[:, 0, 0] = 0
    table = pd.DataFrame(images.reshape(120, 100)).add_prefix("pixel")
    table.insert(label_place, "digit", np.arange(120) % 3)
    found = reduce_table(table, n_components=3)
    assert found.color == "digit"
    np.testing.assert_allclose(found.pictures[0], images.mean(axis=0), atol=1e-9)
    first = PCA(1).fit(images.reshape(120, 100)).components_[0]
    assert np.corrcoef(found.pictures[1].ravel(), first)[0, 1] > 0.9999
    table.to_csv("images.csv", index=False)
    assert "5 x 20 pixels" in likely_command("reduce images.csv -k 3 --shape 5x20").err
    assert Path("images-components.html").read_text(encoding="utf-8").count("data:image/png") == 4


def test_a_time_series_is_no_picture(rng):
    assert reduce_table(rng.normal(size=(100, 64)).cumsum(axis=1), n_components=2).pictures is None


@pytest.mark.parametrize(
    ("text", "flags", "message"),
    [
        ("a,b\n1,2\n", "", "One row"),
        ("a,b\n1,2\n1,2\n", "", "No column is left"),
        ("a,b\n1,2\n3,5\n", "--shape 3x3", "9 pixels"),
        ("a,b\n1,2\n3,5\n", "--shape big", "height and width"),
        ("a,b\n1,2\n3,5\n", "--method umap", "pca, factors or ica"),
        ("a,b\n1,2\n3,5\n", "--loadings bad.csv", "overwrite"),
    ],
)
def test_bad_input_gets_one_line_and_leaves_no_file(refusal, text, flags, message):
    Path("bad.csv").write_text(text)
    assert message in refusal(f"reduce bad.csv {flags}")


def test_rare_values_and_the_commonest_claim_no_factor(rng):
    shop = rng.choice(["north", "south", "east"], 400, p=[0.6, 0.25, 0.15])
    shop[:2] = "web"
    table = {"shop": shop, "spend": rng.normal(size=400), "visits": rng.normal(size=400)}
    names = reduce_table(table, method="factors").reducer.names
    assert sorted(names) == ["shop = east", "shop = south", "spend", "visits"]
