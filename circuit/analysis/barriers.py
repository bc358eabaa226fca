"""The lowest pass out of each stable state. It is a saddle with one growing mode, whose two ways down part."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree

from circuit.analysis.grouping import group_states
from circuit.arrays import Floats, Progress
from circuit.network import Network
from circuit.solvers.ensemble import simulate_many
from circuit.stability import Equilibrium, Kind

_PUSH = 1e-2


def lowest_passes(
    network: Network, everything: Sequence[Equilibrium], states: Floats, progress: Progress
) -> list[Equilibrium | None]:
    """For each of the stable `states`, the saddle of least energy that leads from it to another, if any does."""
    passes: list[Equilibrium | None] = [None] * len(states)
    saddles = [p for p in everything if p.kind is not Kind.STABLE and np.count_nonzero(p.eigenvalues.real > 0) == 1]
    if not saddles:
        return passes
    saddles.sort(key=lambda saddle: saddle.energy)
    inputs, scale = np.array([saddle.inputs for saddle in saddles]), network.input_scale
    room = KDTree([point.inputs / scale for point in everything]).query(inputs / scale, [2], p=np.inf)[0]
    # The blur tips a run off any symmetry that would carry it onto another saddle.
    ways = np.array([_way_out(saddle) for saddle in saddles]) * np.random.default_rng(0).uniform(
        0.99, 1.01, inputs.shape
    )
    pushes = scale * ways * np.minimum(_PUSH, room / 10)
    ends = simulate_many(network, np.vstack([inputs + pushes, inputs - pushes]), progress=progress)
    _, labels = group_states(network, np.vstack([states, ends.inputs]))
    index = {label: at for at, label in enumerate(labels[: len(states)])}
    for saddle, one, other in zip(saddles, *labels[len(states) :].reshape(2, -1), strict=True):
        for at in (index[label] for label in (one, other) if label in index and one != other):
            passes[at] = passes[at] or saddle
    return passes


def _way_out(saddle: Equilibrium) -> Floats:
    """The growing mode, in units of each neuron's scale."""
    values, vectors = np.linalg.eig(sparse.coo_array(saddle.network.jacobian(saddle.inputs)).toarray())
    way = vectors[:, np.argmax(values.real)].real / saddle.network.input_scale
    return way / np.abs(way).max()
