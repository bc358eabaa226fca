"""Checks of a deck as it is written: what the reader or the bench leaves out, and nets with only one pin.

If the circuit that is checked may not be the one that the deck describes, there is no verdict.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace

from circuit.spice.deck import GROUND, Deck, Note, Part, Waveform
from circuit.units import AMPERE, VOLT, show
from circuit.verification.findings import Check, Finding, Severity, Verdict, blame
from circuit.verification.layout import Component, Layout, cite
from circuit.verification.report import Report

_WITHHELD = "something was left out that could change the circuit, so it is neither passed nor failed"

_MAX_HINTS = 4


def left_out(deck: Deck) -> list[Note]:
    """All that could make the deck's circuit differ from the one on the bench, whose sources are held at rest."""
    return [*deck.left_out, *_pulses_held(deck), *_dropouts(deck)]


def check_reading(deck: Deck) -> Check:
    def warning(note: Note) -> Finding:
        message = f"{note.place}: {note.message}"
        return Finding("deck", Severity.WARNING, message, note.parts, (), note.place.file, note.place.line)

    omissions, undecided = left_out(deck), None
    if deck.unsupported:
        undecided = f"{len(deck.unsupported)} element(s) cannot be simulated"
    elif omissions:
        undecided = _WITHHELD
    elif restless := [part.name for part in deck.parts if part.waveform and not part.waveform.steady]:
        undecided = f"{', '.join(restless[:4])} never comes to rest, and was held still; make it DC"
    findings = tuple(map(warning, (*deck.unsupported, *omissions, *deck.warnings)))
    measure = f"{len(deck.parts)} parts read, in the {deck.dialect} dialect"
    return Check("deck", measure, findings=findings, undecided=undecided)


def downgraded(report: Report) -> Report:
    """With every failure made a warning, since what was left out may be just what mends it."""

    def undecided(check: Check) -> Check:
        findings = tuple(replace(finding, severity=Severity.WARNING) for finding in check.findings)
        return replace(check, findings=findings, undecided=check.undecided or _WITHHELD)

    return replace(report, checks=tuple(undecided(c) if c.verdict is Verdict.FAIL else c for c in report.checks))


def _pulses_held(deck: Deck) -> Iterator[Note]:
    """A pulse that repeats within the run changes the network again and again, unless it is a reset."""
    for part in deck.parts:
        if (wave := part.waveform) and _repeats(wave, deck) and not _is_reset(part, deck):
            level = show(wave.resting, AMPERE if part.kind == "I" else VOLT)
            message = f"{part.name} pulses, and the board is checked only with it at {level}; make it DC"
            yield Note(message, part.place, (part.name,))


def _repeats(wave: Waveform, deck: Deck) -> bool:
    if wave.shape != "pulse":
        return False
    first, second, delay, *_, period = wave.arguments
    return first != second and delay + period < (deck.stop or math.inf) * (1 - 1e-9)


def _dropouts(deck: Deck) -> Iterator[Note]:
    """A supply may come up, but one that goes away again takes the board's state with it."""
    for part in deck.parts:
        wave, nets = part.waveform, set(part.nodes) - {GROUND}
        if part.kind == "V" and wave and wave.resting and _leaves_and_returns(wave) and not _repeats(wave, deck):
            powered = (other for other in deck.parts if other is not part and nets & _supplied_nets(other))
            if any(powered):
                message = f"the supply {part.name} leaves {show(wave.resting, VOLT)} for a while; make it DC"
                yield Note(message, part.place, (part.name,))


def _leaves_and_returns(wave: Waveform) -> bool:
    if wave.shape != "pwl":
        return wave.release > 0 and wave.arguments[0] == wave.resting != wave.arguments[1]
    points = zip(wave.arguments[::2], wave.arguments[1::2], strict=True)
    return wave.resting in [level for time, level in points if time < wave.release]


def _supplied_nets(part: Part) -> set[str]:
    """Where an active part could take its power or its limits from. Inputs and controls go to passives and gates."""
    if part.kind in "RCLSW":
        return set()
    return {part.nodes[0], *part.nodes[2:]} if part.kind in "MJ" else {*part.nodes, *part.senses}


def _is_reset(source: Part, deck: Deck) -> bool:
    """Whether a source does nothing but work switches, which are open while it rests."""
    nets = set(source.nodes) - {GROUND}
    if source.kind != "V" or len(nets) != 1:
        return False
    layout = Layout(deck)

    def is_open_switch(part: Part) -> bool:
        if part.kind == "R":  # a pull-down
            return set(part.nodes) == set(source.nodes)
        return part.kind == "S" and not nets & set(part.nodes) and layout.is_closed(part) is False

    return all(is_open_switch(part) for part in deck.parts if part is not source and nets & {*part.nodes, *part.senses})


def check_connections(deck: Deck, report: Report) -> list[Check]:
    """Nets with only one pin. Sound boards have them too, so they are brought up only where they may explain a fault.

    There is a check only if there is something to say, and it fails no board.
    """
    layout = report.board.layout if report.board else Layout(deck)
    signals = {net for neuron in report.board.neurons for net in neuron.nets} if report.board else set()
    is_explained = report.verdict is Verdict.PASS or any(finding.repair for finding in report.findings)
    unpowered, hints = [], []
    for net in layout.loose:
        (component,) = layout.at[net]
        message = f"{cite([component])} has a pin on {net}, which nothing else touches"
        if signals.intersection(component.nets) and _is_a_supply_pin(component, net, layout):
            unpowered.append(
                blame("connections", message.replace(" a pin ", " a supply pin "), [component], (), Severity.WARNING)
            )
        elif not is_explained and (component.is_passive or net not in signals):
            hints.append(blame("connections", message, [component], (), Severity.WARNING))
    undecided = (
        f"the model of {unpowered[0].parts[0]} works without that supply, and a real part would not"
        if unpowered
        else None
    )
    findings = (*unpowered, *hints[:_MAX_HINTS])
    return [Check("connections", "nets with only one pin", findings=findings, undecided=undecided)] if findings else []


def _is_a_supply_pin(component: Component, net: str, layout: Layout) -> bool:
    """Whether another call has that pin on a supply. A pin with only a resistor behind it sets a bias."""
    at = component.nets.index(net)
    is_active = any(part.kind != "R" and net in (*part.nodes, *part.senses) for part in component.parts)
    return (
        bool(component.call) and is_active and any(layout.rails.get(twin.nets[at]) for twin in layout.twins(component))
    )
