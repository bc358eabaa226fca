"""A board's response to each u: how far u can go, which nets follow it, and the curve of each."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from circuit.arrays import Floats, Progress
from circuit.verification.bench import Bench, Readings, Steps
from circuit.verification.layout import Layout

SYNAPTIC = "synaptic current"
"""Stands for a net where none has the shape of a neuron's curve, as with transconductors. No net has a space."""
POOR_FIT = 0.03
"""Of the currents that a neuron sends."""

_LEVELS = np.array([-1, 0.03, 0.5, 1])
_BASE = -0.5
"""Of half the window. The other neurons rest there, since in their knees they would amplify any sag."""
_INNER = 0.6
"""Of the supply. Nearer to a rail, integrators lose their virtual ground and many amplifiers reverse."""
_INNER_LEVELS = [0, 2, 3]
_STEADY, _EVEN = 0.02, 0.1
"""Of a capacitor's step: how far an end may move and be still, and how far from half and be one of a pair."""
_WIDENINGS = 5
_OWN = 3
"""A net is a neuron's own if that moves it this many times as far as any other does."""
_MAX_TRACED = 8

_GROUPS = 8
"""Up to this many neurons are swept one at a time. More are swept in groups, since they hardly load each other."""
_POINTS = 24
_PASSES = 8
_FINEST = 1e-6
"""Of the span of u. A comparator's step is not split further."""
_SMOOTH = 1.5e-3
"""A curve is known well enough when no gap can hide more than this fraction of its swing."""


@dataclass(frozen=True, eq=False)
class Survey:
    """A first look at a board. Each u is its capacitor's voltage, plus the level of its reference above ground."""

    bench: Bench
    """With each capacitor turned that way round."""
    supply: tuple[float, float] | None
    """The lowest and highest voltage that the amplifiers are given. None in a behavioural deck."""
    window: Floats
    """The span of u that was tried, with a row for each neuron."""
    reach: Floats
    """The span to which the others can drive it."""
    nets: list[dict[str, Floats]]
    """Each neuron's own, at the levels that were tried."""
    likeliest: list[str | None]
    """Which of them has the shape of the currents that it sends. None if nothing follows its u."""
    targets: np.ndarray
    """The neuron that it sends most to."""
    still: dict[str, float]
    is_steady: np.ndarray
    """Whether its capacitor's other end stands still."""
    is_differential: np.ndarray
    """Whether the two ends move evenly, and so in opposite ways."""
    time_constants: Floats


@dataclass(frozen=True, eq=False)
class Sweep:
    """Curves against one u, which rises."""

    inputs: Floats
    curves: dict[str, Floats]

    def joined(self, other: Sweep) -> Sweep:
        inputs, order = np.unique(np.append(self.inputs, other.inputs), return_index=True)
        return Sweep(inputs, {net: np.append(values, other.curves[net])[order] for net, values in self.curves.items()})

    def within(self, low: float, high: float) -> Sweep:
        margin = _FINEST * (high - low)
        inputs = np.concatenate(
            [[low], self.inputs[(self.inputs > low + margin) & (self.inputs < high - margin)], [high]]
        )
        return Sweep(inputs, {net: self.at(net, inputs) for net in self.curves})

    def at(self, net: str, inputs: Floats) -> Floats:
        return np.interp(inputs, self.inputs, self.curves[net])

    def inputs_along(self, net: str | None, fractions: Sequence[float]) -> Floats:
        """The u at which a curve has gone these fractions of its way."""
        values = self.curves[net] if net else self.inputs
        travelled = np.append(0, np.cumsum(np.abs(np.diff(values))))
        return np.interp(np.multiply(fractions, travelled[-1]), travelled, self.inputs)

    def uncertainty(self) -> Floats:
        """For each gap between points, how much of a bend it could hide, as a fraction of the swing."""
        gaps, worst = np.diff(self.inputs), np.zeros(len(self.inputs) - 1)
        for values in self.curves.values():
            rises = np.diff(values) / (np.ptp(values) or 1.0)
            turns = np.abs(np.diff(rises / gaps, prepend=0, append=0))
            turns[[0, -1]] = 0 if len(gaps) > 2 else np.inf
            worst = np.maximum(worst, np.minimum(np.abs(rises), np.maximum(turns[:-1], turns[1:]) * gaps / 4))
        return worst * (gaps > _FINEST * np.ptp(self.inputs))


