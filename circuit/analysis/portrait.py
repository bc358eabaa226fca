"""Everything that the phase portrait of two neurons shows. `circuit.plot.portrait` draws it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

import numpy as np
from scipy.interpolate import PchipInterpolator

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
_RIM = np.array([[1, 0.4], [0.62, 1], [-0.1, 1], [-0.72, 1], [-1, 0.62], [-1, 0.05]])
"""Half of the default starts, on a square of side 2; the rest mirror them. None is on a diagonal, where the
separatrix of a symmetric pair lies."""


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
    it has one, and all round the picture. Each goes on until it rests or repeats, whatever the design's duration.
    """
    design = as_design(subject)
    network = design.network
    if network.size != 2:
        raise InputError(
            f"a phase portrait needs exactly 2 neurons, and this network has {network.size}; plot it against time "
            "instead, with `circuit simulate DESIGN --plot FILE` or circuit.plot.waveforms"
        )
    if not isinstance(plane, str) or plane.lower() not in ("v", "u"):
        raise InputError(f"plane: got {quoted(plane)}; expected V (the outputs) or u (the inputs)")
    plane = Plane.INPUTS if plane.lower() == "u" else Plane.OUTPUTS
    given = None if starts is None else _checked_starts(starts)

    equilibria = find_equilibria(network)
    bounds = _bounds(network, plane)
    if given is None:
        given = ([] if design.start is None else [design.start]) + _default_starts(network, plane, bounds, equilibria)
    runs = tuple(simulate(network, start) for start in given)
    if plane is Plane.INPUTS:
        bounds = _widened(bounds, runs)
    return Portrait(
        network,
        design.title,
        plane,
        bounds,
        _landscape(network, plane, bounds, equilibria),
        _flow(network, plane, bounds),
        runs,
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
        with located(f"starts: pair {number}"):
            checked.append(checked_start(row, 2))
    return checked


def _grid(x: Floats, y: Floats) -> Floats:
    """Every pair of an x and a y, in rows, with x running fastest."""
    return np.stack(np.meshgrid(x, y), axis=-1).reshape(-1, 2)


def _rails(network: Network) -> Floats:
    return np.array([np.broadcast_to(rail, 2) for rail in (network.amplifier.low, network.amplifier.high)])


def _bounds(network: Network, plane: Plane) -> Floats:
    """The rails, or in the u plane a box round all that the outputs and the bias can drive the inputs to."""
    if plane is Plane.OUTPUTS:
        return _rails(network)
    driven = network.resistance * (network.weights.product(_grid(*_rails(network).T)) + network.bias)
    middle, half = driven.mean(axis=0), np.ptp(driven, axis=0) / 2
    # A neuron that no synapse feeds is driven to a single value.
    half = 1.3 * np.where(half > 1e-9 * np.abs(middle), half, np.maximum(np.abs(middle), network.amplifier.width))
    return np.array([middle - half, middle + half])


def _widened(bounds: Floats, runs: Sequence[Trajectory]) -> Floats:
    """The box, grown to hold every start. Outside it the flow points inwards, so it then holds the whole runs."""
    starts = np.reshape([run.inputs[0] for run in runs], (-1, 2))
    margin = 0.03 * np.ptp(np.vstack([bounds, starts]), axis=0)
    points = np.vstack([bounds, starts - margin, starts + margin])
    return np.array([points.min(axis=0), points.max(axis=0)])


def _default_starts(network: Network, plane: Plane, bounds: Floats, equilibria: Sequence[Equilibrium]) -> list[Floats]:
    middle, half = bounds.mean(axis=0), np.ptp(bounds, axis=0) / 2
    # Where nothing is stable, all runs end on one cycle, and many of them would only hide it.
    rim = _RIM if any(point.kind in (Kind.STABLE, Kind.MARGINAL) for point in equilibria) else _RIM[::3]
    positions = [middle + 0.9 * half * np.vstack([rim, -rim])]
    # No run from the rim comes near a source: a spiral needs one run of its own, and a node one to each side.
    for source in (point for point in equilibria if point.kind is Kind.UNSTABLE):
        offsets = np.array([[0.1, 0.07], [-0.07, 0.1], [-0.1, -0.07], [0.07, -0.1]])
        offsets = offsets[:1] if source.eigenvalues.imag.any() else offsets
        beside = plane.position(network, source.inputs) + half * offsets
        positions.append(np.clip(beside, middle - 0.98 * half, middle + 0.98 * half))
    return list(plane.inputs_at(network, np.vstack(positions)))


def _landscape(network: Network, plane: Plane, bounds: Floats, equilibria: Sequence[Equilibrium]) -> Landscape:
    even = np.linspace(bounds[0], bounds[1], _ENERGY_POINTS)
    if plane is Plane.OUTPUTS:
        positions, inputs = even, plane.inputs_at(network, even)
    else:
        # At high gain the whole landscape lies in the knees, which an even grid in u steps over.
        knees = Plane.OUTPUTS.inputs_at(network, np.linspace(*_rails(network), _ENERGY_POINTS // 2))
        positions = inputs = np.vstack([even, np.clip(knees, *bounds)])
    (x, columns), (y, rows) = (np.unique(axis, return_index=True) for axis in positions.T)
    energies = (network.balanced or network).energy(_grid(inputs[columns, 0], inputs[rows, 1])).reshape(len(y), len(x))
    if network.balanced is None:
        # These equilibria are not the wells and passes of this energy.
        return Landscape(x, y, energies, EnergyKind.NO_GUARANTEE, _levels(energies, ()))
    kind = EnergyKind.PLAIN if network.balanced is network else EnergyKind.WEIGHTED
    return Landscape(x, y, energies, kind, _levels(energies, equilibria))


def _levels(energies: Floats, equilibria: Sequence[Equilibrium]) -> Floats:
    """Even steps in √(E − E_min), which ring a parabolic well evenly, adjusted to pass through the saddles."""
    wells = sorted(point.energy for point in equilibria if point.kind is Kind.STABLE)
    passes = sorted(point.energy for point in equilibria if point.kind is Kind.SADDLE)
    # The top few percent are left out, because an arctan's energy grows without bound at the rails.
    floor, top = min([energies.min(), *wells]), max([np.quantile(energies, 0.97), *passes])
    if top - floor <= 1e-12 * abs(floor):
        return np.empty(0)

    def rank(energy: float) -> float:
        return _LEVELS * float(np.sqrt((energy - floor) / (top - floor)))

    ranks: list[float] = []
    for candidate in [*map(rank, passes), *range(1, _LEVELS + 1)]:
        if all(abs(candidate - taken) > 0.6 for taken in ranks):
            ranks.append(candidate)
    levels = [floor + (top - floor) * (taken / _LEVELS) ** 2 for taken in ranks]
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
