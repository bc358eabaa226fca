"""Finding where a capture stands still and then moves off. No theory is used, so a fault cannot hide itself here."""

from itertools import pairwise

import numpy as np

from circuit.arrays import Floats
from circuit.verification.capture.trace import Trace

_STRIDE = 0.05
"""The path is walked in strides of this share of each channel's range."""
_STRIDES_AFTER = 3
"""A hold is followed by this many strides, in no more than three times its own length."""
_FEWEST_ROWS = 10


def holds(trace: Trace, size: int) -> list[slice] | None:
    """The stretches of stillness that a movement follows, or None where nothing moves.

    The first begins with the capture, however short it is. Each ends where the movement has surely begun.
    """
    # u shows all that moves, while V stands still in saturation.
    used = trace.is_input if len(set(trace.neurons[trace.is_input])) == size else np.full(len(trace.probes), True)
    ranges = np.maximum(np.ptp(trace.values, axis=0), trace.ranges / 2)
    strides = np.maximum(np.maximum(_STRIDE * ranges, 2 * trace.noise), 1e-6 * np.abs(trace.values).max() + 1e-30)
    path = (trace.values / strides)[:, used]
    marks = _marks(path)
    if len(marks) < 2:
        return None
    noise, found = np.maximum(trace.noise / strides, 0.02)[used], []
    for first, last in pairwise(marks):
        level = np.median(path[first:last], axis=0)
        offsets = np.abs(path[first:last] - level)
        if first:
            # A ramp or the top of a swing lies about a quarter of a stride from its median.
            if last - first < _FEWEST_ROWS or np.median(offsets, axis=0).max() > 1 / 8:
                continue
            soon = path[last : last + 3 * (last - first)]
            if np.abs(soon - level).max() < _STRIDES_AFTER:
                continue
        still = np.flatnonzero((offsets <= noise).all(axis=1))
        # One row more, since a row is an average and may straddle the release.
        found.append(slice(first, first + int(still[-1]) + 2 if still.size else last + 1))
    return found


def _marks(path: Floats) -> list[int]:
    """The rows at which the path has gone one stride from the last such row."""
    marks, row, reach = [0], 1, 16
    while row < len(path):
        beyond = np.flatnonzero(np.abs(path[row : row + reach] - path[marks[-1]]).max(axis=1) > 1)
        if beyond.size:
            marks.append(row + int(beyond[0]))
            row, reach = marks[-1] + 1, 16
        else:
            row, reach = row + reach, 2 * reach
    return marks
