"""`likely inpaint`: fill in missing pixels."""

from pathlib import Path
from typing import Annotated

import likely
from likely.cli import _options as options
from likely.cli._groups import Threads
from likely.cli._restoring import ImageFile, Job, Output, Uncertainty
from likely.cli._terminal import note, progress_bar


def inpaint(
    image: ImageFile,
    mask: Annotated[
        Path | None,
        options.file(
            "A picture of the same size, white where pixels are missing and black elsewhere.  "
            "[default: the transparent pixels of IMAGE]"
        ),
    ] = None,
    output: Output = None,
    uncertainty: Uncertainty = None,
    threads: Threads = None,
    as_json: options.AsJson = False,
) -> None:
    """Fill in an image's missing pixels, and map how sure each is.

    Holes are filled with the smoothest surface that continues the edges around them. Other pixels are
    kept as they are.

    \b
    Examples:
      likely inpaint scan.png --mask scratches.png
      likely inpaint erased.png -o whole.png --uncertainty doubt.npy
    """
    job = Job.checked(image, "inpainted", output, uncertainty, mask)
    with progress_bar("Filling in"):
        restored = likely.inpaint(job.pixels, mask, n_jobs=threads)
    n_filled, n_pixels = restored.n_filled or 0, job.pixels.shape[0] * job.pixels.shape[1]
    job.finish(restored, [f"Filled {n_filled:,} of {n_pixels:,} pixels."], {"filled": n_filled}, as_json)
    if mask and not 0 < n_filled <= n_pixels / 2:
        share = "most" if n_filled else "none"
        note(f"The mask marks {share} of the image as missing. It should be white only in the holes.")
