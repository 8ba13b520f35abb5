import re
from concurrent.futures import ThreadPoolExecutor
from copy import deepcopy

import matplotlib
import pytest

import likely
from likely import reports
from likely.reports import wording


def test_pages_refer_to_nothing_outside_themselves_and_stay_small(pages):
    for name, page in pages.items():
        targets = re.findall(r'(?:href="|src="|url\()\s*(.{5})', page)
        assert targets and all(target.startswith(("#", "data:")) for target in targets), name
        assert len(page) < 300_000, name


def test_a_loaded_model_writes_the_same_page(models, pages, reloaded, tmp_path):
    for name in "real", "multilabel", "text":
        reloaded(models[name]).report(tmp_path / "page.html")
        assert (tmp_path / "page.html").read_text("utf-8") == pages[name]


def test_the_users_matplotlib_settings_neither_matter_nor_change(models, pages):
    with (
        matplotlib.rc_context({"text.usetex": True, "axes.facecolor": "black"}),
        ThreadPoolExecutor(2) as pool,
    ):
        assert set(pool.map(reports.render_report, [models["class"]] * 3)) == {pages["class"]}
        assert (matplotlib.rcParams["text.usetex"], matplotlib.rcParams["svg.fonttype"]) == (True, "path")


def test_the_score_of_a_dropped_family_is_marked_as_not_comparable(models, pages):
    model = deepcopy(models["class"])
    board = model.targets_[0].leaderboard
    board.append(board[0]._replace(family="gp", score=0.123, weight=0.0, folds=2))
    page = reports.render_report(model)
    assert "(0.123)" in page and "cannot be compared" in page and "cannot be compared" not in pages["class"]


def test_an_unwritable_page_is_refused(models, tmp_path):
    with pytest.raises(likely.InputError, match="Cannot write"):
        models["class"].report(tmp_path / "nowhere" / "page.html")


@pytest.mark.parametrize(
    ("value", "shown"),
    [
        (0, "0"),
        (0.41749, "0.417"),
        (-12.34, "-12.3"),
        (14203.7, "14,204"),
        (3.2e-9, "3.2e-09"),
        (1e400, "n/a"),
    ],
)
def test_numbers_are_short(value, shown):
    assert wording.number(value) == shown


@pytest.mark.parametrize(
    ("share", "shown"), [(0, "0%"), (1e-4, "<0.1%"), (0.8124, "81.2%"), (0.9999, ">99.9%"), (1, "100%")]
)
def test_rounding_never_claims_all_or_none(share, shown):
    assert wording.percent(share) == shown


def test_long_names_keep_what_tells_them_apart():
    first, second = (
        wording.clipped("How satisfied were you with the following? " + end) for end in ("Food", "Staff")
    )
    assert first.endswith("Food") and second.endswith("Staff") and len(first) == 40
