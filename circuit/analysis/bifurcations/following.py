"""Pseudo-arclength continuation: one curve of equilibria, round its folds and its corners."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from circuit.analysis.bifurcations.diagram import PointKind
from circuit.analysis.bifurcations.equations import LEVEL, SAME, Equations, Sample, between, lies_between
from circuit.analysis.bifurcations.events import Event, events_between, first_change, hides_folds, null_vectors, turns

_LONGEST, _SHORTEST = 0.12, 1e-9
_BEND = 0.12
"""The most that the tangent may turn in one step, in radians."""
_CLOSE = 1e-3
"""A special point is crossed from this far before it to this far after: close enough to interpolate, yet regular."""
_WIDE = 0.03
"""The same for the bent branches of a multiple pitchfork, which rounding cannot tell apart any closer to it."""
_MOST_SAMPLES = 20_000
_MOST_AT_A_CORNER = 8


@dataclass
class Curve:
    samples: list[Sample]
    """Events are among them. A corner has a sample for each of its sides."""
    closed: bool = False
    lost: bool = False
    """It was given up before its end."""
    offshoots: list[Sample] = field(default_factory=list)
    """Samples of other curves that meet this one."""


def follow(equations: Equations, seed: Sample, go_on: Callable[[], bool]) -> Curve:
    """The whole curve through a sample. It ends outside the range, or at a corner that has not exactly one way on."""
    curve = Curve([seed])
    _extend(equations, curve, go_on)
    if not curve.closed:
        curve.samples = [sample.reversed() for sample in reversed(curve.samples)]
        _extend(equations, curve, go_on)
    for event in curve.samples:
        if isinstance(event, Event) and event.crossing:
            _, across = null_vectors(equations.linearised(event.spot, event.box)[1], event.multiplicity)
            for normal in across - np.outer(across @ event.tangent, event.tangent):
                _sprout(equations, curve, Sample(event.spot, normal / np.linalg.norm(normal), event.box, 0))
    return curve


def _sprout(equations: Equations, curve: Curve, way: Sample) -> None:
    found = equations.corrected(way.spot + _WIDE * way.tangent, way.tangent, way.box)
    if found is None:
        return
    _, matrix = equations.linearised(found.spot, found.box)
    if found.growing == equations.growing(matrix, equations.size):  # no mode is in doubt, as one is on a continuum
        curve.offshoots.append(found)


def _extend(equations: Equations, curve: Curve, go_on: Callable[[], bool]) -> None:
    samples, length = curve.samples, _LONGEST / 4
    while length > _SHORTEST and len(samples) < _MOST_SAMPLES and go_on():
        last = samples[-1]
        if (faces := _faces(last) & (_room(last) < 1e-7)).any():
            if faces[-1] or not _round_corner(equations, curve):
                return
            continue
        new = _step(equations, last, length)
        if new and len(samples) > 3 and lies_between(equations, samples[0].spot, last, new):
            new = samples[0]
        taken = min(length, float(np.linalg.norm(new.spot - last.spot) if new else _room(last).min()))
        if new is None or (taken > _CLOSE and hides_folds(last, new)):
            length = taken / 2
            continue
        if turns(last, new) or last.growing != new.growing:
            share = first_change(equations, last, new, _CLOSE / taken / 4)
            close = _WIDE if _is_flat(equations, last, new, share) else _CLOSE
            if taken > 3.01 * close:
                length = taken * share + (-close if taken * share > 2 * close else close)
                continue
            samples += events_between(equations, last, new)
        samples.append(new)
        if new is samples[0]:
            curve.closed = True
            return
        length = min(_LONGEST, length * (2 if last.tangent @ new.tangent > np.cos(_BEND / 2) else 1))
    curve.lost = True


def _is_flat(equations: Equations, last: Sample, new: Sample, share: float) -> bool:
    """Whether the curve turns, with no change of stability, where the equations vanish in several directions."""
    _, matrix = equations.linearised(between(last, new, share), last.box)
    return last.growing == new.growing and int(np.sum(np.linalg.svd(matrix, compute_uv=False) < _CLOSE)) > 1


def _faces(sample: Sample) -> np.ndarray:
    """Which coordinates are at a face of the box."""
    return np.abs(sample.box - sample.spot).min(axis=0) < 1e-10


def _room(sample: Sample) -> np.ndarray:
    """How far the tangent goes before each coordinate leaves the box."""
    gaps = np.where(sample.tangent > 0, sample.box[1], sample.box[0]) - sample.spot
    return np.divide(gaps, sample.tangent, out=np.full_like(gaps, np.inf), where=np.abs(sample.tangent) > LEVEL)


def _step(equations: Equations, last: Sample, length: float) -> Sample | None:
    """The next sample, which is on a face of the box if that comes first. None if the step was too long to trust."""
    room, normal = _room(last), last.tangent
    if room.min() <= length:
        length, normal = room.min(), np.sign(last.tangent) * (np.arange(len(room)) == room.argmin())
    guess = last.spot + length * last.tangent
    if room.min() <= length < SAME:  # the tangent is exact so near, and a corner may be too singular to correct
        return Sample(np.clip(guess, *last.box), last.tangent, last.box, last.growing)
    new = equations.corrected(guess, normal, last.box, last.growing)
    if new is None or np.linalg.norm(new.spot - guess) > _BEND * length + LEVEL:
        return None
    return new if new.tangent @ last.tangent > np.cos(_BEND) else None


def _round_corner(equations: Equations, curve: Curve) -> bool:
    """Go on past the corner at the curve's end, if there is exactly one way to."""
    last = curve.samples[-1]
    ways = _ways_on(equations, last)
    ordinary = [way for way in ways if abs(way.tangent[-1]) > LEVEL]
    if len(ways) == len(ordinary) == 1:
        if turns(last, way := ways[0]) or last.growing != way.growing:
            curve.samples.append(_corner(last, PointKind.FOLD if turns(last, way) else PointKind.CORNER))
        curve.samples.append(way)
        return True
    curve.samples.append(_corner(last, PointKind.BRANCH if len(ordinary) > 1 else PointKind.CORNER))
    for way in ordinary:
        _sprout(equations, curve, way)
    return False


def _corner(at: Sample, kind: PointKind) -> Event:
    return Event(at.spot, at.tangent, at.box, at.growing, kind, corner=True)


def _ways_on(equations: Equations, at: Sample) -> list[Sample]:
    """Each neuron that is at a corner may pass it or turn back. These are the choices that the equations bear out."""
    neurons = np.flatnonzero(_faces(at)[:-1])
    outwards = np.where(np.abs(at.box[1] - at.spot) < np.abs(at.box[0] - at.spot), 1.0, -1.0)[neurons]
    few = len(neurons) <= _MOST_AT_A_CORNER
    choices = list(itertools.product((-1, 1), repeat=len(neurons)))[1:] if few else [(1,) * len(neurons)]
    ways = []
    for passing in np.array(choices):
        beside = at.spot.copy()
        beside[neurons] += 1e-8 * passing * outwards
        inside = np.clip(beside, at.box[0] + 1e-12, at.box[1] - 1e-12)
        inside[neurons] = beside[neurons]
        way, *others = equations.directions(at.spot, equations.box_around(inside))
        if others:  # a sheet of equilibria, which has no one direction
            ways.append(Sample(at.spot, 0 * way.tangent, way.box, way.growing))
            continue
        for either in (way, way.reversed()):
            if np.all(either.tangent[neurons] * passing * outwards > passing * LEVEL):
                ways.append(either)
    return ways
