"""The trajectories that a portrait shows: where they start, and how long they last."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from scipy.spatial import KDTree

from circuit.analysis.plane import Plane, grid, path_through
from circuit.arrays import Floats
from circuit.design import checked_start
from circuit.errors import InputError, located, quoted
from circuit.network import Network
from circuit.solvers import simulate
from circuit.stability import Equilibrium, Kind
from circuit.trajectory import Trajectory

_MOST_RUNS = 14
_MOST_SAMPLES = 40_000
"""Past this many, the runs are long spirals, and more of them would only take time and hide the picture."""
_CLEARANCE = 0.15
"""Default runs are added until no point is farther than this share of the picture from one."""


def checked_starts(starts: object, size: int) -> list[Floats]:
    rows = starts.tolist() if isinstance(starts, np.ndarray) else starts
    # A bare pair would otherwise pass for two starts with one voltage each.
    if not isinstance(rows, list | tuple) or not all(isinstance(row, list | tuple | np.ndarray) for row in rows):
        expected = "pairs, such as [[0.3, -0.2], [0.1, 0.5]]" if size == 2 else f"states of {size} voltages each"
        raise InputError(f"starts: got {quoted(rows)}; expected a list of {expected}")
    checked = []
    for number, row in enumerate(rows, 1):
        with located(f"trajectory {number}"):
            checked.append(checked_start(row, size))
    return checked


def duration_for(network: Network, equilibria: Sequence[Equilibrium]) -> float | None:
    """None, for runs that go on until their outcome is clear, except near a Hopf bifurcation, where that never is."""
    slowest = network.time_constants.max()
    rates = slowest * np.array([point.eigenvalues[0] for point in equilibria])
    creeping_spiral = (rates.imag != 0) & (np.abs(rates.real) < 0.05)
    return float(60 * slowest) if creeping_spiral.any() else None


def spread_runs(
    network: Network,
    plane: Plane,
    bounds: Floats,
    given: Sequence[Trajectory],
    equilibria: Sequence[Equilibrium],
    duration: float | None,
) -> list[Trajectory]:
    """Runs that fill the picture: each starts at the point farthest from all that is already drawn."""
    span = bounds[1] - bounds[0]
    # The two spacings keep every candidate off the diagonals and the axes, where symmetric pairs have separatrices.
    candidates = bounds.mean(axis=0) + span * grid(np.linspace(-0.45, 0.45, 16), np.linspace(-0.42, 0.42, 12))

    def clearance(points: Floats) -> Floats:
        return KDTree(points / span).query(candidates / span)[0]

    marks = [plane.position(network, point.inputs) for point in equilibria]
    room = clearance(np.vstack([bounds[0] - span, *marks, *(path_of(run, plane, bounds) for run in given)]))
    # No other run comes near a source, and inside a cycle none may come at all. So the first starts beside it.
    for point, mark in zip(equilibria, marks, strict=True):
        if point.kind is Kind.UNSTABLE:
            room[np.argmin(clearance(mark[None]))] = np.inf
    runs: list[Trajectory] = []
    samples = 0
    while len(runs) < _MOST_RUNS and room.max() > _CLEARANCE and samples < _MOST_SAMPLES:
        # Taking the opposite point too gives a symmetric network a symmetric picture.
        for index in (farthest := int(np.argmax(room.round(6))), -1 - farthest):
            if room[index] > 0.6 * _CLEARANCE and samples < _MOST_SAMPLES:
                runs.append(simulate(network, plane.inputs_at(network, candidates[index]), duration))
                samples += len(runs[-1].times)
                room = np.minimum(room, clearance(path_of(runs[-1], plane, bounds)))
    return runs


def path_of(run: Trajectory, plane: Plane, bounds: Floats) -> Floats:
    return path_through(run.network, plane, bounds, run.times, run.inputs)
