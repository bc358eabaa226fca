"""The phase portrait. It is drawn in layers, from the energy at the back to the equilibria at the front."""

from __future__ import annotations

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import BoundaryNorm, LinearSegmentedColormap
from matplotlib.lines import Line2D
from matplotlib.patches import FancyArrowPatch

from circuit.analysis.portrait import EnergyKind, Plane, Portrait
from circuit.arrays import Floats
from circuit.errors import InputError, quoted
from circuit.plot.style import GREY, INK, VERMILION, YELLOW, axes_for, label_axis, set_title
from circuit.stability import Kind
from circuit.trajectory import Status
from circuit.units import VOLT, WATT

_DEPTHS = LinearSegmentedColormap.from_list(
    "depths", [(0, "#62a0d0"), (0.2, "#a3c9e5"), (0.55, "#d5e7f3"), (1, "#fbfcfd")]
)
_ENERGY_NAMES = {
    EnergyKind.PLAIN: "Energy $E$",
    EnergyKind.WEIGHTED: "Weighted energy $E$",
    EnergyKind.NO_GUARANTEE: "Energy of the symmetric part: no guarantee that it falls",
}
_MARKS = {
    Kind.STABLE: ("Stable state", "o", 12, INK, "white"),
    Kind.SADDLE: ("Saddle", "X", 13, YELLOW, INK),
    Kind.UNSTABLE: ("Unstable point", "o", 10, "white", INK),
    Kind.MARGINAL: ("Marginal point", "D", 9, "#bbbbbb", INK),
}
"""The name, shape, size, fill and edge of each kind's mark. They differ in black and white too."""


def portrait(portrait: Portrait, ax: Axes | None = None) -> Axes:
    """Draw what `phase_portrait` computed."""
    if not isinstance(portrait, Portrait):
        raise InputError(f"got {quoted(portrait)}; expected the Portrait that phase_portrait returns")
    ax = axes_for(ax, 7.4, 7.0)
    _draw_frame(ax, portrait)
    _draw_energy(ax, portrait)
    flow = _draw_flow(ax, portrait)
    paths = _draw_paths(ax, portrait)
    handles = [*_draw_equilibria(ax, portrait), *paths, flow]
    ax.legend(
        handles=handles,
        loc="upper center",
        bbox_to_anchor=(0.5, 0),
        borderaxespad=4.2,  # in font sizes, so that it clears the axis label on axes of any size
        ncols=len(handles) if len(handles) <= 5 and ax.bbox.width > 5 * ax.figure.dpi else 3,
        frameon=False,
        columnspacing=1.4,
        handlelength=1.6,
        handletextpad=0.5,
        labelspacing=0.8,
    )
    set_title(ax, portrait.title)
    return ax


def _draw_frame(ax: Axes, portrait: Portrait) -> None:
    low, high = portrait.bounds
    # Stable states and whole stretches of a run can lie on the rails, where the frame would cut them in half.
    margin = 0.035 * (high - low) * (portrait.plane is Plane.OUTPUTS)
    ax.set_xlim(low[0] - margin[0], high[0] + margin[0])
    ax.set_ylim(low[1] - margin[1], high[1] + margin[1])
    ax.set_box_aspect(1)
    ax.grid(False)
    ax.locator_params(nbins=6, steps=[1, 2, 2.5, 5, 10])
    name = "Output" if portrait.plane is Plane.OUTPUTS else "Input"
    for number, (axis, ends) in enumerate(zip((ax.xaxis, ax.yaxis), portrait.bounds.T, strict=True), 1):
        label_axis(axis, f"{name} ${portrait.plane}_{number}$", VOLT, np.abs(ends).max())
        axis.label.set_fontsize("large")


