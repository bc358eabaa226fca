"""The samples of a run, kept within a fixed amount of memory."""

import numpy as np

from circuit.arrays import Floats

MOST_VALUES = 25_000_000
"""Samples times neurons: 200 MB. Past it, every other sample is dropped."""
_FEWEST_SAMPLES = 24


class Samples:
    """Keeps every step while they fit, then every second, every fourth, and so on. The first and last always stay."""

    def __init__(self, start: Floats) -> None:
        self._times, self._states = [np.zeros(1)], [start[None]]
        self._room = max(_FEWEST_SAMPLES, MOST_VALUES // len(start))
        self._stride = 1
        self.steps = 0
        self.time, self.state = 0.0, start

    def extend(self, times: Floats, inputs: Floats) -> None:
        if len(times) == 0:
            return
        kept = slice(-(self.steps + 1) % self._stride, None, self._stride)
        self._times.append(times[kept].copy())
        self._states.append(inputs[kept].copy())
        self.steps += len(times)
        self.time, self.state = float(times[-1]), inputs[-1].copy()
        while self.steps // self._stride > self._room:
            self._times = [np.concatenate(self._times)[::2].copy()]
            self._states = [np.concatenate(self._states)[::2].copy()]
            self._stride *= 2

    def arrays(self) -> tuple[Floats, Floats]:
        """The times, and u at each."""
        if self.steps % self._stride:
            return np.concatenate([*self._times, [self.time]]), np.concatenate([*self._states, self.state[None]])
        return np.concatenate(self._times), np.concatenate(self._states)
