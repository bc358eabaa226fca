"""A portrait that is quick to compute, and axes that show one after another."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from matplotlib.artist import Artist
from matplotlib.axes import Axes

from circuit.analysis import curves
from circuit.analysis.landscape import Degenerate, equilibria
from circuit.analysis.plane import Plane, flow_over, rails
from circuit.analysis.portrait import Layer, Portrait, layers_without
from circuit.analysis.relief import landscape_over
from circuit.analysis.shown_runs import path_of
from circuit.network import Network
from circuit.plot.plane import draw_plane
from circuit.trajectory import Trajectory

PLANE = Plane.OUTPUTS
"""The rails frame this plane, so its axes hold still whatever else changes."""
_PROOF_SECONDS = 1.0


def quick_portrait(network: Network, points: int = 81) -> Portrait:
    """Without basins or runs, and with the energy on a grid of so many `points` a side."""
    found, bounds = equilibria(network, time_limit=_PROOF_SECONDS), rails(network)
    extents = [point.extent for point in found if isinstance(point, Degenerate) and point.continuum]
    return Portrait(
        network=network,
        title="",
        neurons=(1, 2),
        note="",
        plane=PLANE,
        bounds=bounds,
        layers=layers_without(Layer.BASINS),
        landscape=landscape_over(network, PLANE, bounds, found, points),
        flow=flow_over(network, PLANE, bounds),
        runs=(),
        paths=(),
        equilibria=found,
        continua=tuple(line for extent in extents for line in curves.continuum(network, extent, PLANE)),
        nullclines=curves.nullclines(network, PLANE, bounds),
        separatrices=tuple(curves.separatrices(network, found, PLANE, bounds)),
        basins=None,
    )


def with_runs(portrait: Portrait, runs: Sequence[Trajectory]) -> Portrait:
    return replace(portrait, runs=tuple(runs), paths=tuple(path_of(run, PLANE, portrait.bounds) for run in runs))


def census(portrait: Portrait) -> str:
    """As in `3 equilibria, 2 stable`."""
    found = portrait.equilibria
    text = f"{len(found)} equilibri{'um' if len(found) == 1 else 'a'}, {len(found.of_kind('stable'))} stable"
    return text if found.complete else f"{text} (not proved)"


def layers_on(ax: Axes) -> list[Artist]:
    return [*ax.collections, *ax.lines, *ax.patches]


def redraw(ax: Axes, portrait: Portrait, *, scale: bool = False) -> dict[str, Artist]:
    """Draw a portrait in place of the last one, keeping any zoom. It returns the entries for a key, by their labels."""
    old, xlim, ylim = layers_on(ax), ax.get_xlim(), ax.get_ylim()
    for artist in old:
        artist.remove()
    entries = draw_plane(ax, portrait, scale=scale)
    if old:
        ax.set(xlim=xlim, ylim=ylim)
    return {str(entry.get_label()): entry for entry in entries}
