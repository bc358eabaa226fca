"""Putting our macromodel in the place of a deck's op-amps: those that ngspice cannot run, or that cannot be read."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import permutations, product
from typing import NamedTuple

import numpy as np

from circuit.arrays import Progress, no_progress
from circuit.errors import InputError, located, quoted, suggestion
from circuit.model.formulas import walk
from circuit.model.netlist import GROUND, Netlist, Part, Place, Subcircuit, Waveform
from circuit.model.technology import PINS, OpAmp
from circuit.spice.deck.model import Deck, Note, StandIn, SubcircuitCall, route_of
from circuit.spice.macromodel import macromodel_parts, straight_drops
from circuit.spice.ngspice import NgspiceError, StoppedError
from circuit.spice.opamp_bench import SETTINGS, Behaviour, NoOpAmpError, OpAmpBench, run_briefly
from circuit.spice.writer import Analysis, Regenerated
from circuit.units import AMPERE, HERTZ, OHM, VOLT, show

__all__ = ["StandIn", "runs_readily", "with_given_figures", "with_measured_models"]

_SIZEABLE = 15
"""A subcircuit with fewer parts costs about what a stand-in would."""
_MINIMUM_SUPPLY = 1.0
_SAME_SUPPLY = 0.05
"""Of the supply. Calls whose rails are this near share a measurement, since a stand-in follows its own rails."""
_AGREEMENT = 0.03
"""Of the peak-to-peak swing."""
_MAX_ORDERS = 18
_SLOWER_THAN_OURS = 60
"""A model with no more parts than this runs about as fast as its stand-in."""
_TRIAL_CALLS = 24
_TRIAL_SECONDS = 0.35
"""For each run of a trial, on a board with up to half of `_TRIAL_CALLS` op-amps."""
_TRIAL_POINTS = 100
_SLOWEST = 100.0
"""In hertz. No op-amp is slower, so a smaller figure has lost its prefix."""
_QUOTED_LOAD = 1e4
_FIGURES = ("gain_bandwidth", "slew_rate", "output_resistance", "offset", "headroom", "supply_current", "pins")
_SIGNAL_PINS = ("in+", "in-", "out")
_UNUSED_PIN = "nc"

_Path = tuple[str, ...]


class _Replacement(NamedTuple):
    calls: Sequence[SubcircuitCall]
    pins: tuple[str, ...]
    """What each of the subcircuit's ports is: one of `PINS`, or `nc`."""
    behaviour: Behaviour
    stand_in: StandIn


def runs_readily(deck: Deck) -> bool:
    """Whether ngspice gets through a short trial of a deck with its own models, which takes two seconds at most.

    Parameters
    ----------
    deck
        One with no sizeable subcircuit that could be an op-amp is not tried.

    Returns
    -------
    bool
        Whether a DC sweep and a transient, each of which drives the board's capacitors from side to side, both finish.
    """
    inside = _parts_inside(deck)
    models = {call.path for call in _candidates(deck, inside)}
    if not models:
        return True
    innermost = models - {path[:depth] for path in models for depth in range(len(path))}
    if len(innermost) > _TRIAL_CALLS and all(len(inside[path]) <= _SLOWER_THAN_OURS for path in innermost):
        return True  # the board's own size would use up the trial's time
    capacitors = [part for part in deck.parts if part.kind == "C" and not _within(part.instance, innermost)]
    levels = [part.waveform.resting for part in deck.parts if part.kind == "V" and part.waveform and not part.instance]
    reach = max(map(abs, levels), default=5.0) / 3
    # Through a resistor, so that a capacitor across a supply makes no loop of sources.
    fixture = [
        part
        for index, capacitor in enumerate(capacitors)
        for part in (
            Part(
                f"trial E{index}",
                "E",
                (f"trial {index}", capacitor.nodes[1]),
                senses=("trial", GROUND),
                gain=(-1.0) ** index,
            ),
            Part(f"trial R{index}", "R", (f"trial {index}", capacitor.nodes[0]), value=1e3),
        )
    ]
    stop = 10 * 1e3 * float(np.median([part.value or 0.0 for part in capacitors] or [0.0])) + 1e-4
    ramp = Waveform.through((0, stop / 2, stop), (-reach, reach, -reach))
    options: dict[str, float | str] = {"method": "gear", "rshunt": 1e12, **deck.options}
    trials = (
        (Waveform(0.0), Analysis("dc", (-reach, reach, 2 * reach / _TRIAL_POINTS), options, swept="trial V")),
        (ramp, Analysis("tran", (stop / _TRIAL_POINTS, stop), options)),
    )
    circuit = Regenerated(deck.parts)
    # Even a model that gives no trouble takes longer on a larger board, and so would its stand-in.
    allowed = min(_TRIAL_SECONDS * max(1.0, 2 * len(innermost) / _TRIAL_CALLS), 1.0)
    try:
        for waveform, analysis in trials:
            source = Part("trial V", "V", ("trial", GROUND), waveform=waveform)
            bench = Netlist((source, *fixture), temperature=deck.temperature)
            run_briefly(circuit.on_bench(bench, replace(analysis, voltages=("trial",)), released=True)[0], allowed)
    except StoppedError:
        raise
    except NgspiceError:
        return False
    return True


