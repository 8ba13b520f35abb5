import numpy as np
import pytest
from PIL import Image
from scipy import ndimage, sparse
from scipy.sparse.linalg import spsolve

from benchmarks.cases import images as benchmark
from likely import InputError, inpaint
from likely.images import _field, _inpaint, _jit_field


def biharmonic(image, mask):
    """The exact minimum of the squared Laplacian, by a direct solve."""
    rows, columns = (sparse.csgraph.laplacian(sparse.eye(n, k=1) + sparse.eye(n, k=-1)) for n in mask.shape)
    A, free = sparse.kronsum(columns, rows).tocsc(), mask.ravel()
    result = image.copy()
    result[mask] = spsolve((A[:, free].T @ A[:, free]).tocsc(), -A[:, free].T @ (A[:, ~free] @ image[~mask]))
    return result


def test_a_flat_image_with_a_corner_painted_black():
    image, mask = np.full((8, 8), 128, np.uint8), np.zeros((8, 8), bool)
    image[:3, :3], mask[:3, :3] = 0, True
    result = inpaint(image, mask)
    assert (result.mean == 128).all() and (result.std == 0).all()
    assert result.image.dtype == np.uint8


@pytest.mark.parametrize("share", [0.001, 0.3])
@pytest.mark.parametrize("under", [0, 1e30, np.nan, np.inf])
def test_values_under_the_mask_have_no_effect_and_known_pixels_stay(scene, rng, under, share):
    mask = rng.random(scene.shape) < share
    spoilt = np.where(mask, under, scene)
    before = spoilt.copy()
    result, plain = inpaint(spoilt, mask), inpaint(scene, mask)
    np.testing.assert_array_equal(result.mean, plain.mean)
    np.testing.assert_array_equal(result.std, plain.std)
    np.testing.assert_array_equal(result.mean[~mask], scene[~mask])
    np.testing.assert_array_equal(spoilt, before)
    assert not result.std[~mask].any() and result.std[mask].all()


def test_links_give_the_energy_of_their_tensor():
    xx, xy, yy = 1.5, -0.6, 0.5
    rows, columns = np.float32(np.r_[0, 0, [1] * 7, 0, 0, 0]), np.float32(np.r_[0, 0, [1] * 11, 0, 0, 0])
    structure = np.float32([yy, -xy, xx])[:, None, None] * np.full(
        (6, 8), 5, np.float32
    )  # D's inverse, scaled
    _jit_field.link(structure, 0.0, rows, columns, links := np.empty((4, 12, 16), np.float32))
    y, x = np.indices((12, 16))
    u, stencil = np.float32(2 * x + 3 * y).ravel(), _jit_field.laplacian.py_func
    energy = sum(u[i] * stencil(u, links.reshape(4, -1), 16, i) for i in range(17, 175))
    assert energy == pytest.approx(7 * 11 * (4 * xx + 12 * xy + 9 * yy), rel=1e-4)


def test_smoothing_is_the_binomial_filter(rng):
    taps = np.array([1, 6, 15, 20, 15, 6, 1]) / 64
    for planes in rng.random((2, 9, 40), np.float32), rng.random((1, 2, 1), np.float32):
        expected = ndimage.convolve(planes, np.outer(taps, taps)[None], mode="constant")
        np.testing.assert_allclose(_field.smoothed(planes), expected, rtol=1e-5)


def test_without_anisotropy_the_solver_is_biharmonic(monkeypatch, scene, rng):
    monkeypatch.setattr(_field, "_ISOTROPY", 1e6)
    monkeypatch.setattr(_field, "_TOLERANCE", 1e-12)
    mask = np.pad(rng.random((88, 88)) < 0.6, 4)
    planes = np.float32([scene * ~mask])
    _field.relax(planes, mask, (300,))
    np.testing.assert_allclose(planes[0], biharmonic(scene, mask), atol=1e-4)


def test_an_edge_is_carried_through_a_hole(psnr):
    y, x = np.indices((64, 64))
    image, mask = np.tanh(x - 0.6 * y - 12) / 2, (abs(y - 32) < 8) & (abs(x - 32) < 8)
    assert psnr(image, inpaint(image, mask).mean) > psnr(image, biharmonic(image, mask)) + 6


def test_a_slope_is_continued_across_tiles_on_any_number_of_threads():
    y, x = np.indices((200, 601))
    image, mask = x + 2.0 * y, (abs(y - 100) < 60) & (abs(x - 300) < 150)
    one, two = (inpaint(image, mask, n_jobs=n).mean for n in (1, 2))
    np.testing.assert_array_equal(one, two)
    assert np.abs(one - image).max() < 0.01 * np.ptp(image)
    assert np.abs(ndimage.laplace(one)[mask]).max() < 1  # no seam is as steep as the slope


