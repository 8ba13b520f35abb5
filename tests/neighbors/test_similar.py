import numpy as np
import pandas as pd
import polars as pl
from scipy.spatial.distance import cdist

from likely.neighbors import match_rows, similar_rows


def test_distances_follow_the_documented_scale(rng):
    numbers, colours = rng.normal(size=(101, 2)) * [1, 1e6], rng.choice(["red", "green", "blue"], 101)
    low, median, high = np.quantile(numbers, [0.25, 0.5, 0.75], axis=0)
    z = (numbers - median) / (high - low)
    z /= np.sqrt(1 + (z / 3) ** 2)
    truth = np.sqrt(cdist(z, z) ** 2 + 2 * (colours[:, None] != colours))
    found = match_rows({"small": numbers[:, 0], "large": numbers[:, 1], "colour": colours}, k=100)
    np.testing.assert_allclose(found.distances, np.sort(truth, axis=1)[:, 1:], atol=1e-5)


def test_texts_match_by_their_words_and_a_blank_attracts_nothing():
    texts = [
        "the engine will not start on cold mornings",
        "please send a copy of my latest invoice",
        "",
        "my parcel arrived late and was badly damaged",
        "invoice total looks wrong to our accountant",
        "damaged parcel left outside in heavy rain",
        "strange noise from engine when driving uphill",
    ]
    nearest = match_rows({"message": texts}, k=1).rows[:, 0]
    assert np.delete(nearest, 2).tolist() == [6, 4, 5, 1, 3, 0]


def test_the_result_is_the_callers_kind_of_frame():
    table = {"weight": [3.1, 3.2, 9.5], "kind": ["cat", "cat", "dog"]}
    assert isinstance(similar_rows(pl.DataFrame(table)), pl.DataFrame)
    found = similar_rows(pd.DataFrame(table, index=[7, 8, 9]), k=1, keep="kind")
    assert found.index.tolist() == [0, 1, 2]
    assert found["neighbor_kind"].tolist() == ["cat"] * 3