def with_measured_models(deck: Deck, time_limit: float = 60.0, progress: Progress = no_progress) -> Deck:
    """A deck in which each op-amp's model has been measured alone, and replaced by our macromodel.

    An op-amp is a subcircuit that behaves as one on the supply that the deck gives it, with its pins in some order.
    Any other keeps its own parts.

    Parameters
    ----------
    deck
        As it was read.
    time_limit
        In seconds, for each run of ngspice.
    progress
        Called with the activity and the fraction that is done.

    Returns
    -------
    Deck
        With its `stand_ins` listed. It is the same object if there is nothing to replace.
    """
    inside = _parts_inside(deck)
    waiting, replacements = _candidates(deck, inside), list[_Replacement]()
    # From the inside out, so that a package is taken by its sections, and a user's cell keeps its own parts.
    while waiting:
        callers = {call.path[:depth] for call in waiting for depth in range(len(call.path))}
        innermost = [call for call in waiting if call.path not in callers]
        volts = _voltages_without(deck, innermost, time_limit)
        kinds = defaultdict(list)
        for call in innermost:
            kinds[call.subcircuit, _values(inside[call.path])].append(call)
        for calls in kinds.values() if volts else ():
            progress(f"Measuring {calls[0].spelling}", None)
            if model := _alone(calls[0], inside[calls[0].path]):
                replacements += _measured(model, calls, volts, deck, time_limit)
        done = {call.path[:depth] for each in replacements for call in each.calls for depth in range(len(call.path))}
        waiting = [call for call in waiting if call.path in callers - done]
    return _replaced(deck, replacements) if replacements else deck


def with_given_figures(deck: Deck, figures: Mapping[str, OpAmp | str]) -> Deck:
    """A deck in which our macromodel, with the user's figures, takes the place of the subcircuits that are named.

    Parameters
    ----------
    deck
        As it was read. The subcircuits may be undefined or encrypted.
    figures
        For each subcircuit's name an `OpAmp`, or its keys as text: `gain_bandwidth=3MHz,pins=in+ in- v+ v- out`.
        There `nc` is a pin to leave open, and an op-amp with no v+ and v- never clips.

    Returns
    -------
    Deck
        With its `stand_ins` listed, and without the notes that they settle.
    """
    for name, given in figures.items():
        with located(f"stand-in {quoted(name)}"):
            deck = _replaced(deck, [_given(deck, name, given)])
    return deck


# Finding op-amps


def _parts_inside(deck: Deck) -> dict[_Path, list[Part]]:
    inside = defaultdict(list)
    for part in deck.parts:
        for depth in range(1, len(part.instance) + 1):
            inside[part.instance[:depth]].append(part)
    return inside


def _within(path: _Path, calls: Iterable[_Path]) -> bool:
    return any(path[:depth] in calls for depth in range(1, len(path) + 1))


