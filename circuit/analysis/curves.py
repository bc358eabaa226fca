"""The nullclines, separatrices and lines of equilibria of two neurons, quickly enough to follow a slider.

A curve is an array with a point of the plane in each row, to be joined by straight lines.
"""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np
from contourpy import contour_generator
from scipy.integrate import LSODA

from circuit.analysis.plane import Plane, bounds_for, grid, path_through, rails
from circuit.arrays import Floats
from circuit.network import Network
from circuit.stability import Equilibrium, Kind

_KNEE_POINTS, _EVEN_POINTS = 300, 100
_OFFSET = 1e-4
"""How far from its saddle a separatrix is taken up. Backwards in time, any error there shrinks."""
_MOST_STEPS = 1500
"""A separatrix that unwinds from a cycle has no end."""


def nullclines(network: Network, plane: Plane, bounds: Floats) -> tuple[list[Floats], list[Floats]]:
    """For each neuron, every branch of the curve on which du_i/dt = 0."""
    # The search is in u for both planes, since the rails of V hide whole branches. Its grid crowds into the knees.
    low, high = rails(network)
    shares = (1 - np.cos(np.linspace(0, np.pi, _KNEE_POINTS))) / 2
    knees = Plane.OUTPUTS.inputs_at(network, low + np.outer(shares, high - low))
    box = bounds if plane is Plane.INPUTS else bounds_for(network, Plane.INPUTS)
    axes = np.vstack([np.linspace(box[0], box[1], _EVEN_POINTS), knees])
    axes = np.sort(np.clip(axes, *box) if plane is Plane.INPUTS else axes, axis=0)
    # Each current is a function of u_1 plus one of u_2, so two lines through the grid give all of it.
    centre = box.mean(axis=0)
    along_x, along_y = (network.currents(np.where(moving, axes, centre)) for moving in np.eye(2, dtype=bool))
    along_y -= network.currents(centre)

    def branches(neuron: int) -> list[Floats]:
        currents = along_x[:, neuron] + along_y[:, neuron, None]
        # Where the current vanishes over a whole area, a contour at exactly zero would trace its rounding.
        level = 1e-13 * network.reach[neuron] / network.resistance[neuron]
        lines = contour_generator(axes[:, 0], axes[:, 1], currents).lines(level)
        return [plane.position(network, np.asarray(line)) for line in lines]

    return branches(0), branches(1)


def continuum(network: Network, extent: Floats, plane: Plane) -> list[Floats]:
    """The line of equilibria inside a box of u. Where they fill the box, its closed outline."""

    def at_rest(inputs: Floats) -> np.ndarray:
        scale = np.maximum(network.reach, network.input_scale)
        return np.all(np.abs(network.resistance * network.currents(inputs)) < 1e-5 * scale, axis=1)

    middle = extent.mean(axis=0)
    corners = grid(*extent.T)[[0, 1, 3, 2, 0]]
    if at_rest((corners + middle) / 2).all():
        return [plane.position(network, corners)]
    box = extent + np.outer([-1e-3, 1e-3], network.input_scale)
    pieces = []
    for branches in nullclines(network, Plane.INPUTS, box):
        for branch in branches:
            cuts = np.flatnonzero(np.diff(at_rest(branch), prepend=False, append=False))
            pieces += [plane.position(network, branch[first:end]) for first, end in cuts.reshape(-1, 2)]
    return pieces


def separatrices(network: Network, equilibria: Iterable[Equilibrium], plane: Plane, bounds: Floats) -> list[Floats]:
    """The two trajectories that end on each saddle, traced backwards from it. They part the basins."""
    # Backwards in time, nothing that has left this box comes back.
    corners = plane.inputs_at(network, bounds)
    box = bounds_for(network, Plane.INPUTS, list(corners))
    curves = []
    for saddle in (point for point in equilibria if point.kind is Kind.SADDLE):
        rates, directions = np.linalg.eig(network.jacobian(saddle.inputs) @ np.eye(2))
        stable = np.argmin(rates.real)
        step = directions[:, stable].real
        step = _OFFSET * step / np.max(np.abs(step) / np.maximum(np.abs(saddle.inputs), network.input_scale))
        duration = 100 * max(network.time_constants.max(), -1 / rates[stable].real)
        for start in (saddle.inputs + step, saddle.inputs - step):
            path = path_through(network, plane, bounds, *_backwards(network, start, duration, box))
            curves.append(np.vstack([plane.position(network, saddle.inputs), path]))
    return curves


def _backwards(network: Network, start: Floats, duration: float, box: Floats) -> tuple[Floats, Floats]:
    """Times, as shares of the duration, and u. At high gain this is stiff: the saddle's fast mode now decays."""
    solver = LSODA(lambda _, u: -duration * network.field(u), 0, start, 1, rtol=1e-6, atol=1e-8 * network.input_scale)
    times, inputs = [0.0], [start]
    (left, bottom), (right, top) = box.tolist()
    for _ in range(_MOST_STEPS):
        solver.step()
        if solver.t > times[-1]:
            times.append(solver.t)
            inputs.append(solver.y)
        if solver.status != "running" or not (left <= solver.y[0] <= right and bottom <= solver.y[1] <= top):
            break
    return np.array(times), np.array(inputs)
