"""`likely denoise`: remove noise from an image."""

from typing import Annotated

from typer import Option

import likely
from likely.cli import _options as options
from likely.cli._groups import Threads
from likely.cli._restoring import ImageFile, Job, Output, Uncertainty
from likely.cli._terminal import progress_bar


def denoise(
    image: ImageFile,
    noise_sd: Annotated[
        float | None,
        Option(
            metavar="SD",
            help="The noise's standard deviation, on the image's scale to 255 or 65,535.  [default: measured]",
        ),
    ] = None,
    output: Output = None,
    uncertainty: Uncertainty = None,
    threads: Threads = None,
    as_json: options.AsJson = False,
) -> None:
    """Remove noise from an image, and map how sure each pixel is.

    The noise is measured at each brightness. It should be independent from pixel to pixel, as a sensor's is
    before the image is compressed or resized.

    \b
    Examples:
      likely denoise night.png
      likely denoise cells.tif --noise-sd 400 -o clean.tif --uncertainty doubt.npy
    """
    job = Job.checked(image, "denoised", output, uncertainty)
    with progress_bar("Measuring the noise"):
        restored = likely.denoise(job.pixels, noise_sd=noise_sd, n_jobs=threads)
    summary = f"Removed noise with a standard deviation of {restored.noise_sd:,.1f}."
    job.finish(restored, [summary], {"noise_sd": restored.noise_sd}, as_json)