def _dotted(call: SubcircuitCall) -> str:
    return ".".join(call.path)


def _candidates(deck: Deck, inside: Mapping[_Path, list[Part]]) -> list[SubcircuitCall]:
    """Calls with the pins and the size of an op-amp's model, all of whose parts could be read."""
    unread = (name for note in deck.unsupported for name in note.parts)
    taken = [tuple(name.split(".")) for name in (*unread, *(name for each in deck.stand_ins for name in each.calls))]
    spoilt = {path[:depth] for path in taken for depth in range(len(path) + 1)}
    sizeable = (call for call in deck.calls if len(inside.get(call.path, ())) >= _SIZEABLE)
    return [call for call in sizeable if len(call.pins) >= len(PINS) and call.path not in spoilt]


def _values(parts: Sequence[Part]) -> tuple[object, ...]:
    """What tells two calls of one subcircuit apart, if their parameters differ."""
    return tuple(
        (
            *(part.kind, part.value, part.gain, part.waveform, *part.options.values()),
            *(part.model.parameters.values() if part.model else ()),
            *(() if isinstance(part.formula, str | None) else (x for x in walk(part.formula) if isinstance(x, float))),
        )
        for part in parts
    )


def _voltages_without(deck: Deck, calls: Sequence[SubcircuitCall], time_limit: float) -> dict[str, float]:
    """With the calls taken out, at those of their pins that other parts are on. Empty if that does not run."""
    paths = {call.path for call in calls}
    rest = [part for part in deck.parts if not _within(part.instance, paths)]
    joined = {net for part in rest for net in part.nodes} - {GROUND}
    nets = sorted(joined & {net for call in calls for net in call.pins.values()})
    if not nets or not {name for part in rest for name in part.controls} <= {part.name for part in rest}:
        return {}
    # A little load, or a diode in a supply would drop nothing.
    loads = tuple(Part(f"load {net}", "R", (net, GROUND), value=1e6) for net in nets)
    analysis = Analysis("op", options=SETTINGS[1], voltages=nets)
    text, names = Regenerated(rest).on_bench(Netlist(loads, temperature=deck.temperature), analysis, released=True)
    try:
        vectors = run_briefly(text, min(time_limit, 2.0 + len(rest) / 2000))["operating point"]
    except StoppedError:
        raise
    except NgspiceError:
        return {}
    return {GROUND: 0.0} | {net: float(vectors[name][0]) for net, name in zip(nets, names, strict=True)}


def _alone(call: SubcircuitCall, parts: Sequence[Part]) -> Subcircuit | None:
    """A call's parts with a net for each port. None if they reach outside it, as to a global net."""
    ports = {(call.path, port): f"pin{number}" for number, port in enumerate(call.pins, 1)}

    def own(nets: Iterable[str]) -> tuple[str, ...]:
        return tuple(next((ports[pin] for pin in route_of(net) if pin in ports), net) for net in nets)

    parts = [replace(part, nodes=own(part.nodes), senses=own(part.senses)) for part in parts]
    names = {name for part in parts for name in (*part.nodes, *part.senses, *part.controls)} - {GROUND, *ports.values()}
    if all(name.lower().startswith(f"{_dotted(call).lower()}.") for name in names):
        return Subcircuit("model", tuple(ports.values()), tuple(parts), foreign=True)
    return None


def _measured(
    model: Subcircuit, calls: Sequence[SubcircuitCall], volts: Mapping[str, float], deck: Deck, time_limit: float
) -> Iterator[_Replacement]:
    """One for each supply on which these calls of one subcircuit work as op-amps."""
    uses = Counter(net for call in deck.calls for net in call.pins.values())

    def bench_for(call: SubcircuitCall, pins: tuple[str, ...]) -> OpAmpBench | None:
        return _bench(model, pins, list(call.pins.values()), volts, uses, time_limit, deck.temperature)

    for pins in _likely_orders(calls, volts, uses):
        benches = [bench_for(call, pins) for call in calls]
        groups = _by_supply(calls, benches)
        found = [(bench, group, behaviour) for bench, group in groups if (behaviour := _behaviour(bench))]
        # A supply that is open or reversed leaves a stand-in dead, as it does the part, and a repair brings it back.
        unpowered = [call for call, bench in zip(calls, benches, strict=True) if bench and bench.span < _MINIMUM_SUPPLY]
        for bench, group, behaviour in found:
            group, unpowered = sorted(group + unpowered, key=calls.index), []
            yield _Replacement(group, pins, behaviour, _measured_stand_in(group, bench, behaviour))
        if any(bench.amplifies for bench, _ in groups):
            return


