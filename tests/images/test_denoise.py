import numpy as np
import pytest
from scipy import ndimage, stats
from sklearn.preprocessing import normalize

from benchmarks.cases import images as benchmark
from likely import InputError, denoise
from likely.images import _groups, _jit_groups, _noise


def test_matching_agrees_with_brute_force(rng):
    guide = rng.random((46, 50), np.float32)
    patches = np.lib.stride_tricks.sliding_window_view(guide, (8, 8))
    groups, (rows, columns) = _groups._members(guide).T, np.indices(patches.shape[:2])
    assert groups[:, 0].tolist() == [50 * top + left for top in (15, 19, 23) for left in (15, 19, 23, 27)]
    for group in groups:
        found = top, left = np.divmod(group, 50)
        distances = np.square(patches - patches[top[0], left[0]]).sum(axis=(2, 3))
        nearest = np.sort(distances[np.hypot(rows - top[0], columns - left[0]) < 15.9])[:16]
        np.testing.assert_allclose(distances[found], nearest, rtol=2e-4)  # the last ten bits break ties
        assert len(set(group)) == 16


@pytest.mark.parametrize("has_pilot", [False, True])
def test_filtering_agrees_with_the_dense_transform(rng, has_pilot):
    noisy, pilot = rng.random((2, 20 * 20), np.float32)
    members, noise_var = rng.integers(12, size=(16, 35, 2)) @ [20, 1], np.float32(rng.uniform(0.01, 0.03, 35))
    (forward, backward), sums = _groups._COSINES, np.zeros((3, 400), np.float32)
    _jit_groups.filter_groups(
        noisy, pilot[: 400 * has_pilot], 20, members, noise_var, forward, backward, sums
    )
    haar, expected = normalize(_groups._wavelet(16, 0)), np.zeros((3, 400))
    for corners, variance in zip(members.T, noise_var, strict=True):
        pixels = corners[:, None] + np.add.outer(20 * np.arange(8), np.arange(8)).ravel()
        own, guide = (haar @ image[pixels] @ np.kron(forward, forward).T for image in (noisy, pilot))
        gain = guide**2 / (guide**2 + 0.75 * variance) if has_pilot else 1.0 * (own**2 > 2.8**2 * variance)
        gain[0, 0] = 1
        weight = 1 / (variance * np.sum(gain**2))
        np.add.at(expected[0], pixels, weight * haar.T @ (gain * own) @ np.kron(backward, backward).T)
        np.add.at(expected[1:].T, corners, [weight, weight * variance * gain.mean()])
    np.testing.assert_allclose(sums, expected, rtol=1e-3, atol=1e-6)


@pytest.mark.parametrize("shape", [(1, 1), (3, 50), (21, 10, 3), (205, 13)])
def test_without_noise_the_image_comes_back(rng, shape):
    image = rng.random(shape)
    np.testing.assert_allclose(denoise(image, noise_sd=0).mean, image, atol=1e-5)


@pytest.mark.parametrize("noise_sd", [0.01, 0.1])
def test_the_noise_is_measured_and_removed(scene, rng, psnr, noise_sd):
    noisy = scene + rng.normal(0, noise_sd, scene.shape)
    before = noisy.copy()
    result = denoise(noisy)
    assert result.noise_sd == pytest.approx(noise_sd, rel=0.08)
    best_blur = max(psnr(scene, ndimage.gaussian_filter(noisy, width)) for width in (0.3, 0.5, 0.8, 1.2))
    assert psnr(scene, result.mean) > best_blur + 4
    np.testing.assert_array_equal(noisy, before)


def test_noise_that_grows_with_brightness(rng):
    truth = np.tile(np.linspace(20, 2000, 180), (180, 1))
    result = denoise(rng.poisson(truth))
    assert result.std[:, -30:].mean() > 2 * result.std[:, :30].mean()
    errors = (result.mean - truth) / np.sqrt(truth)
    assert errors[:, :60].std() < 0.35 and errors[:, -60:].std() < 0.35


