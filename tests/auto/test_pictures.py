import numpy as np
import pytest
from PIL import Image
from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression

import likely
from likely.cli import main


def write(folder, pictures, labels, suffix=".png"):
    for number, (pixels, label) in enumerate(zip(pictures, labels, strict=True)):
        (folder / str(label)).mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).save(folder / str(label) / f"{number:04}{suffix}")
    return folder


@pytest.fixture(scope="module")
def digits(tmp_path_factory):
    data, root = load_digits(), tmp_path_factory.mktemp("digits")
    pictures = (data.images * 15).astype(np.uint8)
    model = likely.fit(write(root / "train", pictures[:400], data.target[:400]), families=["linear"])
    return model, pictures[400:600], data.target[400:600]


def test_digits_are_learned_from_a_folder(digits, tmp_path, reloaded):
    model, pictures, labels = digits
    assert [(column.name, column.kind) for column in model.schema_.used] == [("picture", "picture")]
    scores = reloaded(model).evaluate(write(tmp_path / "test", pictures, labels)).assessment.scores
    X, y = load_digits(return_X_y=True)
    on_pixels = LogisticRegression(max_iter=500).fit(X[:400], y[:400]).score(X[400:600], labels)
    assert scores["accuracy"] >= on_pixels


def test_size_depth_and_channels_do_not_change_the_answer(digits, tmp_path):
    model, pictures, labels = digits
    pictures, labels = pictures[:20], labels[:20]
    expected = model.predict_dist(write(tmp_path / "plain", pictures, labels))
    same = {"deep": pictures.astype(np.uint16) * 257, "rgb": np.repeat(pictures[..., None], 3, axis=3)}
    for name, others in same.items():
        found = model.predict_dist(write(tmp_path / name, others, labels))
        np.testing.assert_allclose(found.proba, expected.proba, atol=1e-3)
    large = [
        np.array(Image.fromarray(each).resize((200, 120), Image.Resampling.BILINEAR)) for each in pictures
    ]
    assert np.mean(model.predict(write(tmp_path / "large", large, labels, ".jpg")) == expected.mode()) >= 0.9


def test_colour_alone_tells_classes_apart(tmp_path, rng):
    # The two tints are equally bright.
    tints = np.array([[160, 100, 100], [100, 130, 103]])[np.arange(40) % 2, None, None]
    pictures = (tints + rng.integers(-40, 40, (40, 10, 14, 3))).astype(np.uint8)
    folder = write(tmp_path / "fruit", pictures, ["ripe", "green"] * 20)
    (folder / "notes.txt").write_text("taken in May")
    model = likely.fit(folder, families=["linear"])
    assert model.held_out_["accuracy"] > 0.95
    assert any("notes.txt" in finding for finding in model.findings_)


def test_the_command_predicts_one_picture_and_names_what_it_cannot_read(digits, tmp_path, capsys):
    model, pictures, labels = digits
    model.save(tmp_path / "digits.likely")
    Image.fromarray(pictures[0]).save(tmp_path / "one.png")
    assert main(["predict", str(tmp_path / "digits.likely"), str(tmp_path / "one.png")]) == 0
    assert capsys.readouterr().out.splitlines()[1].startswith(f"one.png,{labels[0]},")
    (tmp_path / "one.png").write_text("not a picture")
    (tmp_path / "paths.csv").write_text("picture,size\none.png,1\n")
    for name, message in {"one.png": "one.png is not an image", "paths.csv": "reads pictures"}.items():
        assert main(["predict", str(tmp_path / "digits.likely"), str(tmp_path / name)]) != 0
        assert message in capsys.readouterr().err
