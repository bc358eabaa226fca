"""The energy over the plane of two neurons, and the heights at which to draw its contours."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from circuit.analysis.plane import Plane, grid, rails
from circuit.arrays import Floats
from circuit.network import Network
from circuit.stability import Equilibrium, Kind

_LEVELS = 16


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
    ceiling: float
    """Where to cut off a surface, so that the walls do not dwarf the wells."""


def landscape_over(
    network: Network, plane: Plane, bounds: Floats, equilibria: Sequence[Equilibrium], count: int = 201
) -> Landscape:
    even = np.linspace(bounds[0], bounds[1], count)
    if plane is Plane.OUTPUTS:
        positions, inputs = even, plane.inputs_at(network, even)
    else:
        # At high gain the whole landscape lies in the knees, which an even grid in u steps over.
        low, high = rails(network)
        knees = Plane.OUTPUTS.inputs_at(network, np.linspace(low, high, count // 2))
        positions = inputs = np.vstack([even, np.clip(knees, *bounds)])
    (x, columns), (y, rows) = (np.unique(axis, return_index=True) for axis in positions.T)
    energy = (network.balanced or network).energy
    energies = energy(grid(inputs[columns, 0], inputs[rows, 1])).reshape(len(y), len(x))
    heights = [float(energy(point.inputs)) for point in equilibria]
    kind = EnergyKind.PLAIN if network.balanced is network else EnergyKind.WEIGHTED
    if network.balanced is None:
        # These equilibria are not the wells and passes of this energy.
        kind, equilibria = EnergyKind.NO_GUARANTEE, ()
    return Landscape(x, y, energies, kind, _levels(energies, equilibria), _ceiling(energies, heights, kind))


def _ceiling(energies: Floats, heights: Sequence[float], kind: EnergyKind) -> float:
    """Clear of the `heights` of all the equilibria, so that none is drawn over a hole."""
    highest = max(heights, default=energies.min())
    # Where runs may climb, or no equilibrium is known, nearly all of the surface matters.
    share = 0.97 if kind is EnergyKind.NO_GUARANTEE or not heights else 0.3
    wanted = max(2 * highest - energies.min(), np.quantile(energies, share))
    return float(min(wanted, max(energies.max(), highest)))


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