def misfit(values: Floats, *shapes: Floats) -> float:
    """The fraction of the variation of `values`, in any number of columns, that the shapes do not account for."""
    values, basis = values - values.mean(axis=0), np.column_stack([shape - shape.mean() for shape in shapes])
    rest = values - basis @ np.linalg.lstsq(basis, values, rcond=1e-9)[0]
    return float(np.linalg.norm(rest) / (np.linalg.norm(values) or 1.0))


def sent_currents(steps: Steps) -> Floats:
    """What each neuron sends into each other at each level, as a fraction of what all send into that one."""
    changes = steps.current_changes
    others = changes * (1 - np.eye(len(changes)))[:, None]
    spans = np.ptp(others, axis=1)
    # Less than this comes through any supply's resistance.
    significant = spans > 1e-3 * spans.sum(axis=0) / len(changes) + 1e-6 * np.ptp(changes, axis=1).diagonal()
    return others * (significant / np.maximum(np.sum(spans * significant, axis=0), 1e-300))[:, None]


def survey(bench: Bench, layout: Layout) -> Survey:
    """Step one u at a time, over a window that grows until it holds all that the neurons can do to each other."""
    resting = bench.operating_point(layout.nets)
    supply = _supply(bench, layout, resting.voltages)
    if supply:
        middles = _at_mid_supply(bench, layout, resting, supply)
        bounds = middles[:, None] + np.ptp(supply) / 2 * np.array([-1, 1])
        window = _widened(bounds, _INNER)
    else:
        bounds = np.tile([-np.inf, np.inf], (len(bench.states), 1))
        window = np.ones_like(bounds) * [-1, 1] * max(1.0, 1.5 * np.abs(resting.states).max())
    first, has_shrunk = window, False
    for left in reversed(range(_WIDENINGS)):
        middles, halves = window.mean(axis=1), np.ptp(window, axis=1) / 2
        steps = bench.stepped(middles + _BASE * halves, middles + np.outer(_LEVELS, halves), layout.nets)
        reach = np.clip(_reach(steps, window), bounds[:, :1], bounds[:, 1:])
        found = _surveyed(bench, layout, steps, supply, window, reach)
        # A knee may lie beyond the window, or be far wider than it. A curve that has none must be seen close up.
        curves = list(zip(found.likeliest, found.nets, strict=True))
        unseen = np.c_[[not net or (not supply and net in own and _is_straight(own[net])) for net, own in curves]]
        wanted = np.where(unseen, bounds if supply else _widened(window, 5) if left > 1 else first, window)
        wanted = np.clip(hull(wanted, reach), bounds[:, :1], bounds[:, 1:])
        # Many amplifiers reverse near a rail, which is no fault where u cannot go. The reversed outputs make the reach
        # seem longer, so the window shrinks once, and grows again only if the reach still calls for it.
        folded = np.c_[[net in own and _turns_back(own[net]) for net, own in curves]] & (not has_shrunk)
        wanted, has_shrunk = np.where(folded, _widened(first, 0.4), wanted), has_shrunk or bool(folded.any())
        if np.all(np.abs(np.ptp(wanted, axis=1) / np.ptp(window, axis=1) - 1) < 0.03):
            break
        window = np.clip(np.where(wanted != window, _widened(wanted, 1.05), window), bounds[:, :1], bounds[:, 1:])
    return found


