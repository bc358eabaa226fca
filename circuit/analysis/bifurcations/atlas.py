"""All the curves found so far, so that each is followed once."""

from __future__ import annotations

from collections.abc import Callable
from itertools import pairwise

import numpy as np

from circuit.analysis.bifurcations.equations import SAME, Equations, Sample, lies_between
from circuit.analysis.bifurcations.events import Event
from circuit.analysis.bifurcations.following import Curve, follow
from circuit.arrays import Floats


class Atlas:
    def __init__(self, equations: Equations, go_on: Callable[[], bool]) -> None:
        self.equations, self._go_on = equations, go_on
        self.curves: list[Curve] = []
        self.events: list[Event] = []
        self._pieces: list[tuple[Sample, Sample]] = []
        self._ends = np.empty((2, 0, equations.size + 1))

    def add(self, spot: Floats) -> bool:
        """Follow the curve through an equilibrium, and those that meet it. Tells whether the spot is now on one."""
        pending = self.equations.directions(spot, self.equations.box_around(spot))
        if self.holds(spot) or len(pending) > 1:
            return len(pending) == 1
        while pending and self._go_on():
            if self.holds((seed := pending.pop()).spot):
                continue
            curve = follow(self.equations, seed, self._go_on)
            if pieces := list(pairwise(curve.samples)):
                self.curves.append(curve)
                self.events += [sample for sample in curve.samples if isinstance(sample, Event)]
                self._pieces += pieces
                spots = np.array([sample.spot for sample in curve.samples])
                self._ends = np.concatenate([self._ends, [spots[:-1], spots[1:]]], axis=1)
                pending += curve.offshoots
        return self.holds(spot)

    def holds(self, spot: Floats) -> bool:
        places = self._ends[..., -1]
        near = np.flatnonzero((places.min(axis=0) - SAME <= spot[-1]) & (spot[-1] <= places.max(axis=0) + SAME))
        first, second = self._ends[:, near]
        close = np.linalg.norm(first + second - 2 * spot, axis=1) <= 1.1 * np.linalg.norm(second - first, axis=1) + SAME
        return any(lies_between(self.equations, spot, *self._pieces[piece]) for piece in near[close])

    def count_at(self, place: float) -> int:
        """How many times the curves pass a value of the last coordinate."""
        before, after = self._ends[..., -1] > place
        return int(np.sum(before != after))
