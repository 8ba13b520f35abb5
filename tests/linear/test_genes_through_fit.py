"""The main job on far more columns than rows."""

import likely
from benchmarks import data


def test_khan_tumours_through_the_linear_family(data_dir):
    (train, target), (test, _) = data.table("khan"), data.table("khan", "test_file")
    model = likely.fit(train, target, task="class", families=["linear"])
    assert (model.predict(test) == test[target]).sum() >= 18
