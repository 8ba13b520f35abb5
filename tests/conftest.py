import os
import signal
from pathlib import Path

import numpy as np
import pytest

import likely

# A shell starts background jobs with Ctrl-C ignored, and the tests of stopping need it.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def data_dir():
    """The folder of public data sets; tests that need it skip where it is absent."""
    folder = os.environ.get("LIKELY_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("LIKELY_DATA does not name the folder of public data sets")
    return Path(folder)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def reloaded(tmp_path):
    """Saves a model and loads it again."""

    def reload(model):
        likely.save(model, tmp_path / "model.likely")
        return likely.load(tmp_path / "model.likely")

    return reload
