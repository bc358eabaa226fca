"""The plane of two neurons: its coordinates, the part worth showing, and the flow and paths in it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

import numpy as np
from scipy.interpolate import PchipInterpolator

from circuit.arrays import Floats
from circuit.errors import InputError, quoted
from circuit.network import Network


class Plane(StrEnum):
    """The coordinates of a portrait."""

    OUTPUTS = "V"
    INPUTS = "u"

    @classmethod
    def named(cls, name: object) -> Plane:
        if not isinstance(name, str) or name.lower() not in ("v", "u"):
            raise InputError(f"plane: got {quoted(name)}; expected V (the outputs) or u (the inputs)")
        return cls.INPUTS if name.lower() == "u" else cls.OUTPUTS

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


@dataclass(frozen=True, eq=False)
class Flow:
    """Points of the plane, one in each row, and the velocity at each in V/s."""

    positions: Floats
    velocities: Floats


def grid(x: Floats, y: Floats) -> Floats:
    """Every pair of an x and a y, in rows, with x running fastest."""
    return np.stack(np.meshgrid(x, y), axis=-1).reshape(-1, 2)


def rails(network: Network) -> Floats:
    return np.array([np.broadcast_to(rail, network.size) for rail in (network.amplifier.low, network.amplifier.high)])


def bounds_for(network: Network, plane: Plane, starts: Sequence[Floats] = ()) -> Floats:
    """The rails, or in the u plane a box round the starts and all that the outputs can drive the inputs to.

    On the edges of that box the flow points inwards, so it holds the whole of every run.
    """
    if plane is Plane.OUTPUTS:
        return rails(network)
    driven = network.resistance * (network.weights.product(grid(*rails(network).T)) + network.bias)
    middle, half = driven.mean(axis=0), np.ptp(driven, axis=0) / 2
    # A neuron that no synapse feeds is driven to a single value.
    half = 1.3 * np.where(half > 1e-9 * np.abs(middle), half, np.maximum(np.abs(middle), network.amplifier.width))
    points = np.vstack([middle - half, middle + half, *(middle + 1.08 * (start - middle) for start in starts)])
    return np.array([points.min(axis=0), points.max(axis=0)])


def cell_centres(bounds: Floats, count: int) -> Floats:
    """The middles of `count` equal cells along each axis: x in the first column and y in the second."""
    return bounds[0] + np.outer((np.arange(count) + 0.5) / count, bounds[1] - bounds[0])


def flow_over(network: Network, plane: Plane, bounds: Floats, count: int = 16) -> Flow:
    axes = cell_centres(bounds, count)
    return Flow(grid(*axes.T), plane.velocity(network, grid(*plane.inputs_at(network, axes).T)))


def path_through(network: Network, plane: Plane, bounds: Floats, times: Floats, inputs: Floats) -> Floats:
    """A run with points added between the solver's steps, one of which can carry V from rail to rail."""
    finite = np.isfinite(inputs).all(axis=1)
    times, inputs = times[finite], inputs[finite]
    points = plane.position(network, inputs)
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
        points = np.insert(points, long + 1, plane.position(network, between(halfway)), axis=0)
    return points