def _at_mid_supply(bench: Bench, layout: Layout, resting: Readings, supply: tuple[float, float]) -> Floats:
    """Each capacitor's voltage when its moving end is half way between the rails. A small step shows which that is."""
    ends = np.array([resting.of(state.ends)[0] for state in bench.states])
    moves = np.array([[1.0, state.reference not in layout.rails] for state in bench.states])
    if moves[:, 1].any():
        steps = bench.stepped(resting.states[0], resting.states - 0.02 * np.ptp(supply) * np.sign(resting.states), ())
        moves = np.array(
            [np.ptp(steps.split(steps.readings.of(s.ends))[i], axis=0) for i, s in enumerate(bench.states)]
        )
    still = moves < _STEADY * moves.sum(axis=1, keepdims=True)
    return np.sum(still * (np.mean(supply) - ends) * [-1, 1], axis=1)


def _widened(spans: Floats, factor: float) -> Floats:
    middles = spans.mean(axis=-1, keepdims=True)
    return middles + factor * (spans - middles)


def _turns_back(values: Floats) -> bool:
    steps = np.diff(values[np.argsort(np.append(_BASE, _LEVELS))])
    return bool(min(steps.max(), -steps.min()) > 0.05 * np.ptp(values))


def _is_straight(values: Floats) -> bool:
    return misfit(values, np.append(_BASE, _LEVELS)) < 0.15


def _supply(bench: Bench, layout: Layout, volts: Mapping[str, Floats]) -> tuple[float, float] | None:
    """From the pins of the models nearest to the capacitors, or else from the rails, if there are transistors."""
    distances = layout.distances({net for state in bench.states for net in state.ends} - layout.rails.keys(), ())
    models = {each: nets for each in distances if each.call and len(nets := layout.nets_of(each)) > 3}
    nearest = min((distances[each] for each in models), default=0)
    levels = [volts[net][0] for each, nets in models.items() if distances[each] == nearest for net in nets]
    if not np.any(levels) and any(part.kind in "QMJ" for part in bench.parts):
        levels = list(layout.rails.values())
    low, high = min(levels, default=0.0), max(levels, default=0.0)
    return (float(low), float(high)) if high - low > 0.5 else None


def _surveyed(
    bench: Bench, layout: Layout, steps: Steps, supply: tuple[float, float] | None, window: Floats, reach: Floats
) -> Survey:
    halves, size = np.ptp(window, axis=1) / 2, len(window)
    responses = {net: steps.split(steps.readings.voltages[net]) for net in layout.nets}
    movements = {net: np.ptp(values, axis=1) for net, values in responses.items()}
    ends = {net for state in bench.states for net in state.ends}
    floor = 1e-3 * np.median(np.max([each for net, each in movements.items() if net not in ends] or [halves], axis=0))
    nets: list[dict[str, Floats]] = [{} for _ in range(size)]
    for net, moves in movements.items():
        *others, owner = np.argsort(moves)
        if net not in ends and moves[owner] > max(
            floor, 1e-6 * halves[owner], _OWN * moves[others[-1]] if others else 0
        ):
            nets[owner][net] = responses[net][owner]
    uses = Counter(net for state in bench.states for net in state.ends)
    uses.update(dict.fromkeys(layout.rails, size))
    states, signs, shares = [], [], []
    for i, state in enumerate(bench.states):
        volts = [responses[net][i, _INNER_LEVELS] for net in state.ends]
        across, moves = volts[0] - volts[1], np.ptp(volts, axis=1)
        turned = _is_turned(moves / np.ptp(across), [uses[net] for net in state.ends])
        state = replace(state, node=state.reference, reference=state.node) if turned else state
        share = moves[int(not turned)] / np.ptp(across) * (uses[state.reference] == 1)
        # A differential u has no level. Otherwise it is that of the reference while the capacitor is empty.
        level = 0.0 if abs(share - 0.5) < _EVEN else np.interp(0, across, volts[int(not turned)])
        states.append(replace(state, level=float(level)))
        signs.append(-1 if turned else 1)
        shares.append(share)
    sent, own = sent_currents(steps), np.einsum("ili->il", steps.split(steps.readings.currents))
    window, reach = (
        np.sort(np.c_[signs] * span + np.c_[[state.level for state in states]]) for span in (window, reach)
    )
    return Survey(
        bench=replace(bench, states=states),
        supply=supply,
        window=window,
        reach=reach,
        nets=nets,
        likeliest=[_likeliest(own_nets, currents) for own_nets, currents in zip(nets, sent, strict=True)],
        targets=np.ptp(sent, axis=1).argmax(axis=1),
        still={
            net: float(np.median(responses[net]))
            for net, moves in movements.items()
            if moves.max() < 0.02 * halves.min()
        },
        is_steady=np.array(shares) < _STEADY,
        is_differential=np.abs(np.array(shares) - 0.5) < _EVEN,
        time_constants=np.abs([state.farads for state in states]) * 2 * halves / np.maximum(np.ptp(own, axis=1), 1e-30),
    )


