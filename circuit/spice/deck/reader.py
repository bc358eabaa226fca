"""Reading a deck: its subcircuits are expanded, and its parts then joined by name."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from circuit.errors import InputError, quoted, whole_number
from circuit.files.disk import PathLike
from circuit.model.formulas import walk
from circuit.model.netlist import GROUND, Part, Place
from circuit.spice.deck import directives
from circuit.spice.deck.dialects import Dispute
from circuit.spice.deck.directives import Step, steps_of
from circuit.spice.deck.model import Deck, Note, Notes, SubcircuitCall, UnsupportedError, route_of, routed
from circuit.spice.deck.parameters import ElementLine, Instance, ReaderState, Scope, positive
from circuit.spice.deck.passives import coupling, passive
from circuit.spice.deck.semiconductors import semiconductor, switch
from circuit.spice.deck.sources import behavioural_source, controlled_source, independent_source
from circuit.spice.deck.statements import Files, Statement
from circuit.spice.deck.subcircuits import Definition, Header, SubcircuitBlock, sort_into_blocks
from circuit.spice.numbers import number

_READERS: dict[str, Callable[[ElementLine], list[Part]]] = {
    **dict.fromkeys("RCL", passive),
    **dict.fromkeys("VI", independent_source),
    **dict.fromkeys("EFGH", controlled_source),
    **dict.fromkeys("SW", switch),
    **dict.fromkeys("DQMJ", semiconductor),
    "B": behavioural_source,
    "K": coupling,
}
_UNSUPPORTED = {
    **dict.fromkeys("TOPY", "transmission lines"),
    "A": "A devices (code models and special functions)",
    "N": "compiled and digital devices",
    "U": "digital devices and RC lines",
    "Z": "MESFETs and IGBTs",
}


def read_deck(path: PathLike, dialect: str | None = None, step: int | None = None) -> Deck:
    """Read the circuit in a SPICE deck. Nothing is run and nothing is written.

    Parameters
    ----------
    path
        The deck.
    dialect
        `ngspice`, `kicad`, `ltspice` or `pspice`. By default, the program that left its mark in the deck.
    step
        Which `.step` to read, counted from 1. By default the first, with a warning if there are more.

    Returns
    -------
    Deck
        Its parts, flat and with every value worked out, and notes on all that was not taken as written.
    """
    notes = Notes()
    return deck_in(Files.of_deck(Path(path), notes, dialect), notes, step)


def deck_in(files: Files, notes: Notes, step: int | None = None) -> Deck:
    """The circuit in files that have been split into statements."""
    try:
        deck = _flat_deck(files, notes, step)
        if deck.undefined_calls or not notes.missing:
            return deck
    except InputError:
        if not notes.missing:  # which would be the likelier cause
            raise
    raise notes.error(notes.missing[0].message, notes.missing[0].place)


def _flat_deck(files: Files, notes: Notes, step: int | None) -> Deck:
    top = sort_into_blocks(files.statements, notes)
    reading = ReaderState(notes, files.dialect)
    steps = steps_of(top, Scope(reading, top.definitions))
    labels = tuple(", ".join(map(str, each)) for each in steps if each)
    if step is None and len(steps) > 1:
        notes.warn(f"this is the first of {len(steps)} steps, with {labels[0]}", steps[0][0].place)
    step = 1 if step is None else whole_number("step", step, 1, len(steps))
    scope, options = _conditions(top, reading, steps[step - 1])
    timing = directives.timing(top, scope)
    flat = _Flattening(notes)
    flat.expand(Instance(top, scope, timing, directives.global_nets(top)))
    if not flat.parts and not notes.unsupported:
        raise InputError(f"{files.path}: holds no parts; expected a SPICE deck")
    parts, calls, initial_voltages = flat.joined()
    return Deck(
        path=str(files.path),
        title=directives.title(top, files.first_line),
        parts=parts,
        files=tuple(files.read),
        instances=flat.instances,
        calls=tuple(call for call in calls if call.path not in flat.undefined),
        undefined_calls=tuple(call for call in calls if call.path in flat.undefined),
        initial_voltages=initial_voltages,
        stop=timing.stop,
        uic=timing.uic,
        temperature=options.get("temp"),
        dialect=files.dialect.name,
        applies_ic=files.dialect.applies_ic,
        options={key: options[key] for key in ("gmin", "rshunt", "cshunt") if key in options},
        steps=labels,
        step=step,
        left_out=tuple(sorted(notes.left_out.values(), key=_position)),
        warnings=tuple(sorted(notes.warnings.values(), key=_position)),
        unsupported=(*notes.missing, *sorted(notes.unsupported, key=_position)),
    )


def _conditions(top: SubcircuitBlock, reading: ReaderState, step: Step) -> tuple[Scope, dict[str, float]]:
    """Set the reading to a step and to the deck's options. The outermost parameters, and those options."""
    reading.stepped = {(each.target, each.name.lower()): each.value for each in step}
    stepped = (Definition(each.name, number(each.value), each.place) for each in step if each.target == "param")
    definitions = top.definitions | {each.key: each for each in stepped}
    options = directives.options(top, Scope(reading, definitions))
    if ("temp", "temp") in reading.stepped:
        options["temp"] = reading.stepped["temp", "temp"]
    reading.temperature = options.get("temp", reading.temperature)
    reading.nominal_temperature = options.get("tnom", reading.nominal_temperature)
    reading.gmin = options.get("gmin") or reading.gmin
    return Scope(reading, definitions), options  # anew: an option may be a parameter, and parameters may use it


