import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import ndimage

from likely.cli import main
from likely.tables import read_picture, write_picture


def ground(shape, rng, *rings):
    """Mottled grey, with a bright ring at each (row, column, radius)."""
    image = 100 + 100 * ndimage.gaussian_filter(rng.normal(size=shape), 1.5)
    y, x = np.indices(shape)
    for row, column, radius in rings:
        image += 120 * np.exp(-((5 * (np.hypot(y - row, x - column) / radius - 1)) ** 2))
    return np.uint8(image.clip(0, 255))


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """A folder with patches, two photos, and a detector of rings."""
    folder, rng = tmp_path_factory.mktemp("rings"), np.random.default_rng(0)
    for name in "rings", "others", "photos":
        (folder / name).mkdir()
        (folder / name / "Thumbs.db").touch()
    for number in range(12):
        write_picture(folder / f"rings/{number}.png", ground((15, 15), rng, (7, 7, 5)))
    write_picture(folder / "others/empty.png", ground((80, 80), rng))
    write_picture(folder / "photos/=a.png", ground((80, 100), rng, (40, 60, 10)))
    write_picture(folder / "photos/=a.jpg", ground((60, 60), rng))
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        assert main(["detect", "--positives", "rings", "--negatives", "others", "--effort", "0.06"]) == 0
    return folder


@pytest.fixture
def detect(likely_command, trained):
    shutil.copytree(trained, Path(), dirs_exist_ok=True)
    return lambda line: likely_command(f"detect {line}")


def test_a_scan_writes_boxes_and_a_picture(detect):
    result = detect("photos/=a.png --model rings.likely")
    assert result.status == 0 and "Found 1 box in 1 photo" in result.out
    (box,) = pd.read_csv("=a-boxes.csv").itertuples()
    assert [box.left, box.top, box.width, box.height] == pytest.approx([45, 25, 30, 30], abs=4)
    assert box.file == str(Path("photos/=a.png")) and box.probability > 0.5
    assert read_picture("=a-boxes.png")[box.top + 9, box.left - 1].tolist() == [255, 216, 0]


def test_a_folder_is_blurred_without_one_picture_replacing_another(detect):
    Path("out").mkdir()
    result = detect("photos --model rings.likely --blur --picture out -o -")
    assert [Path(row["file"]).name for row in result.rows()] == [
        "=a.png"
    ] and "before you share" in result.err
    np.testing.assert_array_equal(read_picture("out/=a-1-blurred.png"), read_picture("photos/=a.jpg"))
    sharp, blurred = read_picture("photos/=a.png"), read_picture("out/=a-2-blurred.png")
    assert blurred[28:52, 48:72].std() < 0.4 * sharp[28:52, 48:72].std()
    np.testing.assert_array_equal(blurred[:, :30], sharp[:, :30])


def test_training_and_scanning_at_once(detect):
    line = "photos/=a.jpg --positives rings --negatives others --effort 0.002 --min-probability 1 --model b.likely"
    result = detect(f"{line} --json").json()
    assert (result["positives"], result["negatives"], result["boxes"]) == (12, 1, [])
    assert Path("b.likely").exists() and Path(result["output"]).read_text().startswith("file,left,top,")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("photos", "--model to scan"),
        ("--positives rings", "--positives and --negatives"),
        ("--positives rings --negatives .", "in both"),
        ("--positives rings --negatives nowhere", "no such file"),
        ("--positives photos --negatives others", "positive patches, not 2"),
        ("--positives rings --negatives others --model rings/0.png", "overwrite the input"),
        ("left.csv --positives rings --negatives others", "left.csv is not an image"),
        ("photos left.csv --model rings.likely", "left.csv is not an image"),
        ("photos --model left.likely", "holds no detector"),
        ("photos --model rings.likely -o rings.likely", "overwrite the input"),
        ("photos --model rings.likely --picture a.png", "must be a folder"),
        ("photos/=a.png --model rings.likely --picture photos/=a.png", "overwrite the input"),
    ],
)
def test_errors_are_one_line_and_write_nothing(refusal, detect, line, message):
    assert message in refusal(f"detect {line}")
