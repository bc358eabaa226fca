"""Fitting a network to the currents into a board's state capacitors, and testing it at other states.

Whatever the synapses are made of, a Hopfield circuit's currents are a sum of curves, each of one u. A neuron's curves
share one shape, or two where its inverted output is no mirror. The nets that have those shapes are its outputs, and
least squares on their measured voltages gives T, R and I.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from circuit.arrays import Floats
from circuit.verification.bench import Readings, one_at_a_time
from circuit.verification.extraction.board import Board, Flaw, Neuron, monotone_envelope
from circuit.verification.extraction.sweeps import (
    POOR_FIT,
    SYNAPTIC,
    Survey,
    Sweep,
    knees,
    misfit,
    sent_currents,
    windows,
)
from circuit.verification.layout import Layout

_ALONG = (0.1, 0.35, 0.65, 0.9)
_FITTED, _TESTED = 24, 24
"""Random states."""
_STEEP = 0.005
"""Of the span of u. No state is put nearer than this to a comparator's step, which may have some hysteresis."""
_TIE = 0.002
"""Of the currents that a neuron sends. Nets that fit them as well as this fit equally."""
_LIKE_A_MIRROR = 0.3
_SAME_SWING = 0.08
_NEGLIGIBLE, _NEGLIGIBLE_OWN = 1e-3, 5e-3
"""Of the largest synapse into a node. An amplifier's input current looks like a faint synapse onto itself."""

_MAX_UNEXPLAINED = 0.05
"""Of a node's drive."""
_MAX_SAG = 0.15
_LATCHED = 0.4
"""Of the swing. Under half, since a DC solution may lie on the unstable branch, midway between the other two."""


@dataclass(frozen=True, eq=False)
class _Taps:
    """The signals that carry one neuron's curve, either of which may be `SYNAPTIC`."""

    rising: str | None = None
    falling: str | None = None

    def __iter__(self) -> Iterator[str]:
        return filter(None, (self.rising, self.falling))


def fit_network(found: Survey, layout: Layout, sweeps: Sequence[Sweep], visited: Floats, swing: float | None) -> Board:
    """With every voltage counted from ground. Among nets that fit equally, a `swing` says which is the output."""
    size, spans = len(sweeps), windows(found, sweeps, visited, 1.6)
    levels = np.column_stack([_levels(*each) for each in zip(sweeps, found.likeliest, spans, strict=True)])
    base = spans[np.arange(size), np.arange(size) % 2]
    drawn = _random_states(levels)
    tested = drawn[-_TESTED:]
    inputs = np.vstack([one_at_a_time(base, levels), drawn, tested[-2::-1]])
    readings = found.bench.held(inputs, {net for sweep in sweeps for net in sweep.curves} - {SYNAPTIC})
    steps, sent = readings.as_steps(len(levels)), sent_currents(readings.as_steps(len(levels)))
    signals = [_signals(sweep, readings, inputs[:, j]) for j, sweep in enumerate(sweeps)]
    taps = [
        _choose_taps(
            {net: steps.split(v)[j] for net, v in signals[j].items()},
            sweeps[j],
            sent[j],
            _distances(found, layout, j, signals[j]),
            swing,
        )
        if found.likeliest[j]
        else _Taps()
        for j in range(size)
    ]
    columns = [(j, net) for j in range(size) for net in taps[j]]
    values = np.reshape([signals[j][net] for j, net in columns], (len(columns), len(inputs))).T
    fitted, rest = slice(1 - 2 * _TESTED), slice(1 - 2 * _TESTED, None)
    gains, leaks, constants = _least_squares(values[fitted], inputs[fitted], readings.currents[fitted])
    unexplained = np.abs(readings.currents - (values @ gains - inputs * leaks + constants))[rest].max(axis=0)

    neurons, weights, shared = [], np.zeros((size, size)), [state.reference for state in found.bench.states]
    for j, (state, knee) in enumerate(zip(found.bench.states, knees(found, sweeps), strict=True)):
        is_virtual_ground = (
            state.reference not in layout.rails and shared.count(state.reference) == 1 and found.is_steady[j]
        )
        blank = Neuron(
            state, -1 if is_virtual_ground else 1, None, None, frozenset(), frozenset(found.nets[j]), leaks[j], 0.0,
            (knee[0], knee[1]), sweeps[j].inputs, np.zeros_like(sweeps[j].inputs),
        )  # fmt: skip
        own = {net: gains[at] for at, (owner, net) in enumerate(columns) if owner == j}
        neuron, weights[:, j], sent_at_zero = _in_terms_of_v(blank, taps[j], sweeps[j], own)
        if found.is_differential[j] and neuron.output and neuron.inverted:
            neuron, weights[:, j], sent_at_zero = _differential(neuron, sweeps[j], own)
        neurons.append(neuron)
        constants += sent_at_zero
    neurons = [replace(neuron, bias=float(bias)) for neuron, bias in zip(neurons, constants, strict=True)]
    board = _pruned(
        Board(layout.deck, tuple(neurons), weights, None, still=found.still, supply=found.supply), unexplained, spans
    )

    flaws = [replace(flaw, of_amplifier=True) for flaw in _amplifier_flaws(board, taps, sweeps, signals, inputs)]
    flaws += _node_flaws(board, unexplained / board.drive)
    flaws += _reference_flaws(board, bool(flaws))
    if flaws:
        return replace(board, flaws=tuple(flaws), departure=float(np.max(unexplained / board.drive)))
    gaps = np.abs(readings.currents[rest] - board.network.currents(inputs[rest])) / board.drive
    return replace(board, departure=float(gaps.max()))