def _is_turned(moves: Floats, uses: Sequence[int]) -> bool:
    """Whether a capacitor's first end is its reference: the end that others share, or that stands still.

    Where both move, u is on the one that moves less. The other is an output, as in a Miller multiplier.
    """
    if uses[0] != uses[1]:
        return uses[0] > uses[1]
    return bool(moves[0] < _STEADY if moves.min() < _STEADY else moves[0] > moves[1] + 2 * _EVEN)


def _reach(steps: Steps, window: Floats) -> Floats:
    """Where each node's own current cancels the most that the others can send, either way."""
    changes, order = steps.current_changes, np.argsort(np.append(_BASE, _LEVELS))
    others = changes * (1 - np.eye(len(changes)))[:, None]
    inputs, own = (
        np.einsum("ili->il", steps.split(v))[:, order] for v in (steps.readings.states, steps.readings.currents)
    )

    def highest(inputs: Floats, currents: Floats) -> float:
        at = min(int(np.flatnonzero(currents > 0).max(initial=0)), len(inputs) - 2)
        slope = (currents[at + 1] - currents[at]) / (inputs[at + 1] - inputs[at])
        return inputs[at] - currents[at] / slope if slope < 0 else inputs[-1 if currents[-1] > 0 else 0]

    down, up = others.min(axis=1).sum(axis=0), others.max(axis=1).sum(axis=0)
    spans = [
        (-highest(-u[::-1], -(f + low)[::-1]), highest(u, f + high))
        for u, f, low, high in zip(inputs, own, down, up, strict=True)
    ]
    limit = _widened(window, 100)  # a node with next to no leak
    return np.clip(np.sort(spans), limit[:, :1], limit[:, 1:])


def _likeliest(nets: Mapping[str, Floats], sent: Floats) -> str | None:
    if not sent.any():  # it feeds no other neuron
        return max(nets, key=lambda net: (not _is_straight(nets[net]), np.ptp(nets[net])), default=None)
    misfits = {net: misfit(sent, values) for net, values in nets.items()}
    if (best := min(misfits.values(), default=1.0)) > 0.5:
        return SYNAPTIC
    return max((net for net in nets if misfits[net] <= best + 0.005), key=lambda net: np.ptp(nets[net]))


def trace_curves(found: Survey, visited: Floats, progress: Progress) -> list[Sweep]:
    """Sweep again and again, with new points where the curves bend. `visited` is the span of u that a run may see."""
    size = len(found.nets)
    signals = [_signals(own, net) for own, net in zip(found.nets, found.likeliest, strict=True)]
    # Another neuron's current shows this one's curve only while no third moves.
    alone = size <= _GROUPS or SYNAPTIC in found.likeliest
    signals = [[*nets, SYNAPTIC] if alone and size > 1 else nets for nets in signals]
    whole = hull(found.window, visited)
    sweeps = _swept(
        found, signals, np.linspace(whole[:, 0], whole[:, 1], _POINTS + 1, axis=1), size if alone else _GROUPS
    )
    for done in range(1, _PASSES + 1):
        progress("Measuring the amplifiers", done / _PASSES)
        cropped = [sweep.within(*span) for sweep, span in zip(sweeps, windows(found, sweeps, visited, 3), strict=True)]
        refined = [_without_idle_current(sweep, net) for sweep, net in zip(cropped, found.likeliest, strict=True)]
        if done == _PASSES or all(sweep.uncertainty().max() <= _SMOOTH for sweep in refined):
            break
        more = _swept(found, signals, np.array([_next_points(sweep) for sweep in refined]), size if alone else _GROUPS)
        sweeps = [old.joined(new) for old, new in zip(sweeps, more, strict=True)]
    return cropped