def _likely_orders(
    calls: Sequence[SubcircuitCall], volts: Mapping[str, float], uses: Mapping[str, int]
) -> list[tuple[str, ...]]:
    """Orders of the pins to try. The supplies are the ports that are highest and lowest, and the most shared."""
    nets = [[call.pins[port] for call in calls] for port in calls[0].pins]
    wired = [port for port, on in enumerate(nets) if any(net in volts or uses[net] > 1 for net in on)]
    wired = wired if len(nets) > len(PINS) else list(range(len(nets)))
    if len(wired) < len(PINS):
        return []
    votes = Counter[tuple[int, int]]()  # since a faulty call may have them otherwise
    for call_nets in zip(*nets, strict=True):
        level = {port: volts.get(call_nets[port], 0.0) for port in wired}
        highest, lowest = max(level.values()), min(level.values())
        if (span := highest - lowest) >= _MINIMUM_SUPPLY:
            uppers = [port for port in wired if level[port] > highest - _SAME_SUPPLY * span]
            votes.update(product(uppers, (port for port in wired if level[port] < lowest + _SAME_SUPPLY * span)))
    supplies = sorted(
        votes, key=lambda pair: (-votes[pair], sum(len(set(nets[port])) for port in pair), abs(pair[1] - pair[0] - 1))
    )
    orders = []
    for upper, lower in supplies:
        others = [port for port in wired if port not in (upper, lower)]
        # A further pin, such as an enable, is on a rail or on ground.
        tied = [port for port in others if nets[port] in (nets[upper], nets[lower], [GROUND] * len(calls))]
        for signals in permutations(others, len(_SIGNAL_PINS)):
            if signals[-1] not in tied and set(others) <= {*signals, *tied}:
                roles = dict(zip((*signals, upper, lower), (*_SIGNAL_PINS, "v+", "v-"), strict=True))
                orders.append(tuple(roles.get(port, _UNUSED_PIN) for port in range(len(nets))))
    return orders[:_MAX_ORDERS]


def _bench(
    model: Subcircuit,
    pins: tuple[str, ...],
    nets: list[str],
    volts: Mapping[str, float],
    uses: Mapping[str, int],
    time_limit: float,
    temperature: float | None,
) -> OpAmpBench | None:
    """The model as one call has it. None if a further pin is in use, since a stand-in has no such pin."""
    upper, lower = (nets[pins.index(pin)] for pin in ("v+", "v-"))
    further = [port for port, pin in enumerate(pins) if pin == _UNUSED_PIN]
    ties = {GROUND: GROUND, upper: "vcc", lower: "vee"}
    if any(net not in ties and (net in volts or uses[net] > 1) for net in (nets[port] for port in further)):
        return None
    ports = tuple(model.ports[port] for port in (*map(pins.index, PINS), *further))
    rails = (volts[upper], volts[lower]) if upper in volts and lower in volts else (0.0, 0.0)
    other_pins = tuple(ties.get(nets[port], f"open{port}") for port in further)
    return OpAmpBench(replace(model, ports=ports), rails, time_limit, other_pins, temperature)


def _by_supply(
    calls: Sequence[SubcircuitCall], benches: Sequence[OpAmpBench | None]
) -> list[tuple[OpAmpBench, list[SubcircuitCall]]]:
    groups: list[tuple[OpAmpBench, list[SubcircuitCall]]] = []
    for call, bench in zip(calls, benches, strict=True):
        if bench is None or bench.span < _MINIMUM_SUPPLY:
            continue
        for other, group in groups:
            near = np.allclose(bench.rails, other.rails, rtol=0, atol=_SAME_SUPPLY * other.span / 2)
            if near and bench.other_pins == other.other_pins:
                group.append(call)
                break
        else:
            groups.append((bench, [call]))
    return groups


