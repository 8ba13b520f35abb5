"""Filling in and denoising pixels, each with its uncertainty, and finding objects in photos."""

from typing import TYPE_CHECKING, Any

from likely.images._denoise import denoise
from likely.images._inpaint import inpaint
from likely.images._marking import blur_boxes, draw_boxes
from likely.images._restored import Restored

if TYPE_CHECKING:
    from likely.images._detector import WindowDetector

__all__ = ["Restored", "WindowDetector", "blur_boxes", "denoise", "draw_boxes", "inpaint"]


def __getattr__(name: str) -> Any:
    """`WindowDetector` needs scikit-learn, which restoring an image should not wait for."""
    if name not in ("WindowDetector", "SAVED_CLASSES"):
        raise AttributeError(f"module 'likely.images' has no attribute {name!r}")
    from likely.images._convnet import ConvNet
    from likely.images._detector import WindowDetector
    from likely.images._odds import Odds

    return WindowDetector if name == "WindowDetector" else (ConvNet, Odds, WindowDetector)