def _levels(sweep: Sweep, net: str | None, span: Floats) -> Floats:
    inside = sweep.inputs_along(net, _ALONG)
    if np.ptp(inside) < 2 * _STEEP * np.ptp(span):
        inside = inside.mean() + _STEEP * np.ptp(span) * np.array([-5, -1, 1, 5])
    return np.concatenate([span[:1], np.clip(inside, *span), span[1:]])


def _random_states(levels: Floats) -> Floats:
    """As often in a knee as beyond it, and never between the two middle levels of a comparator."""
    random, size = np.random.default_rng(0), levels.shape[1]
    pieces = random.choice([0, 0, 1, 3, 4, 4], (_FITTED + _TESTED, size))
    low, high = (np.take_along_axis(levels, pieces + step, axis=0) for step in (0, 1))
    return random.uniform(low, high)


def _signals(sweep: Sweep, readings: Readings, inputs: Floats) -> dict[str, Floats]:
    return {net: sweep.at(net, inputs) if net == SYNAPTIC else readings.voltages[net] for net in sweep.curves}


def _distances(found: Survey, layout: Layout, j: int, nets: Collection[str]) -> dict[str, int]:
    """How many components lie between each of a neuron's nets and the neuron that it sends most to.

    A net with only passive parts on it is a wire or a tap, and counts as further than any.
    """
    own = {*found.bench.states[j].ends, *(net for i, each in enumerate(found.nets) if i != j for net in each)}
    near = layout.distances(set(found.bench.states[found.targets[j]].ends) - layout.rails.keys() - own, own)
    far = len(layout.components)
    return {
        net: min(near.get(each, far) for each in layout.at[net]) + 2 * far * (not layout.signature(net))
        for net in nets
        if net != SYNAPTIC
    }