def _behaviour(bench: OpAmpBench) -> Behaviour | None:
    """None unless the stand-in then agrees with the model in a circuit that it was not fitted to."""
    try:
        behaviour = bench.behaviour()
        ports = bench.model.ports
        parts = macromodel_parts(behaviour, dict(zip(PINS, ports, strict=False)), ("X",), Place("", 0))
        ours = replace(bench, model=replace(bench.model, parts=tuple(parts))).stage_curve()
        # ngspice may take a false solution for a model's first point.
        gaps = np.abs(ours - bench.stage_curve())[1:]
        return behaviour if gaps.max() <= _AGREEMENT * np.ptp(ours) else None
    except StoppedError:
        raise
    except (NoOpAmpError, NgspiceError):
        return None


def _measured_stand_in(calls: Sequence[SubcircuitCall], bench: OpAmpBench, behaviour: Behaviour) -> StandIn:
    upper, lower = (show(round(volts, 2) + 0.0, VOLT) for volts in bench.rails)
    summary = (
        f"{_counted(calls)}: ngspice does not run the deck readily with this model, so our macromodel stands in, as "
        f"measured alone on rails of {upper} and {lower} under loads from none to a short circuit "
        f"({_listed(bench.figures(_QUOTED_LOAD))} with {show(_QUOTED_LOAD, OHM)})."
    )
    return StandIn(calls[0].spelling, tuple(map(_dotted, calls)), True, summary)


def _counted(calls: Sequence[SubcircuitCall]) -> str:
    return f"{calls[0].spelling} ({_dotted(calls[0]) if len(calls) == 1 else f'{len(calls)} calls'})"


def _listed(figures: OpAmp, powered: bool = True) -> str:
    assert figures.gain_bandwidth is not None
    above, below = (show(volts, VOLT) for volts in figures.headroom)
    supply = f"supply current {show(figures.supply_current, AMPERE)}, headroom {above} and {below}"
    return (
        f"gain-bandwidth {show(figures.gain_bandwidth, HERTZ)}, "
        f"slew rate {figures.slew_at(figures.gain_bandwidth) / 1e6:.3g} V/µs, offset {show(figures.offset, VOLT)}, "
        f"{supply if powered else 'no supply and no clipping'}"
    )


# Figures that the user gives


def _given(deck: Deck, name: str, given: OpAmp | str) -> _Replacement:
    every = (*deck.undefined_calls, *deck.calls)
    calls = [call for call in every if call.subcircuit == name.lower()]
    if not calls:
        names = dict.fromkeys(call.spelling for call in every)
        raise InputError(f"the deck calls no such subcircuit{f'; {suggestion(name, names)}' if names else ''}")
    figures, pins = _parsed(given) if isinstance(given, str) else (given, given.pins)
    if figures.gain_bandwidth is None:
        raise InputError("got no gain_bandwidth; expected the data sheet's, as in gain_bandwidth=3MHz")
    if figures.gain_bandwidth < _SLOWEST:
        got = show(figures.gain_bandwidth, HERTZ)
        raise InputError(f"got a gain_bandwidth of {got}; expected at least {show(_SLOWEST, HERTZ)}, as in 0.6MHz")
    if odd := next((call for call in calls if len(call.pins) != len(pins)), None):
        raise InputError(
            f"{_dotted(odd)} has {len(odd.pins)} pins, and got {len(pins)}: {' '.join(pins)}; expected pins= with a "
            f"word for each, and {_UNUSED_PIN} for one to leave open. LTspice's ideal opamp has pins=in- in+ out"
        )
    summary = (
        f"{_counted(calls)}: our macromodel stands in, with the pins {' '.join(pins)}, and with "
        f"{_listed(figures, 'v+' in pins)}. Figures that were not given are defaults, and the calls' are not used."
    )
    behaviour = Behaviour(figures, straight_drops(figures.headroom, figures.output_resistance))
    return _Replacement(calls, pins, behaviour, StandIn(calls[0].spelling, tuple(map(_dotted, calls)), False, summary))


