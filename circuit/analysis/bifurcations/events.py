"""What happens between two samples of a curve: where it turns or changes stability, and what kind of point that is."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from circuit.analysis.bifurcations.diagram import PointKind
from circuit.analysis.bifurcations.equations import LEVEL, SAME, Equations, Sample, between
from circuit.arrays import Floats

_SHARES = np.linspace(0, 1, 17)


@dataclass(frozen=True, eq=False)
class Event(Sample):
    """A special point as one curve sees it. Other curves through it may see less."""

    kind: PointKind
    multiplicity: int = 1
    frequency: float | None = None
    crossing: bool = False
    """The curve goes straight on while real modes change sign, which is the best view of a branch point."""
    corner: bool = False


def turns(first: Sample, second: Sample) -> bool:
    return bool((first.tangent[-1] > 0) != (second.tangent[-1] > 0))


def _rise(first: Sample, second: Sample, share: Floats | float) -> Floats:
    """The parameter's slope along the cubic of `between`."""
    mean = (second.spot[-1] - first.spot[-1]) / np.linalg.norm(second.spot - first.spot)
    before, after = first.tangent[-1], second.tangent[-1]
    return before + share * (after - before + 3 * (1 - share) * (2 * mean - before - after))


def hides_folds(first: Sample, second: Sample) -> bool:
    """Whether the curve seems to turn back and forward again, as it does beside a cusp."""
    return not turns(first, second) and bool(
        np.any(_rise(first, second, _SHARES) * np.sign(first.tangent[-1]) < -LEVEL)
    )


def _first_where(changed: Callable[[float], bool], low: float, resolution: float) -> float:
    high = 1.0
    while high - low > resolution:
        middle = (low + high) / 2
        low, high = (low, middle) if changed(middle) else (middle, high)
    return high


def _growing(equations: Equations, first: Sample, second: Sample, share: float, before: int) -> int:
    return equations.growing(equations.linearised(between(first, second, share), first.box)[1], before)


def first_change(equations: Equations, first: Sample, second: Sample, resolution: float) -> float:
    """The share of the way at which the curve turns, or else at which stability changes.

    It is sought on the cubic between the samples, because at a branch point Newton's method loses half its digits.
    """
    if turns(first, second):
        return _first_where(lambda at: bool((_rise(first, second, at) > 0) != (first.tangent[-1] > 0)), 0, resolution)
    return _next_crossing(equations, first, second, 0, first.growing, resolution)


def _next_crossing(
    equations: Equations, first: Sample, second: Sample, past: float, before: int, resolution: float
) -> float:
    return _first_where(lambda at: _growing(equations, first, second, at, before) != before, past, resolution)


def events_between(equations: Equations, first: Sample, second: Sample) -> list[Event]:
    """For samples that are close together."""
    if turns(first, second):
        spot = between(first, second, first_change(equations, first, second, 1e-10))
        change = abs(second.growing - first.growing)
        if change and (exact := equations.corrected(spot, first.tangent, first.box)):
            spot = exact.spot if np.abs(exact.spot - spot).max() < SAME else spot
        # A curve that turns and stays as stable as it was is the bent one of a pitchfork.
        kind = PointKind.FOLD if change else PointKind.PITCHFORK
        return [Event(spot, _heading(first, second), first.box, first.growing, kind, max(change, 1))]
    events, past, before = [], 0.0, first.growing
    while before != second.growing and past < 1:
        share = _next_crossing(equations, first, second, past, before, 1e-10)
        past = share + SAME / float(np.linalg.norm(second.spot - first.spot))  # modes that cross together count as one
        after = _growing(equations, first, second, past, second.growing) if past < 1 else second.growing
        if after != before:
            sample = Sample(between(first, second, share), _heading(first, second), first.box, after)
            events.append(_crossing(equations, sample, abs(after - before)))
        before = after
    return events


def _heading(first: Sample, second: Sample) -> Floats:
    return (first.tangent + second.tangent) / np.linalg.norm(first.tangent + second.tangent)


def _crossing(equations: Equations, at: Sample, count: int) -> Event:
    """The kind of a point at which `count` modes change sign and the curve goes on."""
    _, matrix = equations.linearised(at.spot, at.box)
    modes = equations.modes(matrix)
    angular = float(np.abs(modes[np.argsort(np.abs(modes.real))[:count]].imag).max())
    if count > 1 and angular * equations.parameter.network.time_constants.max() > 1e-4:
        return Event(**vars(at), kind=PointKind.HOPF, multiplicity=count // 2, frequency=angular / (2 * math.pi))
    # At a pitchfork the equations have no square term along the modes that cross.
    left, right = null_vectors(matrix, count)
    bends = [
        equations.linearised(at.spot + nudge, at.box)[1] - equations.linearised(at.spot - nudge, at.box)[1]
        for nudge in 1e-5 * right
    ]
    square = max(np.abs(left @ bend @ right.T).max() for bend in bends) / 2e-5
    kind = PointKind.PITCHFORK if square < 1e-4 else PointKind.TRANSCRITICAL if count == 1 else PointKind.BRANCH
    return Event(**vars(at), kind=kind, multiplicity=count, crossing=True)


def null_vectors(matrix: Floats, count: int) -> tuple[Floats, Floats]:
    """In rows: the Jacobian's left ones, and its right ones as changes of a spot."""
    left, _, right = np.linalg.svd(matrix[:, :-1])
    return left.T[-count:], np.column_stack([right[-count:], np.zeros(count)])
