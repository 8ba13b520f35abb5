"""`likely inpaint`: fill in missing pixels. Also what `likely denoise` shares with it."""

from pathlib import Path
from typing import Annotated, Any, NamedTuple

from typer import Argument, Option

import likely
from likely.cli import _options as options
from likely.cli._files import check_outputs, named_after
from likely.cli._terminal import note, progress_bar, say, say_json

ImageFile = Annotated[
    Path,
    Argument(metavar="IMAGE", parser=options.path, help="A PNG, JPEG, TIFF, WebP, BMP, GIF or PNM file."),
]
Output = Annotated[
    Path | None,
    Option(
        "--output",
        "-o",
        metavar="FILE",
        parser=options.path,
        help="A .png, .jpg, .tif, .webp or .bmp file to write.  [default: named after IMAGE]",
    ),
]
Uncertainty = Annotated[
    Path | None,
    Option(
        metavar="FILE",
        parser=options.path,
        help="The map of each pixel's standard deviation: a picture, brightest where it is largest, "
        "or a .npy file of the numbers.  [default: named after the output]",
    ),
]


def inpaint(
    image: ImageFile,
    mask: Annotated[
        Path | None,
        Option(
            metavar="FILE",
            parser=options.path,
            help="A picture of the same size, white where pixels are missing and black elsewhere.  "
            "[default: the transparent pixels of IMAGE]",
        ),
    ] = None,
    output: Output = None,
    uncertainty: Uncertainty = None,
    threads: options.Threads = None,
    as_json: options.AsJson = False,
) -> None:
    """Fill in the missing pixels of an image, and map how sure each is.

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


class Job(NamedTuple):
    """An image to restore, and where the results go."""

    image: Path
    pixels: Any
    output: Path
    uncertainty: Path

    @classmethod
    def checked(
        cls, image: Path, word: str, output: Path | None, uncertainty: Path | None, *more_inputs: Path | None
    ) -> "Job":
        import numpy as np

        from likely.tables import picture_format, read_picture

        pixels = read_picture(image)
        output = output or named_after(image, f"-{word}.png")
        uncertainty = uncertainty or output.parent / f"{output.stem}-std.png"
        check_outputs(output, uncertainty, inputs=[image, *more_inputs])
        picture_format(output, pixels)
        if uncertainty.suffix != ".npy":
            picture_format(uncertainty, np.empty(pixels.shape[:2], np.uint8))
        return cls(image, pixels, output, uncertainty)

    def finish(self, restored: Any, summary: list[str], result: dict[str, Any], as_json: bool) -> None:
        """Write both files, and say what they hold."""
        import numpy as np

        from likely.storage import atomic_output
        from likely.tables import write_picture

        doubt = np.atleast_3d(restored.std).max(axis=2)
        largest, white = float(doubt.max()), int(np.iinfo(self.pixels.dtype).max)
        typical = float(np.median(doubt[doubt > 0])) if largest else 0.0
        write_picture(self.output, restored.image, profile_of=self.image)
        if is_numbers := self.uncertainty.suffix == ".npy":
            with atomic_output(self.uncertainty) as scratch, scratch.open("wb") as file:
                np.save(file, restored.std)
        else:
            write_picture(self.uncertainty, np.rint(doubt * (255 / (largest or 1))).astype(np.uint8))
        if as_json:
            files = {"output": self.output, "uncertainty": self.uncertainty}
            say_json(result | {"median_std": typical, "largest_std": largest} | files)
            return
        say(
            *summary,
            f"A restored pixel is typically uncertain by {typical:,.1f} on a scale to {white:,}, "
            f"and at most by {largest:,.1f}.",
            "",
            f"Image:       {self.output}",
            f"Uncertainty: {self.uncertainty}" + ("" if is_numbers else f" (white is {largest:,.1f})"),
        )