def _parsed(text: str) -> tuple[OpAmp, tuple[str, ...]]:
    """A value may hold commas, as a list of pins does, so each runs up to the next key."""
    head, *items = re.split(r"(?:^|[,;\s])\s*([a-z][\w-]*)\s*=", text.strip(), flags=re.I)
    if head:
        raise InputError(f"got {quoted(head)}; expected keys with values, as in gain_bandwidth=3MHz,headroom=1.5V")
    values = {}
    for written, value in zip(items[::2], items[1::2], strict=True):
        if (key := written.lower().replace("-", "_")) not in _FIGURES:
            raise InputError(f"got the key {quoted(written)}; {suggestion(key, _FIGURES)}")
        if key in values:
            raise InputError(f"got {key} twice; expected it once")
        values[key] = value.strip(" ,;\"'[]")
    pins = tuple(re.findall(r"[^\s,\"']+", values.pop("pins", " ".join(PINS)).lower().replace("−", "-")))
    if sorted(pin for pin in pins if pin != _UNUSED_PIN) not in (sorted(PINS), sorted(_SIGNAL_PINS)):
        raise InputError(f"pins: got {quoted(' '.join(pins))}; expected {', '.join(PINS)}, in the subcircuit's order")
    headroom = re.split(r",\s*|\s+(?=[\d.])", values.pop("headroom")) if "headroom" in values else None
    return OpAmp(headroom=headroom, **values), pins


# Replacing


def _replaced(deck: Deck, replacements: Sequence[_Replacement]) -> Deck:
    paths = {call.path for each in replacements for call in each.calls}
    names = {".".join(path) for path in paths}

    def is_gone(name: str) -> bool:
        """Whether a part, a call or a net is, or is inside, one of those that are replaced."""
        return name in names or any(name[:at] in names for at, letter in enumerate(name) if letter == ".")

    parts = [part for part in deck.parts if not _within(part.instance, paths)]
    if follower := next((part for part in parts if any(map(is_gone, part.controls))), None):
        raise InputError(f"{follower.place}: {follower.name} follows a current inside a model that is to be replaced")
    for calls, pins, behaviour, _ in replacements:
        for call in calls:
            nets = dict(zip(pins, call.pins.values(), strict=True))
            parts += macromodel_parts(behaviour, nets, call.path, deck.instances[_dotted(call)])
    undefined = tuple(call for call in deck.undefined_calls if not _within(call.path, paths))
    now_defined = (call for call in deck.undefined_calls if call.path in paths)
    unsupported, left_out = (
        tuple(note for note in notes if not (note.parts and all(map(is_gone, note.parts))))
        for notes in (deck.unsupported, deck.left_out)
    )
    libraries = [note for note in (*unsupported, *left_out) if note.library]
    if not deck.undefined_calls or not all(note.library for note in unsupported):
        libraries = []
    # The user says that a library held these op-amps. It might have held more, so a warning remains.
    taken_as_models = (
        Note("this library could not be read, and is taken to hold only what the stand-ins replace", note.place)
        for note in libraries
    )
    return replace(
        deck,
        parts=tuple(parts),
        calls=tuple(call for call in (*deck.calls, *now_defined) if not _within(call.caller, paths)),
        undefined_calls=undefined,
        instances={name: place for name, place in deck.instances.items() if name in names or not is_gone(name)},
        initial_voltages={
            net: volts for net, volts in deck.initial_voltages.items() if net in names or not is_gone(net)
        },
        unsupported=tuple(note for note in unsupported if note not in libraries),
        left_out=tuple(note for note in left_out if note not in libraries),
        warnings=(*deck.warnings, *taken_as_models),
        stand_ins=(*deck.stand_ins, *(each.stand_in for each in replacements)),
    )