def hull(*spans: Floats) -> Floats:
    return np.column_stack([np.min(spans, axis=(0, 2)), np.max(spans, axis=(0, 2))])


def knees(found: Survey, sweeps: Sequence[Sweep]) -> Floats:
    """For each neuron, the span of u in which its curve goes from 10% to 90% of its way."""
    return np.array([sweep.inputs_along(net, (0.1, 0.9)) for sweep, net in zip(sweeps, found.likeliest, strict=True)])


def windows(found: Survey, sweeps: Sequence[Sweep], visited: Floats, knee_widths: float) -> Floats:
    """For each neuron, the u that matter: wherever it can go, and its knee, widened so many times."""
    knee = np.clip(_widened(knees(found, sweeps), knee_widths), found.window[:, :1], found.window[:, 1:])
    curves = zip(sweeps, found.likeliest, strict=True)
    has_none = [[bool(net) and misfit(sweep.curves[net or ""], sweep.inputs) < _SMOOTH] for sweep, net in curves]
    knee = np.where(has_none, np.clip(_widened(visited, knee_widths), knee[:, :1], knee[:, 1:]), knee)
    swept = np.array([sweep.inputs[[0, -1]] for sweep in sweeps])
    spans = hull(knee, visited)
    # A comparator that nothing drives still needs a span.
    spans = hull(
        _widened(spans, 1.04), spans.mean(axis=1, keepdims=True) + 1e-4 * np.ptp(swept, axis=1)[:, None] * [-1, 1]
    )
    return np.clip(spans, swept[:, :1], swept[:, 1:])


def _signals(nets: Mapping[str, Floats], likeliest: str | None) -> list[str]:
    """The nets that may be outputs."""
    if likeliest is None or likeliest not in nets:
        return []
    alike = [net for net in nets if misfit(nets[net], nets[likeliest]) < 0.5]
    return sorted(alike, key=lambda net: (net != likeliest, -np.ptp(nets[net])))[:_MAX_TRACED]


def _without_idle_current(sweep: Sweep, likeliest: str | None) -> Sweep:
    """Where a net has the curve's shape, the current is not worth refining: it may be mere noise."""
    curves = {net: values for net, values in sweep.curves.items() if net != SYNAPTIC or net == likeliest}
    return Sweep(sweep.inputs, curves)


def _swept(found: Survey, signals: Sequence[Sequence[str]], grids: Floats, groups: int) -> list[Sweep]:
    """Each neuron over its row of `grids`, while the others rest near the middle of their reach."""
    size, points = grids.shape
    inputs = np.tile(found.reach @ [0.55, 0.45], (groups, points, 1))
    for i in range(size):
        inputs[i % groups, :, i] = grids[i]
    readings = found.bench.held(inputs.reshape(-1, size), {net for nets in signals for net in nets} - {SYNAPTIC})
    sweeps = []
    for i, nets in enumerate(signals):
        rows = slice(i % groups * points, (i % groups + 1) * points)
        volts = {**readings.voltages, SYNAPTIC: readings.currents[:, found.targets[i]]}
        sweeps.append(Sweep(grids[i], {net: volts[net][rows] for net in nets}))
    return sweeps


def _next_points(sweep: Sweep) -> Floats:
    # A gap's error goes as the square of its width, so its share of new points goes as the root of its uncertainty.
    need = np.maximum(np.sqrt(sweep.uncertainty() / _SMOOTH) - 0.7, 1e-6 * np.diff(sweep.inputs) / np.ptp(sweep.inputs))
    counts = np.zeros(len(need), dtype=int)
    for _ in range(_POINTS):
        counts[np.argmax(need / (counts + 1))] += 1
    between = [np.linspace(sweep.inputs[k], sweep.inputs[k + 1], counts[k] + 2)[1:-1] for k in np.flatnonzero(counts)]
    return np.concatenate(between)