def _choose_taps(
    stepped: Mapping[str, Floats], sweep: Sweep, sent: Floats, distances: Mapping[str, int], swing: float | None
) -> _Taps:
    """The net that best accounts for the currents that a neuron sends, and one that moves the other way."""

    def rises(net: str) -> bool:
        margins = 1e-6 * np.ptp(sweep.inputs) * np.array([-1, 1])
        low, high = sweep.at(net, sweep.inputs_along(net, (0.3, 0.7)) + margins)
        return bool(high > low)

    def likeliest(misfits: Mapping[str, float]) -> str:
        def prominence(net: str) -> tuple[float, int, float]:
            size = np.log(max(np.ptp(sweep.curves[net]) / 2, 1e-30))
            return (
                round(-abs(size - np.log(swing)) / 0.08 if swing else size / 0.2),
                -distances.get(net, 0),
                -misfits[net],
            )

        return max((net for net in misfits if misfits[net] <= min(misfits.values()) + _TIE), key=prominence)

    nets, second, error = [net for net in stepped if net != SYNAPTIC], None, 1.0
    if nets:
        first = likeliest({net: misfit(sent, stepped[net]) for net in nets})
        error, curve = misfit(sent, stepped[first]), stepped[first]
        bend, knee = misfit(sweep.curves[first], sweep.inputs), sweep.inputs_along(first, (0.02, 0.98))
        knee += 4 * _STEEP * np.ptp(sweep.inputs) * np.array([-1, 1])

        def is_alike(net: str) -> bool:
            """A copy of u, or a summing node that moves only in saturation, can take up a little of any misfit."""
            turns_too = np.ptp(sweep.at(net, knee)) >= 0.3 * np.ptp(sweep.curves[net])
            return bool(turns_too) and misfit(sweep.curves[net], sweep.inputs) >= bend / 4

        pairs = {net: misfit(sent, curve, stepped[net]) for net in nets if rises(net) != rises(first) and is_alike(net)}
        if min(pairs.values(), default=1.0) < error / 2 > 1e-4:
            second = likeliest(pairs)
            error = pairs[second]
        else:  # it feeds nothing, or is so true a mirror that the currents cannot tell the two apart
            unlike = {
                net: min(
                    np.ptp((curve + stepped[net])[at]) / (np.ptp(curve[at]) or 1.0) for at in (slice(None), [3, 4])
                )
                for net in pairs
            }
            second = likeliest(unlike) if min(unlike.values(), default=1.0) < _LIKE_A_MIRROR else None
    if not nets or (SYNAPTIC in stepped and sent.any() and misfit(sent, stepped[SYNAPTIC]) + POOR_FIT < error):
        first, second = SYNAPTIC, None
    return _Taps(first, second) if rises(first) else _Taps(second, first)


def _least_squares(outputs: Floats, inputs: Floats, currents: Floats) -> tuple[Floats, Floats, Floats]:
    """For every node, the gain from each output, the conductance to its own u, and the constant current.

    All nodes share the outputs, so those are projected out once, which leaves each node a fit of one unknown.
    """
    centred = [values - values.mean(axis=0) for values in (outputs, inputs, currents)]
    scales = np.maximum(np.linalg.norm(centred[0], axis=0), 1e-300)
    inverse = np.linalg.pinv(centred[0] / scales, rcond=1e-4) / scales[:, None]
    own, left = (values - centred[0] @ (inverse @ values) for values in centred[1:])
    # Where V is a straight line in u, a leak and a synapse onto itself are the same thing.
    squares = np.sum(own**2, axis=0)
    leaks = np.divide(
        -np.sum(own * left, axis=0),
        squares,
        out=np.zeros_like(squares),
        where=squares > 1e-6 * np.sum(centred[1] ** 2, axis=0),
    )
    gains = inverse @ (centred[2] + centred[1] * leaks)
    return gains, leaks, np.mean(currents - outputs @ gains + inputs * leaks, axis=0)


