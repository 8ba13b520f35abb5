import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def people():
    """A small table whose `spend` rises with income and for red, and whose `buys` says if it is high."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "age": rng.uniform(90, 110, 240),
            "income": rng.normal(50, 10, 240),
            "colour": rng.choice(["red", "green", "blue"], 240),
        }
    )
    frame["spend"] = frame.income + 15 * (frame.colour == "red") + rng.normal(0, 3, 240)
    return frame.assign(buys=np.where(frame.spend > 55, "yes", "no"))
