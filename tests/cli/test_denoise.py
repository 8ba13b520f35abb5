import numpy as np
import pytest

from likely.tables import read_picture, write_picture


@pytest.fixture
def truth(likely_command, rng):
    truth = np.where(np.indices((64, 64))[1] < 32, 80, 170)
    write_picture("night.tif", np.uint8(np.rint(truth + rng.normal(0, 10, truth.shape))))
    return truth


def test_the_noise_is_measured_and_removed(likely_command, truth):
    result = likely_command("denoise night.tif --json").json()
    assert result["noise_sd"] == pytest.approx(10, rel=0.1)
    assert np.std(read_picture(result["output"]) - truth) < 2
    doubt = read_picture(result["uncertainty"])
    assert doubt[:, 30:34].mean() > doubt[:, :20].mean()


def test_a_given_noise_level_is_used(likely_command, truth):
    result = likely_command("denoise night.tif --noise-sd 0 -o same.bmp")
    assert "standard deviation of 0.0." in result.out and "same-std.png" in result.out
    np.testing.assert_array_equal(read_picture("same.bmp"), read_picture("night.tif"))


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("left.csv", "not an image"),
        ("nothing.png", "no such file"),
        ("night.tif --noise-sd -1", "0 or more"),
        ("night.tif -o night.tif", "overwrite the input"),
    ],
)
def test_errors_are_one_line_and_write_nothing(refusal, truth, line, message):
    assert message in refusal(f"denoise {line}")