def test_clipped_shadows_and_highlights_are_not_greyed(rng):
    truth = np.repeat([[5.0, 250.0]], 48, axis=1).repeat(96, axis=0)
    noisy = np.uint8(np.rint(truth + rng.normal(0, 25, truth.shape)).clip(0, 255))
    result = denoise(noisy)
    assert noisy[:, :40].mean() > 12
    assert result.noise_sd == pytest.approx(25, rel=0.12)
    assert [result.mean[:, :40].mean(), result.mean[:, 56:].mean()] == pytest.approx([5, 250], abs=2)


def test_moments_of_a_clipped_normal():
    mean, square = (stats.norm.expect(lambda z, k=k: np.clip(z, -0.3, 1.1) ** k) for k in (1, 2))
    assert _noise._clipped_normal(-0.3, 1.1) == pytest.approx((mean, square - mean**2), abs=1e-6)


def test_16_bit_colour_with_alpha(scene, rng):
    truth = 30_000 + 200 * np.dstack([scene, 1 - scene, scene.T])  # all within one step of 8 bits
    alpha = rng.integers(65_536, size=scene.shape)
    result = denoise(np.uint16(np.dstack([np.rint(truth + rng.normal(0, 10, truth.shape)), alpha])))
    assert result.image.dtype == np.uint16 and result.noise_sd == pytest.approx(10, rel=0.08)
    assert np.std(result.image[..., :3] - truth) < 3.5
    assert (result.image[..., 3] == alpha).all() and not result.std[..., 3].any()


def test_grey_saved_as_colour_is_denoised_as_grey(scene, rng):
    noisy = scene[:48] + rng.normal(0, 0.05, (48, 96))
    assert np.std(denoise(np.dstack([noisy] * 3)).mean[..., 1] - denoise(noisy).mean) < 0.002


def test_units_and_threads_do_not_matter(scene, rng):
    noisy = np.tile(scene[:24], 3) + rng.normal(0, 0.05, (24, 288))
    one, two, moved = denoise(noisy, n_jobs=1), denoise(noisy, n_jobs=2), denoise(1e4 * noisy + 1e9)
    np.testing.assert_array_equal(one.mean, two.mean)
    np.testing.assert_allclose((moved.mean - 1e9) / 1e4, one.mean, atol=2e-3)
    np.testing.assert_allclose(moved.std / 1e4, one.std, atol=1e-3)


@pytest.mark.filterwarnings("ignore:Even the flattest")
def test_images_without_noise_are_left_alone(rng):
    blocks = rng.integers(256, size=(4, 4), dtype=np.uint8).repeat(12, axis=0).repeat(12, axis=1)
    dots = np.uint8(255 * (rng.random((40, 40)) < 0.3))
    for image in np.full((9, 9), 77, np.uint8), blocks, dots:
        np.testing.assert_array_equal(denoise(image).image, image)


def test_coarse_grain_draws_a_notice(rng):
    with pytest.warns(UserWarning, match="give noise_sd"):
        denoise(ndimage.gaussian_filter(rng.normal(size=(40, 40)), 1))


@pytest.mark.parametrize(
    ("image", "noise_sd", "message"),
    [
        (np.zeros((5, 50)), None, "too small"),
        (np.zeros((9, 9)), -1, "0 or more"),
        (np.zeros((9, 9)), np.nan, "0 or more"),
        (np.full((9, 9), np.nan), None, "inpaint"),
        (np.broadcast_to(np.uint8(0), (10**6, 10**6)), None, "of memory"),
    ],
    ids=range(5),
)
def test_bad_input(image, noise_sd, message):
    with pytest.raises(InputError, match=message):
        denoise(image, noise_sd=noise_sd)


def test_camera_beats_non_local_means_and_errors_follow_the_map(data_dir, psnr, rng):
    truth = benchmark.picture("camera")
    result = denoise(truth + rng.normal(0, 0.1, truth.shape))
    assert psnr(truth, result.mean) > 29.17 + 0.4  # tuned non-local means on this noise, from the benchmark
    order = result.std.ravel().argsort()
    errors, claimed = (
        np.sqrt([np.mean(fifth**2) for fifth in np.array_split(values.ravel()[order], 5)])
        for values in (truth - result.mean, result.std)
    )
    assert errors[-1] > 3 * errors[0] and (np.diff(errors[1:]) > 0).all()
    assert np.abs(np.log(errors / claimed)).max() < np.log(1.8)  # the grass hides under the noise
    with pytest.raises(InputError, match="between 0 and 1"):
        result.interval(90)