class _Flattening:
    def __init__(self, notes: Notes) -> None:
        self._notes = notes
        self.parts: list[Part] = []
        self.instances: dict[str, Place] = {}
        self.undefined: set[tuple[str, ...]] = set()
        self._calls: list[SubcircuitCall] = []
        self._places: dict[str, Place] = {}
        self._ports: dict[str, str] = {}
        self._initial: list[tuple[str, float, Statement]] = []
        self._reported: set[SubcircuitBlock] = set()

    def expand(self, instance: Instance) -> None:
        block = instance.block
        if block not in self._reported:
            self._reported.add(block)
            directives.report_unread(block, self._notes)
        for statement in block.elements:
            element = ElementLine(statement, instance)
            with self._notes.at(element.place, element.name):
                self._claim(element.name, statement)
                self.parts += map(_finite, _read(element))
        for statement, header in block.calls:
            name = instance.named(statement.name)
            with self._notes.at(statement.place, name):
                self._claim(name, statement)
                self.instances[name] = statement.place
                path, (*nets, wanted) = (*instance.path, statement.name), header.names
                call = partial(SubcircuitCall, path, wanted.lower(), spelling=wanted)
                if (definition := block.subcircuit(wanted)) is None or definition.encrypted:
                    self.undefined.add(path)
                    self._calls.append(
                        call(_entering(path, {str(n): instance.net(net) for n, net in enumerate(nets, 1)}))
                    )
                    fault = "encrypted" if definition else "not defined in the deck or its includes"
                    raise UnsupportedError(
                        f"the subcircuit {quoted(wanted)} is {fault}; for an op-amp, give its figures with --stand-in"
                    )
                called = _called(instance, definition, statement, header)
                self._calls.append(call(called.ports))
                self._ports |= {called.named(port).lower(): net for port, net in called.ports.items()}
                self._notes.spend(len(called.block.directives))
                self.expand(called)
        self._initial += directives.initial_voltages(instance)

    def _claim(self, name: str, statement: Statement) -> None:
        self._notes.spend((len(name) + len(statement.text)) // 8)
        if name.lower() in self._places:
            raise InputError(f"the name is used already, at {self._places[name.lower()]}")
        self._places[name.lower()] = statement.place

    def joined(self) -> tuple[tuple[Part, ...], tuple[SubcircuitCall, ...], dict[str, float]]:
        """The parts, calls and `.ic` values, with one spelling for each name whatever the order of the lines."""
        spellings = {net for part in self.parts for net in part.nodes}
        measured = {net for part in self.parts for net in part.senses}
        on_undefined = {net for call in self._calls if call.path in self.undefined for net in call.pins.values()}
        nets = {
            net.lower(): str(net)
            for group in (on_undefined, measured, spellings)
            for net in sorted(group, reverse=True)
        }
        nets[GROUND] = GROUND
        by_name = {part.name.lower(): part for part in self.parts}

        def respelt(net: str) -> str:
            return net if (spelling := nets.get(net.lower(), net)) == net else routed(spelling, route_of(net))

        parts = []
        for part in self.parts:
            nodes, senses = (tuple(map(respelt, group)) for group in (part.nodes, part.senses))
            if part.controls or (nodes, senses) != (part.nodes, part.senses):
                part = replace(part, nodes=nodes, senses=senses)
                with self._notes.at(part.place, part.name):
                    parts.append(replace(part, controls=tuple(self._controls(part, by_name))))
            else:
                parts.append(part)
        calls = (replace(call, pins={pin: respelt(net) for pin, net in call.pins.items()}) for call in self._calls)
        return tuple(parts), tuple(calls), self._initial_voltages(nets)

    def _controls(self, part: Part, by_name: dict[str, Part]) -> Iterator[str]:
        for name in part.controls:
            if name.lower() not in self._places:
                raise InputError(f"there is no part {quoted(name)}")
            control = by_name.get(name.lower())
            if control is None or len(control.nodes) != 2 or (part.kind == "K" and control.kind != "L"):
                raise UnsupportedError(f"following the current of {quoted(name)} is not supported")
            yield control.name

    def _initial_voltages(self, nets: dict[str, str]) -> dict[str, float]:
        voltages: dict[str, float] = {}
        for name, value, statement in self._initial:
            key = name.lower() if name.lower() in nets else name.lower().replace(":", ".")  # LTspice's X1:u
            net = nets.get(self._ports.get(key, key).lower(), GROUND)
            if net == GROUND:
                self._notes.warn(f".ic names {quoted(name)}, which is no node that can be set", statement.place)
                continue
            if voltages.get(net, value) != value:
                self._notes.warn(f".ic sets {quoted(name)} again; the last value is used", statement.place)
            voltages[net] = value
        return voltages


def _read(element: ElementLine) -> list[Part]:
    if element.kind in _READERS:
        return _READERS[element.kind](element)
    if element.kind in _UNSUPPORTED:
        raise UnsupportedError(f"{_UNSUPPORTED[element.kind]} are not supported")
    raise InputError("is not an element, a directive or a comment")


def _entering(path: tuple[str, ...], ports: dict[str, str]) -> dict[str, str]:
    return {port: routed(net, (*route_of(net), (path, port))) for port, net in ports.items()}


def _called(caller: Instance, block: SubcircuitBlock, statement: Statement, header: Header) -> Instance:
    *nets, name = header.names
    if len(nets) != len(block.ports):
        raise InputError(f"got {len(nets)} nodes; the subcircuit {quoted(name)} has {len(block.ports)}")
    given, copies = dict(header.parameters), caller.copies
    if "m" in given and "m" not in block.definitions:
        copies = positive(copies * caller.scope.number(given.pop("m").text, statement.place), "m")
    for key in sorted(given.keys() - block.definitions.keys()):
        message = f"the subcircuit {quoted(name)} declares no parameter {quoted(given[key].name)}"
        caller.scope.reading.notes.warn(message, given[key].place, kind=message)
    path, ports = (*caller.path, statement.name), _ports(caller, block, nets, statement.place)
    return replace(
        caller,
        block=block,
        scope=Scope(caller.scope.reading, block.definitions, caller.scope, given),
        caller=caller,
        path=path,
        ports=_entering(path, ports),
        copies=copies,
        models={},
    )


def _ports(caller: Instance, block: SubcircuitBlock, nets: list[str], place: Place) -> dict[str, str]:
    """The net that each pin is on. Node 0 is ground everywhere, and in ngspice so is GND."""
    reading = caller.scope.reading
    ports = {port.lower(): caller.net(net) for port, net in zip(block.ports, nets, strict=True)}
    if ports.get("gnd", GROUND) != GROUND:
        reading.meet(Dispute.GND_PIN, place)
        if not reading.dialect.gnd_pin:
            reading.notes.warn(f"the pin GND is ground, as in ngspice, and is not on {quoted(ports['gnd'])}", place)
            ports["gnd"] = GROUND
    return ports | ({GROUND: GROUND} if GROUND in ports else {})


def _finite(part: Part) -> Part:
    """Finite values can still overflow once they are multiplied."""
    numbers = [part.value, part.gain, *part.options.values(), *(part.model.parameters.values() if part.model else ())]
    if part.waveform:
        numbers += [part.waveform.resting, *part.waveform.arguments]
    terms = () if isinstance(part.formula, str | None) else walk(part.formula)
    if any(isinstance(number, float) and not math.isfinite(number) for number in (*numbers, *terms)):
        raise InputError("has a value that is not finite")
    return part


def _position(note: Note) -> tuple[str, int]:
    return note.place.file, note.place.line