def _in_terms_of_v(
    neuron: Neuron, taps: _Taps, sweep: Sweep, gains: Mapping[str, Floats]
) -> tuple[Neuron, Floats | float, Floats | float]:
    """The neuron with its curves, its column of T, and the currents that its synapses send where V is 0."""
    if not gains:
        return neuron, 0.0, 0.0
    if SYNAPTIC in gains:  # nothing sets the scale of V, so it runs from −1 V to 1 V
        curve = sweep.curves[SYNAPTIC]
        half = np.ptp(curve) / 2 * (1 if taps.rising else -1) or 1.0
        return (
            replace(neuron, outputs=(curve - _middle(curve)) / half),
            half * gains[SYNAPTIC],
            _middle(curve) * gains[SYNAPTIC],
        )
    neuron = replace(neuron, output=taps.rising, inverted=taps.falling, feeding=frozenset(taps))
    if not taps.falling:
        return replace(neuron, outputs=sweep.curves[taps.rising or ""]), gains[taps.rising or ""], 0.0
    inverted, negative = sweep.curves[taps.falling], gains[taps.falling]
    if not taps.rising:
        mirror = _mirror_of(inverted)
        return (
            replace(neuron, outputs=mirror - inverted, inverted_outputs=inverted, mirror=mirror),
            -negative,
            mirror * negative,
        )

    outputs, positive = sweep.curves[taps.rising], gains[taps.rising]
    if misfit(inverted, outputs) < 1e-3:  # the currents cannot tell which of the two a synapse is on, but its sign can
        signed = neuron.sign * (positive * np.ptp(outputs) - negative * np.ptp(inverted))
        sizes = np.array([signed.max(), -signed.min()])
    else:
        sizes = np.array([np.abs(positive).max() * np.ptp(outputs), np.abs(negative).max() * np.ptp(inverted)])
    feeding = frozenset(net for net, size in zip(taps, sizes, strict=True) if size > 0.01 * sizes.max())
    # An inverter of unit gain may clip early, and one in CMOS has the whole swing but another slope.
    chord = sweep.inputs_along(taps.falling, (0.4, 0.6))
    slopes = [np.ptp(sweep.at(net, chord)) for net in (taps.falling, taps.rising)]
    ratio = float(np.ptp(inverted) / np.ptp(outputs))
    is_unit = abs(ratio - 1) < _SAME_SWING or abs(slopes[0] - slopes[1]) < _SAME_SWING / 2 * slopes[1]
    gain = 1.0 if is_unit or feeding == {taps.falling} else ratio
    # An inverter that clips early on one side is still true in the middle and on the other.
    at = np.concatenate([sweep.inputs[[0, -1]], sweep.inputs_along(taps.falling, [0.5])])
    mirror = float(np.median(sweep.at(taps.falling, at) + gain * sweep.at(taps.rising, at)))
    neuron = replace(
        neuron, outputs=outputs, inverted_outputs=inverted, mirror=mirror, inverter_gain=gain, feeding=feeding
    )
    if feeding == {taps.falling} and np.abs(neuron.mirrored - outputs).max() > _SAME_SWING / 2 * np.ptp(outputs):
        neuron = replace(neuron, mirror=(mirror := _mirror_of(inverted)))
        slope, offset = np.polyfit(neuron.mirrored, outputs, 1)
        neuron = replace(neuron, outputs=neuron.mirrored, idle_outputs=outputs)
        return neuron, slope * positive - negative, offset * positive + mirror * negative
    return neuron, positive - gain * negative, mirror * negative


def _differential(neuron: Neuron, sweep: Sweep, gains: Mapping[str, Floats]) -> tuple[Neuron, Floats, Floats]:
    """As `_in_terms_of_v`, for a cell whose V is the difference of its two outputs."""
    plus, minus = (neuron.output or ""), (neuron.inverted or "")
    common = float(np.mean(sweep.curves[plus] + sweep.curves[minus])) / 2
    outputs = sweep.curves[plus] - sweep.curves[minus]
    neuron = replace(
        neuron, outputs=outputs, inverted_outputs=None, idle_outputs=None, mirror=0.0, is_differential=True
    )
    return neuron, (gains[plus] - gains[minus]) / 2, common * (gains[plus] + gains[minus])


def _mirror_of(inverted: Floats) -> float:
    """V plus an inverted output that has no V beside it: 0 on split supplies, and twice its middle on a single one."""
    return 2 * _middle(inverted) * bool(inverted.min() > -_SAME_SWING * np.ptp(inverted))


def _middle(values: Floats) -> float:
    return float(values.min() + values.max()) / 2


