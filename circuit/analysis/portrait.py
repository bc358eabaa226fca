"""Everything that the phase portrait of two neurons shows. `circuit.plot.portrait` draws it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

import numpy as np
from scipy.interpolate import PchipInterpolator
from scipy.spatial import KDTree

from circuit.analysis.search import find_equilibria
from circuit.arrays import Floats
from circuit.design import Design, as_design, checked_start
from circuit.errors import InputError, located, quoted
from circuit.network import Network
from circuit.solvers import simulate
from circuit.stability import Equilibrium, Kind
from circuit.trajectory import Trajectory
from circuit.units import Values

_ENERGY_POINTS = 201
_FLOW_POINTS = 16
_LEVELS = 16
_MOST_RUNS = 14
_MOST_SAMPLES = 40_000
"""Past this many, the runs are long spirals, and more of them would only take time and hide the picture."""
_CLEARANCE = 0.15
"""Default runs are added until no point is farther than this share of the picture from one."""


class Plane(StrEnum):
    """The coordinates of a portrait."""

    OUTPUTS = "V"
    INPUTS = "u"

    def position(self, network: Network, inputs: Floats) -> Floats:
        return network.amplifier(inputs) if self is Plane.OUTPUTS else inputs

    def velocity(self, network: Network, inputs: Floats) -> Floats:
        return network.field(inputs) * (network.amplifier.slope(inputs) if self is Plane.OUTPUTS else 1.0)

    def inputs_at(self, network: Network, positions: Floats) -> Floats:
        if self is Plane.INPUTS:
            return positions
        amplifier = network.amplifier
        inset = 1e-6 * amplifier.swing  # no finite u gives the rails themselves
        return amplifier.input_for(np.clip(positions, amplifier.low + inset, amplifier.high - inset))


class EnergyKind(StrEnum):
    PLAIN = "plain"
    WEIGHTED = "weighted"
    """Of `Network.balanced`. It never rises either."""
    NO_GUARANTEE = "no-guarantee"
    """Of the weights' symmetric part. Trajectories may climb it."""


@dataclass(frozen=True, eq=False)
class Landscape:
    """The energy over a grid, in watts: `energies[row, column]` is at (`x[column]`, `y[row]`)."""

    x: Floats
    y: Floats
    energies: Floats
    kind: EnergyKind
    levels: Floats
    """Rising energies whose contours show every well. They are not evenly spaced."""


@dataclass(frozen=True, eq=False)
class Flow:
    """Points of the plane, one in each row, and the velocity at each in V/s."""

    positions: Floats
    velocities: Floats


@dataclass(frozen=True, eq=False, repr=False)
class Portrait:
    network: Network
    title: str
    plane: Plane
    bounds: Floats
    """The lower left and the upper right corner, in volts."""
    landscape: Landscape
    flow: Flow
    runs: tuple[Trajectory, ...]
    paths: tuple[Floats, ...]
    """Each run in the plane, a point in each row, close enough to be joined by straight lines."""
    equilibria: tuple[Equilibrium, ...]

    def positions(self, kind: Kind) -> Floats:
        """Where the equilibria of one kind lie in the plane, one in each row."""
        inputs = [point.inputs for point in self.equilibria if point.kind is kind]
        return self.plane.position(self.network, np.reshape(inputs, (-1, 2)))

    def __repr__(self) -> str:
        return f"<Portrait in the {self.plane} plane: {len(self.equilibria)} equilibria, {len(self.runs)} runs>"


