"""Draws the pictures of docs/gallery.md: all of them, or those named, as in `draw_gallery.py iris curse`."""

import runpy
import sys
from pathlib import Path
from unittest.mock import patch

import matplotlib.pyplot as plt
from PIL import Image

ROOT = Path(__file__).parents[1]


def draw(script: Path) -> None:
    path = ROOT / "docs" / "images" / f"{script.stem}.png"
    with patch.object(plt, "show"):
        runpy.run_path(str(script))["figure"].savefig(path, dpi=90)
    plt.close("all")
    Image.open(path).convert("RGB").save(path, optimize=True)


if __name__ == "__main__":
    for script in sorted((ROOT / "examples" / "gallery").glob("*.py")):
        if script.stem in sys.argv[1:] or not sys.argv[1:]:
            draw(script)