def _pruned(board: Board, unexplained: Floats, spans: Floats) -> Board:
    """Without the synapses that are within the fit's own error. What they sent goes to the bias and the leak."""
    sizes = np.abs(board.weights) * board.swings
    negligible = np.where(np.eye(len(sizes)), _NEGLIGIBLE_OWN, _NEGLIGIBLE) * sizes.max(axis=1, keepdims=True)
    dropped = sizes <= negligible + np.clip(2 * unexplained, 1e-6 * board.drive.min(), 0.01 * board.drive)[:, None]
    middles, neurons = np.array([_middle(neuron.outputs) for neuron in board.neurons]), []
    for i, neuron in enumerate(board.neurons):
        inputs = np.linspace(spans[i, 0], spans[i, 1], 9)
        outputs = np.interp(inputs, neuron.inputs, neuron.outputs)
        dropped[i, i] |= misfit(outputs, inputs) < 2e-3
        slope, offset = np.polyfit(inputs, outputs - middles[i], 1) * board.weights[i, i] * dropped[i, i]
        bias = neuron.bias + offset + np.sum(board.weights[i] * dropped[i] * middles)
        neurons.append(replace(neuron, conductance=float(neuron.conductance - slope), bias=float(bias)))
    return replace(board, neurons=tuple(neurons), weights=np.where(dropped, 0.0, board.weights))


def _amplifier_flaws(
    board: Board,
    taps: Sequence[_Taps],
    sweeps: Sequence[Sweep],
    signals: Sequence[Mapping[str, Floats]],
    inputs: Floats,
) -> Iterator[Flaw]:
    """The tested states were visited twice, in opposite orders. Both times an output must follow its curve."""
    for j, neuron in enumerate(board.neurons):
        if not np.ptp(rising := monotone_envelope(neuron.outputs)) > 0 or np.any(np.diff(rising) < 0):
            yield Flaw(j, f"no amplifier's output rises with {neuron.node}: check its supplies and its input", True)
            continue
        tested, slack = inputs[1 - 2 * _TESTED :, j], _STEEP * board.spans[j] / 2
        for net in taps[j]:
            volts, swing = signals[j][net][1 - 2 * _TESTED :], np.ptp(sweeps[j].curves[net])
            band = np.sort([sweeps[j].at(net, tested + way * slack) for way in (-1, 1)], axis=0)
            if np.abs(volts - volts[::-1]).max() > _LATCHED * swing:
                yield Flaw(j, f"{net} latches: it depends on its past. Are an amplifier's inputs swapped?", True)
                break
            if (sag := np.max([band[0] - volts, volts - band[1]]) / swing) > _MAX_SAG:
                yield Flaw(
                    j, f"{net} moves by {sag:.0%} of its swing with the other neurons, while {neuron.node} is held"
                )
                break


def _node_flaws(board: Board, unexplained: Floats) -> Iterator[Flaw]:
    for i, neuron in enumerate(board.neurons):
        name = neuron.state.name
        if unexplained[i] > _MAX_UNEXPLAINED:
            fraction = f"up to {unexplained[i]:.0%}" if unexplained[i] < 1 else "most"
            yield Flaw(i, f"{fraction} of the current of {name}, on {neuron.node}, comes from no synapse, leak or bias")
        elif not neuron.conductance * board.spans[i] > 1e-4 * board.drive[i]:
            yield Flaw(i, f"nothing discharges {name}: it has no leak", True)
        elif not neuron.capacitance > 0:
            yield Flaw(i, f"{name} is negative", True)


def _reference_flaws(board: Board, is_flawed: bool) -> Iterator[Flaw]:
    """A reference that the capacitors share may sag a little, so it is only brought up where no network fits."""
    references = [neuron.state.reference for neuron in board.neurons]
    for i, net in enumerate(references if is_flawed else ()):
        if references.count(net) > 1 and net not in board.still and net not in board.layout.rails:
            yield Flaw(i, f"{net}, to which the capacitors return, moves with them", is_fault=True)