def phase_portrait(
    subject: Network | Design, plane: str = "V", starts: Sequence[Values] | Floats | None = None
) -> Portrait:
    """The energy, flow, trajectories and equilibria of two neurons, in the plane of their outputs V or inputs u.

    Each of `starts` is a pair of inputs u, whichever the plane. Without them, runs begin at the design's own start, if
    it has one, and all over the picture. They show where starts lead, so the design's duration is not used.
    With a schedule, it shows the network after the schedule's end, and its title says so.
    """
    design = as_design(subject)
    network = design.after_schedule().network
    if network.size != 2:
        raise InputError(
            f"a phase portrait needs exactly 2 neurons, and this network has {network.size}; plot it against time "
            "instead, with `circuit simulate DESIGN --plot FILE` or circuit.plot.waveforms"
        )
    if not isinstance(plane, str) or plane.lower() not in ("v", "u"):
        raise InputError(f"plane: got {quoted(plane)}; expected V (the outputs) or u (the inputs)")
    plane = Plane.INPUTS if plane.lower() == "u" else Plane.OUTPUTS
    own = [] if design.start is None else [design.start]
    given = own if starts is None else _checked_starts(starts)

    equilibria = find_equilibria(network)
    bounds = _bounds(network, plane, given)
    duration = _duration(network, equilibria)
    runs = [simulate(network, start, duration) for start in given]
    if starts is None:
        runs += _spread_runs(network, plane, bounds, runs, equilibria, duration)
    return Portrait(
        network,
        f"{design.title} (after the schedule's end)".lstrip() if design.schedule else design.title,
        plane,
        bounds,
        _landscape(network, plane, bounds, equilibria),
        _flow(network, plane, bounds),
        tuple(runs),
        tuple(_path(run, plane, bounds) for run in runs),
        equilibria,
    )


def _checked_starts(starts: object) -> list[Floats]:
    rows = starts.tolist() if isinstance(starts, np.ndarray) else starts
    # A bare pair would otherwise pass for two starts with one voltage each.
    if not isinstance(rows, list | tuple) or not all(isinstance(row, list | tuple | np.ndarray) for row in rows):
        raise InputError(f"starts: got {quoted(rows)}; expected a list of pairs, such as [[0.3, -0.2], [0.1, 0.5]]")
    checked = []
    for number, row in enumerate(rows, 1):
        with located(f"trajectory {number}"):
            checked.append(checked_start(row, 2))
    return checked


def _grid(x: Floats, y: Floats) -> Floats:
    """Every pair of an x and a y, in rows, with x running fastest."""
    return np.stack(np.meshgrid(x, y), axis=-1).reshape(-1, 2)


def _rails(network: Network) -> Floats:
    return np.array([np.broadcast_to(rail, 2) for rail in (network.amplifier.low, network.amplifier.high)])


def _bounds(network: Network, plane: Plane, starts: Sequence[Floats]) -> Floats:
    """The rails, or in the u plane a box round the starts and all that the outputs can drive the inputs to.

    On the edges of that box the flow points inwards, so it holds the whole of every run.
    """
    if plane is Plane.OUTPUTS:
        return _rails(network)
    driven = network.resistance * (network.weights.product(_grid(*_rails(network).T)) + network.bias)
    middle, half = driven.mean(axis=0), np.ptp(driven, axis=0) / 2
    # A neuron that no synapse feeds is driven to a single value.
    half = 1.3 * np.where(half > 1e-9 * np.abs(middle), half, np.maximum(np.abs(middle), network.amplifier.width))
    points = np.vstack([middle - half, middle + half, *(middle + 1.08 * (start - middle) for start in starts)])
    return np.array([points.min(axis=0), points.max(axis=0)])


def _duration(network: Network, equilibria: Sequence[Equilibrium]) -> float | None:
    """None, for runs that go on until their outcome is clear, except near a Hopf bifurcation, where that never is."""
    slowest = network.time_constants.max()
    rates = slowest * np.array([point.eigenvalues[0] for point in equilibria])
    creeping_spiral = (rates.imag != 0) & (np.abs(rates.real) < 0.05)
    return float(60 * slowest) if creeping_spiral.any() else None


