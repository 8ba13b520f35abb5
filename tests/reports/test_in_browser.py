"""What a reader sees: every page is opened in headless Chromium, at a phone's width and a desktop's."""

import html
import json
import os
import re
import shutil
import subprocess

import pytest

WIDTHS = (360, 1100)
FLAGS = """--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking
    --disable-component-update --disable-sync --dump-dom""".split()  # noqa: SIM905

# Each page lies in a frame of its own, so that one start of the browser measures them all.
MEASURE = """
onload = () => {
  const seen = {};
  for (const frame of document.querySelectorAll("iframe")) {
    const page = frame.contentDocument, all = selector => [...page.querySelectorAll(selector)];
    const text = page.body.innerText;
    all("details").forEach(details => details.open = true);
    seen[frame.name] = {
      text,
      sections: Object.fromEntries(all("section").map(section => [section.id, section.innerText])),
      overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
      plots: all("figure > svg").map(plot => plot.getBoundingClientRect().width),
      labels: all("svg text").map(label => label.textContent),
      cells: all("#mistakes .cell").map(cell => cell.innerText),
      foreign: all("script, img, iframe, object, a, [onerror]").length,
    };
  }
  document.body.textContent = JSON.stringify(seen);
};
"""


@pytest.fixture(scope="module")
def seen(request, tmp_path_factory):
    browser = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
    if browser is None:
        pytest.skip("Chromium is not on PATH")
    frames = "".join(
        f'<iframe name="{name} at {width}" width="{width}" srcdoc="{html.escape(page)}"></iframe>'
        for name, page in request.getfixturevalue("pages").items()
        for width in WIDTHS
    )
    folder = tmp_path_factory.mktemp("browser")
    (folder / "all.html").write_text(f'<meta charset="utf-8"><script>{MEASURE}</script>{frames}', "utf-8")
    as_root = ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    command = [browser, *FLAGS, *as_root, f"--user-data-dir={folder}/profile", (folder / "all.html").as_uri()]
    dumped = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=300, check=True).stdout
    return json.loads(html.unescape(re.search(r"<body>(.*)</body>", dumped, re.DOTALL)[1]))


def test_every_page_fits_its_screen_with_legible_plots(seen, pages):
    assert len(seen) == len(pages) * len(WIDTHS)
    assert {name: page["overflow"] for name, page in seen.items() if page["overflow"] > 0} == {}
    assert all(min(page["plots"]) > 250 for page in seen.values())


def test_no_page_shows_a_raw_value(seen):
    for name, page in seen.items():
        assert not re.search(r"\b(nan|inf|n/a|np\.\w+)\b", " ".join([page["text"], *page["labels"]])), name


def test_the_page_of_a_classifier_shows_its_own_figures(seen, models):
    page, model = seen["class at 1100"], models["class"]
    assert f"right for {model.held_out_['accuracy']:.1%} of rows" in page["sections"]["scores"]
    assert [int(cell) for cell in page["cells"]] == model.assessment_.confusion.ravel().tolist()
    assert "\nsignal\n" in page["sections"]["importance"]
    assert "linear" in page["sections"]["leaderboard"]
    assert "row_id" in page["sections"]["columns"].partition("Set aside")[2]
    assert "Stated chance of “yes”" in page["labels"]


def test_the_page_of_a_number_shows_intervals(seen, models):
    page = seen["real at 1100"]
    assert f"intervals hold {models['real'].held_out_['coverage']:.1%}" in page["sections"]["scores"]
    assert {"Predicted", "Actual", "90% interval", "300k"} <= set(page["labels"])


def test_a_shuffled_target_says_that_nothing_was_found(seen):
    assert seen["shuffled at 360"]["sections"]["scores"].startswith("Nothing was found")
    assert "signal" not in seen["shuffled at 360"]["sections"]["importance"]
    assert "Nothing was found" not in seen["class at 360"]["text"]


def test_words_lie_under_their_class(seen):
    under_bad, under_good = seen["text at 1100"]["sections"]["words"].split("\ngood\n")
    assert "dreadful" in under_bad and "superb" not in under_bad
    assert "superb" in under_good


def test_every_target_is_named_and_many_classes_are_summarised(seen):
    assert all(f"label {j}" in seen["multilabel at 360"]["sections"]["targets"] for j in range(14))
    assert seen["100 classes at 360"]["sections"]["mix-ups"].count("kind ") == 20
    assert "1,940 others" in seen["wide at 360"]["sections"]["columns"]


def test_users_text_stays_text(seen):
    page = seen["hostile at 360"]
    assert page["foreign"] == 0
    assert '<img src=x onerror="alert(1)">{{7*7}}$\\frac$価格\ufffd' in page["sections"]["columns"]
    assert "</svg>" in page["sections"]["mistakes"]
    assert any("z<img src=x" in label for label in page["labels"])
