"""What `likely inpaint` and `likely denoise` share: an image in, and an image and its uncertainty out."""

from pathlib import Path
from typing import Annotated, Any, NamedTuple

from typer import Argument

from likely.cli import _options as options
from likely.cli._files import check_outputs, named_after
from likely.cli._terminal import say, say_json

ImageFile = Annotated[
    Path,
    Argument(metavar="IMAGE", parser=options.path, help="A PNG, JPEG, TIFF, WebP, BMP, GIF or PNM file."),
]
Output = Annotated[
    Path | None,
    options.output("A .png, .jpg, .tif, .webp or .bmp file to write.  [default: named after IMAGE]"),
]
Uncertainty = Annotated[
    Path | None,
    options.file(
        "The map of each pixel's standard deviation: a picture, brightest where it is largest, "
        "or a .npy file of the numbers.  [default: named after the output]"
    ),
]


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