def _spread_runs(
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
    candidates = bounds.mean(axis=0) + span * _grid(np.linspace(-0.45, 0.45, 16), np.linspace(-0.42, 0.42, 12))

    def clearance(points: Floats) -> Floats:
        return KDTree(points / span).query(candidates / span)[0]

    marks = [plane.position(network, point.inputs) for point in equilibria]
    room = clearance(np.vstack([bounds[0] - span, *marks, *(_path(run, plane, bounds) for run in given)]))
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
                room = np.minimum(room, clearance(_path(runs[-1], plane, bounds)))
    return runs


def _landscape(network: Network, plane: Plane, bounds: Floats, equilibria: Sequence[Equilibrium]) -> Landscape:
    even = np.linspace(bounds[0], bounds[1], _ENERGY_POINTS)
    if plane is Plane.OUTPUTS:
        positions, inputs = even, plane.inputs_at(network, even)
    else:
        # At high gain the whole landscape lies in the knees, which an even grid in u steps over.
        low, high = _rails(network)
        knees = Plane.OUTPUTS.inputs_at(network, np.linspace(low, high, _ENERGY_POINTS // 2))
        positions = inputs = np.vstack([even, np.clip(knees, *bounds)])
    (x, columns), (y, rows) = (np.unique(axis, return_index=True) for axis in positions.T)
    energies = (network.balanced or network).energy(_grid(inputs[columns, 0], inputs[rows, 1])).reshape(len(y), len(x))
    if network.balanced is None:
        # These equilibria are not the wells and passes of this energy.
        return Landscape(x, y, energies, EnergyKind.NO_GUARANTEE, _levels(energies, ()))
    kind = EnergyKind.PLAIN if network.balanced is network else EnergyKind.WEIGHTED
    return Landscape(x, y, energies, kind, _levels(energies, equilibria))


def _levels(energies: Floats, equilibria: Sequence[Equilibrium]) -> Floats:
    """Energies that crowd towards the lowest as far as the landscape does, pass through saddles and ring each well."""
    wells = sorted(point.energy for point in equilibria if point.kind is Kind.STABLE)
    passes = sorted(point.energy for point in equilibria if point.kind is Kind.SADDLE)
    # The top few percent are left out, because an arctan's energy grows without bound at the rails.
    floor, top = min([energies.min(), *wells]), max([np.quantile(energies, 0.97), *passes])
    if top - floor <= 1e-12 * abs(floor):
        return np.empty(0)
    # This power of the rank puts half of the levels below the median energy.
    power = -np.log2(np.clip((np.median(energies) - floor) / (top - floor), 0.2, 0.5))

    def rank(energy: float) -> float:
        return _LEVELS * float(max(energy - floor, 0) / (top - floor)) ** (1 / power)

    ranks: list[float] = []
    for candidate in [*map(rank, passes), *range(1, _LEVELS + 1)]:
        if all(abs(candidate - taken) > 0.6 for taken in ranks):
            ranks.append(candidate)
    levels = [floor + (top - floor) * (taken / _LEVELS) ** power for taken in ranks]
    for well in wells:
        depth = next((energy - well for energy in passes if energy > well), 0.0)
        if depth and not any(0.1 < (level - well) / depth < 0.9 for level in levels):
            levels.append(well + depth / 2)
    # Saturated amplifiers make plateaus, and a contour exactly at the height of one would trace its rounding.
    return np.unique(np.array(levels) - 1e-9 * (np.array(levels) - floor))


def _flow(network: Network, plane: Plane, bounds: Floats) -> Flow:
    shares = (np.arange(_FLOW_POINTS) + 0.5) / _FLOW_POINTS
    axes = bounds[0] + np.outer(shares, bounds[1] - bounds[0])
    return Flow(_grid(*axes.T), plane.velocity(network, _grid(*plane.inputs_at(network, axes).T)))


def _path(run: Trajectory, plane: Plane, bounds: Floats) -> Floats:
    """The run with points added between the solver's steps, one of which can carry V from rail to rail."""
    finite = np.isfinite(run.inputs).all(axis=1)
    times, inputs = run.times[finite], run.inputs[finite]
    points = plane.position(run.network, inputs)
    if len(times) < 2:
        return points
    times = times / times[-1]
    with np.errstate(over="ignore"):  # PCHIP divides by slopes that vanish as the run comes to rest
        between = PchipInterpolator(times, inputs)
    for _ in range(40):
        long = np.flatnonzero(np.any(np.abs(np.diff(points, axis=0)) > 0.005 * (bounds[1] - bounds[0]), axis=1))
        if not long.size:
            break
        halfway = (times[long] + times[long + 1]) / 2
        times = np.insert(times, long + 1, halfway)
        points = np.insert(points, long + 1, plane.position(run.network, between(halfway)), axis=0)
    return points