def _draw_energy(ax: Axes, portrait: Portrait) -> None:
    landscape = portrait.landscape
    if len(levels := landscape.levels) < 2:
        return
    grid = landscape.x, landscape.y, landscape.energies
    # Shades go by the level's rank, not its energy, or a shallow well would have the colour of its surroundings.
    norm = BoundaryNorm(levels, _DEPTHS.N, extend="both")
    shades = ax.contourf(*grid, levels=levels, cmap=_DEPTHS, norm=norm, extend="both", zorder=0)
    ax.contour(*grid, levels=levels, colors="#35658c", linewidths=0.5, linestyles="solid", alpha=0.6, zorder=1)
    bar = ax.figure.colorbar(shades, cax=ax.inset_axes((1.03, 0, 0.035, 1)), ticks=levels[::2])
    label_axis(bar.ax.yaxis, _ENERGY_NAMES[landscape.kind], WATT, np.abs(levels).max(), np.diff(levels).min() / 4)
    bar.minorticks_off()


def _draw_flow(ax: Axes, portrait: Portrait) -> Line2D:
    """Arrows of one length, since speeds span decades."""
    span = np.ptp(portrait.bounds, axis=0)
    speeds = np.hypot(*(portrait.flow.velocities / span).T)
    moving = speeds > 1e-12 * speeds.max()
    arrows = 0.032 * portrait.flow.velocities[moving] / speeds[moving, None]
    ax.quiver(
        *portrait.flow.positions[moving].T,
        *arrows.T,
        angles="xy",
        scale_units="xy",
        scale=1,
        pivot="middle",
        color=INK,
        alpha=0.45,
        width=0.0024,
        headwidth=4.5,
        headlength=5,
        zorder=2,
    )
    return Line2D([], [], color=GREY, marker=r"$\rightarrow$", markersize=13, mew=0, linestyle="none", label="Flow")


def _draw_paths(ax: Axes, portrait: Portrait) -> list[Line2D]:
    if not portrait.paths:
        return []
    span = np.ptp(portrait.bounds, axis=0)
    starts = np.array([path[0] for path in portrait.paths])
    taken = np.vstack([starts, *map(portrait.positions, Kind)]) / span
    for path in portrait.paths:
        (line,) = ax.plot(*path.T, color=VERMILION, linewidth=1.6, zorder=3, label="Trajectory")
        if (head := _arrowhead(path / span, taken)) is not None:
            taken = np.vstack([taken, head[1]])
            tail, tip = map(tuple, head * span)
            style = "-|>,head_length=8,head_width=3.4"
            ax.add_patch(
                FancyArrowPatch(tail, tip, arrowstyle=style, shrinkA=0, shrinkB=0, color=VERMILION, lw=0, zorder=3)
            )
    (marks,) = ax.plot(*starts.T, "s", ms=5.5, color=VERMILION, mec="white", mew=0.8, zorder=4, label="Start")
    # Unmarked, the last turn of a spiral that was cut short would pass for a cycle.
    unfinished = (Status.UNSETTLED, Status.FAILED)
    ends = [path[-1] for path, run in zip(portrait.paths, portrait.runs, strict=True) if run.status in unfinished]
    if not ends:
        return [line, marks]
    return [line, marks, *ax.plot(*np.transpose(ends), ".", ms=7, color=INK, zorder=4, label="Ends unsettled")]


def _arrowhead(path: Floats, taken: Floats) -> Floats | None:
    """The tail and tip of an arrowhead early on a path and clear of other marks, in shares of the picture's size."""
    along = np.concatenate([[0], np.cumsum(np.hypot(*np.diff(path, axis=0).T))])
    length = 0.022
    if along[-1] < 3 * length:
        return None
    first = min(0.2, along[-1] / 2 + length / 2)
    places = np.linspace(first, min(along[-1], first + 1), 50)
    tails, tips = (np.column_stack([np.interp(at, along, axis) for axis in path.T]) for at in (places - length, places))
    clearance = np.linalg.norm(tips[:, None] - taken, axis=-1).min(axis=1)
    straight = np.hypot(*(tips - tails).T) > 0.97 * length
    best = np.argmax(np.minimum(clearance, 2 * length) * straight)
    return np.array([tails[best], tips[best]])


def _draw_equilibria(ax: Axes, portrait: Portrait) -> list[Line2D]:
    lines = []
    for kind, (name, shape, size, fill, edge) in _MARKS.items():
        if len(points := portrait.positions(kind)):
            lines += ax.plot(*points.T, shape, ms=size, mfc=fill, mec=edge, mew=1.2, zorder=5, label=name)
    return lines
