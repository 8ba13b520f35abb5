import matplotlib.pyplot as plt
import pytest


@pytest.fixture(autouse=True)
def empty_folder_and_no_window(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(plt, "show", lambda: None)
    plt.switch_backend("agg")
    yield
    plt.close("all")
