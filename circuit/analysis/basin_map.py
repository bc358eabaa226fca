"""Where the run from each point of the plane of two neurons ends."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from circuit.analysis.grouping import CYCLE, UNRESOLVED, spots_of
from circuit.analysis.plane import Plane, cell_centres, grid
from circuit.arrays import Floats, Integers, Progress, no_progress
from circuit.errors import InputError, quoted
from circuit.limits import require_memory
from circuit.network import Network
from circuit.solvers import SolveIvp, simulate
from circuit.solvers.ensemble import simulate_many
from circuit.stability import Equilibrium, Kind

_FINEST, _COARSEST = 500, 24
_LEGS = (16, 16, 32, 64, 128, 256, 512)
"""In slowest time constants. Runs that have arrived drop out after each."""
_NEAR = 0.02
_CYCLE_POINTS = 4000


@dataclass(frozen=True, eq=False)
class BasinMap:
    """`labels[row, column]` tells where the run from (`x[column]`, `y[row]`) ends."""

    x: Floats
    y: Floats
    labels: Integers
    """An index into the equilibria, of a stable one, or `CYCLE` or `UNRESOLVED`."""
    cycles: tuple[Floats, ...]
    """One turn of each cycle that runs were drawn to, with a point of the plane in each row."""


def basin_map(
    network: Network,
    equilibria: Sequence[Equilibrium],
    plane: Plane,
    bounds: Floats,
    resolution: int | None = None,
    progress: Progress = no_progress,
) -> BasinMap:
    """A run from each of `resolution` × `resolution` cells: by default 500, and fewer where the circuit is stiff.

    The attractors are known, so runs need only come near one. Waiting for each to settle would take minutes at a
    bifurcation, where none does.
    """
    count = _affordable(network, equilibria) if resolution is None else resolution
    if not (isinstance(count, int | np.integer) and count >= 2):
        raise InputError(f"resolution: got {quoted(count)}; expected a whole number from 2")
    require_memory(200 * count**2, f"{count:,} × {count:,} runs")
    # The shift keeps the starts off the diagonals and the axes, where symmetric pairs have separatrices.
    axes = cell_centres(bounds, count) + np.ptp(bounds, axis=0) / count * [0.03, 0.07]
    inputs = grid(*plane.inputs_at(network, axes).T)
    labels, moving = np.full(len(inputs), UNRESOLVED), np.arange(len(inputs))
    cycles: list[Floats] = []
    for leg in _LEGS:
        progress("Mapping the basins", 1 - len(moving) / len(labels))
        inputs = simulate_many(network, inputs, leg * network.time_constants.max(), progress=progress).inputs
        found = _arrivals(network, inputs, equilibria, cycles)
        # Where there is an energy, there is no cycle.
        astray = inputs[found == UNRESOLVED]
        if network.balanced is None and len(astray) and (cycle := _new_cycle(network, astray, cycles)) is not None:
            cycles.append(cycle)
            found = _arrivals(network, inputs, equilibria, cycles)
        labels[moving] = found
        inputs, moving = inputs[found == UNRESOLVED], moving[found == UNRESOLVED]
        if not len(moving):
            break
    turns = tuple(plane.position(network, cycle) for cycle in cycles)
    return BasinMap(axes[:, 0], axes[:, 1], labels.reshape(count, count), turns)


def _affordable(network: Network, equilibria: Sequence[Equilibrium]) -> int:
    """A run's steps grow with the fastest decay that it has to follow, against the slowest node."""
    decays = [1 / network.time_constants.min(), *(-point.eigenvalues[-1].real for point in equilibria)]
    stiffness = max(decays) * network.time_constants.max()
    return int(np.clip(_FINEST * np.sqrt(30 / stiffness), _COARSEST, _FINEST))


def _arrivals(network: Network, inputs: Floats, equilibria: Sequence[Equilibrium], cycles: list[Floats]) -> Integers:
    spots, labels = spots_of(network, inputs), np.full(len(inputs), UNRESOLVED)
    for cycle in cycles:
        labels[_beside(network, inputs, cycle)] = CYCLE
    marks = spots_of(network, np.array([point.inputs for point in equilibria]).reshape(-1, 2))
    for index, point in enumerate(equilibria):
        if point.kind is Kind.STABLE:
            # Beside a fold, the edge of the basin is as near as the saddle.
            room = np.linalg.norm(np.delete(marks, index, axis=0) - marks[index], axis=1).min(initial=np.inf)
            labels[np.linalg.norm(spots - marks[index], axis=1) < min(_NEAR, room / 10)] = index
    return labels


def _beside(network: Network, inputs: Floats, cycle: Floats) -> np.ndarray:
    distances, _ = KDTree(spots_of(network, cycle)).query(
        spots_of(network, inputs), eps=1, distance_upper_bound=2 * _NEAR
    )
    return np.isfinite(distances)


def _new_cycle(network: Network, astray: Floats, known: list[Floats]) -> Floats | None:
    """One turn in u, if the first of these states is on its way to a cycle that is not yet known."""
    run = simulate(network, astray[0], 200 * network.time_constants.max())
    if not (period := run.outcome.period) or any(_beside(network, run.inputs[-1:], cycle)[0] for cycle in known):
        return None
    return SolveIvp().sample(network, run.inputs[-1], np.linspace(0, period, _CYCLE_POINTS), no_progress, None)
