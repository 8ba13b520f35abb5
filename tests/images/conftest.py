import numpy as np
import pytest


@pytest.fixture(scope="session")
def scene():
    """96 x 96, from 0.2 to 0.8: a slope, a disc, and stripes in one corner."""
    y, x = np.indices((96, 96))
    image = 0.3 + 0.002 * x + 0.3 * np.clip(25.5 - np.hypot(y - 55, x - 50), 0, 1)
    image[:30, :40] = 0.5 + 0.3 * np.sin((x + y)[:30, :40] / 2)
    image.setflags(write=False)
    return image


@pytest.fixture(scope="session")
def psnr():
    return lambda truth, estimate: -10 * np.log10(np.mean((truth - estimate) ** 2))
