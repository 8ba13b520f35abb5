import numpy as np
import pytest

from likely.tables import read_picture, write_picture


@pytest.fixture
def scan(likely_command):
    """A 16-bit colour slope, saved with a black hole in it beside the hole's mask."""
    y, x = np.indices((30, 40))
    truth, mask = (
        np.uint16(np.dstack([100 * x + 5000, 70 * y + 9000, x + y + 60_000])),
        np.zeros((30, 40), np.uint8),
    )
    mask[10:16, 20:26] = 255
    write_picture("scan.png", truth * (mask == 0)[..., None])
    write_picture("mask.png", mask)
    return truth, mask > 0


def test_the_hole_is_filled_and_the_rest_kept(likely_command, scan):
    truth, mask = scan
    result = likely_command("inpaint scan.png --mask mask.png")
    assert result.status == 0 and "scan-inpainted-std.png (white is" in result.out
    filled, doubt = read_picture("scan-inpainted.png"), read_picture("scan-inpainted-std.png")
    np.testing.assert_array_equal(filled[~mask], truth[~mask], strict=True)
    assert np.abs(filled.astype(int) - truth).max() < 20
    assert doubt.max() == 255 and ((doubt > 0) == mask).all()


def test_a_mask_that_may_be_inverted_draws_a_note(likely_command, scan):
    write_picture("inverted.png", np.uint8(255) * ~scan[1])
    result = likely_command("inpaint scan.png --mask inverted.png")
    assert "Filled 1,164 of 1,200 pixels." in result.out and "marks most of the image" in result.err
    assert not likely_command("inpaint scan.png --mask mask.png").err


def test_transparent_pixels_are_filled_and_numbers_can_be_had(likely_command, scan):
    truth, mask = scan
    write_picture("erased.png", np.dstack([truth, np.uint16(65_535) * ~mask]))
    result = likely_command("inpaint erased.png -o whole.png --uncertainty doubt.npy --json").json()
    assert read_picture("whole.png").shape == truth.shape
    assert np.load("doubt.npy").max() == result["largest_std"] > result["median_std"] > 0


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("scan.png --mask small.png", "The mask is 3 x 2 pixels, but the image is 40 x 30"),
        ("left.csv --mask mask.png", "left.csv is not an image"),
        ("scan.png --mask left.csv", "left.csv is not an image"),
        ("scan.png", "--mask"),
        ("scan.png --mask mask.png -o scan.png", "overwrite the input"),
        ("scan.png --mask mask.png --uncertainty mask.png", "overwrite the input"),
        ("scan.png --mask mask.png -o a.png --uncertainty a.png", "Two outputs"),
        ("scan.png --mask mask.png -o a.jpg", "16 bits"),
        ("scan.png --mask mask.png --uncertainty a.csv", "End its name"),
    ],
)
def test_errors_are_one_line_and_write_nothing(refusal, scan, line, message):
    write_picture("small.png", np.zeros((2, 3), np.uint8))
    assert message in refusal(f"inpaint {line}")
