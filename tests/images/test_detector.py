import numpy as np
import pandas as pd
import pytest
from PIL import Image, ImageDraw
from scipy import ndimage
from sklearn.metrics import roc_auc_score
from sklearn.utils import estimator_checks

from benchmarks.cases import images as benchmark
from likely import InputError, WindowDetector
from likely.images import blur_boxes, draw_boxes
from likely.images._convnet import ConvNet
from likely.images._odds import box_probabilities
from likely.images._training import is_symmetric


def texture(shape, rng):
    return np.uint8(np.clip(150 + 120 * ndimage.gaussian_filter(rng.normal(size=shape), 2), 0, 255))


def with_letter(image, left, top, width, mirrored=False):
    """A dark letter b, or d, in a box one and a half times as high as it is wide."""
    stencil = Image.new("L", (80, 120))
    ImageDraw.Draw(stencil).ellipse((12, 45, 70, 108), outline=255, width=12)
    ImageDraw.Draw(stencil).line((15, 10, 15, 108), 255, 12)
    ink = np.asarray(stencil.resize((width, width * 3 // 2)))[:, :: -1 if mirrored else 1] / 255
    image = image.copy()
    area = image[top : top + len(ink), left : left + width]
    area[:] = area * (1 - 0.8 * ink)
    return image


def letters(n, rng, mirrored=False):
    widths = rng.choice([16, 20, 24], n)
    return [with_letter(texture((w * 3 // 2, w), rng), 0, 0, w, mirrored) for w in widths]


@pytest.fixture(scope="module")
def patches():
    """Each b is a positive. The negatives are d's, and one photo."""
    rng = np.random.default_rng(1)
    return [*letters(40, rng), *letters(40, rng, mirrored=True), texture((120, 150), rng)], [1] * 40 + [
        -1
    ] * 41


@pytest.fixture(scope="module")
def detector(patches):
    return WindowDetector(effort=0.08).fit(*patches)


@pytest.fixture(scope="module")
def photo():
    photo = with_letter(with_letter(texture((130, 200), np.random.default_rng(2)), 0, 0, 24), 90, 35, 50)
    return with_letter(photo, 30, 70, 30, mirrored=True)


def test_gradients_match_finite_differences(rng):
    start = ConvNet.initial((2, 3), 0.1, rng)
    network = start._replace(layers=[layer.astype(float) for layer in start.layers])
    windows, target = rng.random((4, *network.window)), np.array([1, 0, 0.9, 0])

    def loss():
        scores = network.score_windows(windows)
        return np.mean(np.logaddexp(0, scores) - target * scores)

    for layer, gradient in zip(network.layers, network.gradients(windows, target), strict=True):
        before, step = loss(), 1e-8 * rng.normal(size=layer.shape)
        layer += step
        assert loss() - before == pytest.approx(np.vdot(gradient, step), rel=1e-3)


def test_a_scan_scores_each_window_as_it_would_be_alone(rng):
    network, image = ConvNet.initial((3, 2), 0.1, rng), rng.random((30, 25), np.float32)
    windows = np.lib.stride_tricks.sliding_window_view(image, network.window)[::2, ::2]
    alone = network.score_windows(windows.reshape(-1, *network.window))
    np.testing.assert_allclose(network.score_image(image), alone.reshape(windows.shape[:2]), atol=1e-5)


def test_only_symmetric_objects_are_mirrored(rng):
    b = np.float32([with_letter(texture((30, 20), rng), 0, 0, 20) for _ in range(10)])
    assert not is_symmetric(b) and is_symmetric(np.minimum(b, b[..., ::-1]))


def test_it_finds_each_object_once_at_its_size_and_not_its_mirror_image(detector, photo):
    boxes = detector.detect(photo)
    assert benchmark.count_faces(boxes, [(0, 0, 24, 36), (90, 35, 50, 75)], 0.6) == (2, 0)
    assert boxes.probability.is_monotonic_decreasing and boxes.probability.between(0.5, 1).all()
    assert (boxes[["left", "top"]] >= 0).all(axis=None)
    assert benchmark.count_faces(detector.detect(photo, min_size=44), [(90, 35, 50, 75)], 0.6) == (1, 0)


def test_new_patches_get_their_own_labels(detector, rng):
    new = letters(20, rng) + letters(20, rng, mirrored=True)
    assert detector.predict(new).tolist() == [1] * 20 + [-1] * 20
    proba = detector.predict_proba(new)
    assert np.allclose(proba.sum(axis=1), 1) and proba.min() > 0 and proba.max() < 1


def test_the_type_of_the_pixels_does_not_matter(detector, photo):
    expected = detector.detect(photo)
    for same in photo / 255, photo.astype(float), photo.astype(np.uint16) * 257, np.dstack([photo] * 3):
        pd.testing.assert_frame_equal(detector.detect(same), expected, atol=1e-3)


def test_photos_with_nothing_in_them(detector, rng):
    for image in np.zeros((5, 5)), np.full((60, 60), 0.5), texture((90, 90), rng), texture((27, 19), rng):
        assert detector.detect(image).shape == (0, 5)


def test_saving_changes_nothing(detector, reloaded, photo, patches):
    loaded = reloaded(detector)
    pd.testing.assert_frame_equal(loaded.detect(photo), detector.detect(photo))
    np.testing.assert_array_equal(loaded.predict_proba(patches[0]), detector.predict_proba(patches[0]))


def test_threads_change_nothing(patches):
    one, two = (WindowDetector(effort=0.002, n_jobs=n).fit(*patches) for n in (1, 2))
    np.testing.assert_array_equal(one.predict_proba(patches[0]), two.predict_proba(patches[0]))
    assert one.box_odds_ == two.box_odds_


def test_blank_patches_give_no_knowledge():
    detector = WindowDetector(effort=0.002).fit(np.zeros((20, 8, 8)), [0, 1] * 10)
    assert detector.predict_proba(np.zeros((1, 8, 8)))[0] == pytest.approx([0.5, 0.5], abs=0.05)


def test_a_doubtful_box_is_likelier_in_a_crowd_and_less_so_in_a_large_photo():
    alone = box_probabilities(np.zeros(1), 1e5)[0]
    assert alone == pytest.approx(0.5)
    assert box_probabilities(np.array([0.0, 30, 30]), 1e5)[0] == pytest.approx(2 / 3)
    assert box_probabilities(np.zeros(1), 6e5)[0] == pytest.approx(1 / 4)


# scikit-learn skips the checks that fit a table of rows, since this takes a stack of images.
@estimator_checks.parametrize_with_checks([WindowDetector()])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_scikit_learn_conventions_that_need_no_table():
    estimator_checks.check_parameters_default_constructible("WindowDetector", WindowDetector())
    estimator_checks.check_no_attributes_set_in_init("WindowDetector", WindowDetector())
    estimator_checks.check_set_params("WindowDetector", WindowDetector())


@pytest.mark.parametrize(
    ("X", "y", "message"),
    [
        (np.zeros((20, 64)), [0, 1] * 10, r"shape \(n, height, width\)"),
        (np.zeros((20, 8, 8)), ["face", "other"] * 10, "both 1"),
        (np.zeros((20, 8, 8)), [1] * 20, "both 1"),
        (np.zeros((20, 8, 8)), [0, 1], "20 patches"),
        (np.zeros((20, 8, 8)), [1] + [0] * 19, "positive patches, not 1"),
        (np.zeros((20, 8, 8)), [0] + [1] * 19, "negative patches, not 1"),
        (np.full((20, 8, 8), np.nan), [0, 1] * 10, "Patch 2 holds NaN"),
        (np.full((20, 8, 8), -1.0), [0, 1] * 10, "below 0"),
    ],
    ids=range(8),
)
def test_bad_training_data(X, y, message):
    with pytest.raises(InputError, match=message):
        WindowDetector().fit(X, y)


def test_bad_settings(detector, patches, photo, monkeypatch):
    with pytest.raises(InputError, match="from 0 to 1"):
        detector.detect(photo, min_probability=50)
    for min_size in 0, 1, np.nan:
        with pytest.raises(InputError, match="of 6 pixels or more"):
            detector.detect(photo, min_size=min_size)
    monkeypatch.setattr("likely.images._detector._MOST_SCANNED_PIXELS", 2 * photo.size)
    with pytest.raises(InputError, match="too long for this photo"):
        detector.detect(photo, min_size=6)
    with pytest.raises(InputError, match="effort"):
        WindowDetector(effort=0).fit(*patches)


@pytest.mark.parametrize(("dtype", "channels"), [(np.uint8, ()), (np.uint8, (2,)), (np.uint16, (3,))])
def test_drawing_and_blurring_touch_only_their_boxes(rng, dtype, channels):
    white = np.iinfo(dtype).max
    image = rng.integers(white, size=(80, 90, *channels), dtype=dtype)
    before = image.copy()
    boxes = {"left": [0], "top": [30], "width": [40], "height": [20], "probability": [0.9]}
    drawn, blurred = draw_boxes(image, boxes), blur_boxes(image, boxes)
    assert drawn.dtype == blurred.dtype == dtype and ([white, 0] == drawn[50, :40, [0, 2]].T).all()
    np.testing.assert_array_equal(drawn[31:50, :40, 0], np.atleast_3d(image)[31:50, :40, 0])
    assert blurred[25:55, :50].std() < 0.2 * image.std()
    blurred[25:55, :50] = image[25:55, :50]
    np.testing.assert_array_equal(blurred, before)


def test_faces(data_dir):
    """At a fifth of the default effort, to be quick, it finds about half. The benchmark measures the default."""
    detector = WindowDetector(effort=0.2).fit(*benchmark.faces("train"))
    patches, is_face = benchmark.faces("test")
    assert roc_auc_score(is_face, detector.predict_proba(patches)[:, 1]) >= 0.95
    counts = benchmark.photo_counts(detector)
    assert counts["astronaut_found"] == 1 and counts["voc_found"] >= 8 and counts["voc_most_false"] <= 2
