"""Sharing `--budget` between the fit and the rest of the command."""

import time

# Seconds on one idle core of an AMD EPYC.
_LOAD_PLOTTING = 0.4
_START_SAVE_AND_EXIT = 0.35
_DRAW_ONE_PLOT = 0.07

_PLOTS_OF_ONE_TARGET = 7
_MOST_SLOWDOWN = 4  # Matplotlib's first import also lists the fonts, which says nothing of the machine
_LEAST_FOR_FITTING = 0.05


def seconds_for_fitting(deadline: float, n_targets: int) -> float:
    """What the fit may take, if the command is to end by `deadline` on the clock of `time.monotonic`.

    The plotting libraries are loaded now. How long that takes shows how slow or busy the machine is.
    """
    from likely import reports

    n_plots = min(1 + n_targets, reports.MOST_PLOTS) if n_targets > 1 else _PLOTS_OF_ONE_TARGET
    before = time.monotonic()
    reports.load_plotting()
    now = time.monotonic()
    slowdown = min(max((now - before) / _LOAD_PLOTTING, 1), _MOST_SLOWDOWN)
    overhead = slowdown * (_START_SAVE_AND_EXIT + _DRAW_ONE_PLOT * n_plots)
    return max(deadline - now - overhead, _LEAST_FOR_FITTING)