def test_holes_cut_out_on_a_sheet_are_filled_as_in_place(monkeypatch, rng):
    image = ndimage.gaussian_filter(rng.normal(size=(300, 261, 3)), (4, 4, 0))
    mask = np.zeros((300, 261), bool)
    for top, left in (0, 0), (294, 255), (0, 130), (100, 255), (150, 100), (150, 117):
        mask[top : top + 6, left : left + 6] = True
    assert _inpaint.sheet_for(np.flatnonzero(mask), mask.shape) is not None
    on_sheet = inpaint(image, mask).mean
    monkeypatch.setattr(_inpaint, "sheet_for", lambda *_: None)
    in_place = inpaint(image, mask).mean
    assert np.std((on_sheet - in_place)[mask]) < 0.15 * image.std()


@pytest.mark.parametrize(("scale", "shift"), [(1e4, 0), (1e-12, 0), (1, 1e9)])
def test_units_do_not_matter(scene, rng, scale, shift):
    mask = rng.random(scene.shape) < 0.5
    plain, moved = inpaint(scene, mask), inpaint(scene * scale + shift, mask)
    np.testing.assert_allclose((moved.mean - shift) / scale, plain.mean, atol=2e-3)
    np.testing.assert_allclose(moved.std / scale, plain.std, atol=1e-3)


def test_16_bit_colour_keeps_its_channels_and_low_bits(scene, rng):
    image = np.uint16(np.dstack([scene * 200 + 60_000, 65_535 * (1 - scene), 0 * scene + 7]))
    result = inpaint(image, rng.random(scene.shape) < 0.2)
    errors = np.abs(result.image.astype(int) - image).mean(axis=(0, 1))
    assert result.image.dtype == np.uint16 and result.std.shape == image.shape
    assert errors[0] < 0.5 and errors[1] < 100 and errors[2] == 0


@pytest.mark.parametrize("shape", [(1, 2), (1, 40), (33, 1), (2, 2), (17, 31)])
def test_any_shape_and_a_single_known_pixel(shape, rng):
    mask = np.ones(shape, bool)
    mask[-1, -1] = False
    assert (inpaint(np.full(shape, 3.0), mask).mean == 3).all()
    mask[0, 0] = False
    assert np.isfinite(inpaint(rng.random(shape), mask).std).all()


def test_every_way_of_marking_the_missing_pixels(scene, tmp_path):
    image, mask = np.uint8(255 * scene), np.zeros(scene.shape, bool)
    mask[40:56, 16:40] = True
    expected, clear = inpaint(image, mask).mean, np.uint8(255 * ~mask)
    Image.fromarray(mask).convert("RGB").save(tmp_path / "mask.jpg", quality=90)
    black_strokes = np.dstack([0 * image, 255 - clear])
    for marks in mask * 255, mask.tolist(), Image.fromarray(mask), tmp_path / "mask.jpg", black_strokes:
        np.testing.assert_array_equal(inpaint(image, marks).mean, expected)
    for marked in np.where(mask, np.nan, np.float32(image)), np.ma.array(image, mask=mask):
        np.testing.assert_array_equal(inpaint(marked).mean, expected)
    np.testing.assert_array_equal(
        inpaint(np.dstack([image, clear])).mean, np.dstack([expected, 0 * expected + 255])
    )
    np.testing.assert_array_equal(inpaint(image, 0 * mask).mean, image)


@pytest.mark.parametrize(
    ("image", "mask", "message"),
    [
        (np.zeros((4, 6)), np.zeros((6, 4)), "mask is 4 x 6 pixels, but the image is 6 x 4"),
        (np.zeros((4, 4)), np.ones((4, 4)), "Every pixel"),
        (np.zeros((4, 4)), None, "Give a mask"),
        (np.full((4, 4), np.nan), np.eye(4), "Outside the mask"),
        (np.zeros((4, 4)), np.full((4, 4), np.nan), "The mask holds NaN"),
        (np.zeros((3, 8, 8)), np.eye(8), "at most 4 channels"),
        (np.zeros((0, 4)), None, "has shape"),
        ([["a"]], None, "not pixels"),
        (Image.new("P", (4, 4)), np.eye(4), "mode P"),
        (__file__, np.eye(4), "not an image"),
    ],
    ids=range(10),
)
def test_bad_input(image, mask, message):
    with pytest.raises(InputError, match=message):
        inpaint(image, mask)


@pytest.mark.parametrize("kind", ["scattered", "holes"])
def test_photos_beat_biharmonic_and_errors_follow_the_map(data_dir, psnr, rng, kind):
    gains, inside = [], []
    for name in benchmark.NAMES:
        truth = benchmark.picture(name)[60:220, 140:300]
        is_scattered = kind == "scattered"
        mask = (
            benchmark.scattered(0.4, truth.shape, rng)
            if is_scattered
            else benchmark.holes(12, 12, truth.shape, rng)
        )
        result = inpaint(truth, mask)
        gains.append(psnr(truth, result.mean) - psnr(truth, biharmonic(truth, mask)))
        low, high = result.interval(0.9)
        inside.append(np.mean(((low <= truth) & (truth <= high))[mask]))
        surest, *_, least_sure = np.array_split((truth - result.mean)[mask][result.std[mask].argsort()], 3)
        assert np.mean(least_sure**2) > 2 * np.mean(surest**2)
    assert np.mean(gains) > 0.5
    assert 0.83 < np.mean(inside) < 0.95
