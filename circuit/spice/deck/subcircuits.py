"""A deck's statements, sorted into its nested subcircuits. Nothing is evaluated until it is used."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass, field

from circuit import limits
from circuit.errors import InputError, quoted
from circuit.model.netlist import Place
from circuit.spice.deck.model import DeckError, Notes
from circuit.spice.deck.statements import ENCRYPTED, Statement, assignments, names

_FUNCTION = re.compile(r"(\w+) ?\(([^()]*)\) ?=? ?(.+)")
_PARAMS = re.compile(r"(?<![^ ,)])params?(:| :)", re.I)


@dataclass(frozen=True)
class Definition:
    """A parameter or, with `arguments`, a function."""

    name: str
    text: str
    place: Place
    arguments: tuple[str, ...] | None = None

    @property
    def key(self) -> str:
        return self.name.lower() + ("" if self.arguments is None else "()")


@dataclass(frozen=True)
class Header:
    """The line that defines a subcircuit, or one that calls it."""

    names: list[str]
    parameters: dict[str, Definition]

    @classmethod
    def of(cls, statement: Statement) -> Header:
        head, pairs = assignments(statement.text)
        found = [Definition(key, value, statement.place_of(offset)) for key, value, offset in pairs]
        return cls(names(_PARAMS.sub(" ", head.partition(" ")[2])), {each.key: each for each in found})


@dataclass(eq=False)
class SubcircuitBlock:
    """A subcircuit, or the deck itself."""

    parent: SubcircuitBlock | None = None
    opening: Statement | None = None
    ports: list[str] = field(default_factory=list)
    definitions: dict[str, Definition] = field(default_factory=dict)
    models: dict[str, Statement] = field(default_factory=dict)
    subcircuits: dict[str, SubcircuitBlock] = field(default_factory=dict)
    elements: list[Statement] = field(default_factory=list)
    calls: list[tuple[Statement, Header]] = field(default_factory=list)
    directives: list[Statement] = field(default_factory=list)
    fault: DeckError | None = None
    """What is wrong with a subcircuit's text. It counts only if the subcircuit is called."""
    encrypted: bool = False
    open_conditions: int = 0
    """While it is being filled, how many `.if` lines await their `.endif`."""

    def subcircuit(self, name: str) -> SubcircuitBlock | None:
        return self.subcircuits.get(name.lower()) or (self.parent.subcircuit(name) if self.parent else None)


def sort_into_blocks(statements: Iterable[Statement], notes: Notes) -> SubcircuitBlock:
    nest = [SubcircuitBlock()]
    for statement in statements:
        with notes.at(statement.place):
            if statement.keyword == ".subckt":
                limits.require_within(len(nest), limits.SUBCIRCUIT_DEPTH, "levels of subcircuits")
                nest.append(_opened(statement, nest[-1], notes))
            elif statement.keyword != ".ends":
                try:
                    _file(statement, nest[-1], notes)
                except InputError as error:
                    if nest[-1].parent is None:
                        raise
                    nest[-1].fault = nest[-1].fault or notes.error(error, statement.place)
            elif nest.pop().parent is None:
                raise InputError("got .ends with no .subckt before it")
    if opening := nest[-1].opening:
        raise notes.error("this .subckt has no .ends", opening.place)
    _measure(nest[0], [], {}, notes)
    return nest[0]


def _opened(statement: Statement, parent: SubcircuitBlock, notes: Notes) -> SubcircuitBlock:
    header = Header.of(statement)
    if not header.names:
        notes.warn("this .subckt has no name, so nothing can call it", statement.place)
        return SubcircuitBlock(parent, statement)
    name, *ports = header.names
    block = SubcircuitBlock(parent, statement, ports, header.parameters)
    if statement.unclosed:
        block.fault = notes.error("this .subckt has no .ends", statement.place)
    first = parent.subcircuits.setdefault(name.lower(), block).opening
    if first and first.place != statement.place:
        notes.warn(f"{quoted(name)} is defined twice; the first, at {first.place}, is used", statement.place)
    return block


def _file(statement: Statement, block: SubcircuitBlock, notes: Notes) -> None:
    keyword = statement.keyword
    if keyword.partition("(")[0] == ".if":  # reported as unsupported, and what it holds is passed over
        block.directives.append(statement)
        block.open_conditions += 1
    elif block.open_conditions:
        block.open_conditions -= keyword == ".endif"
    elif keyword in (".param", ".params", ".parameter", ".func"):
        for definition in _definitions(statement):
            earlier = block.definitions.get(definition.key)
            if earlier and earlier.text != definition.text:
                notes.warn(
                    f"{quoted(definition.name)} is set again here, which overrides {earlier.place}", definition.place
                )
            block.definitions[definition.key] = definition
    elif keyword == ENCRYPTED:
        block.encrypted = True
        if block.parent is None:
            notes.leave_out_encrypted(statement.place)
    elif keyword == ".model":
        name = statement.rest.partition(" ")[0]
        first = block.models.setdefault(name.lower(), statement)
        if first.text.lower() != statement.text.lower():
            notes.warn(f"{quoted(name)} is defined twice; the first, at {first.place}, is used", statement.place)
    elif keyword[0] == ".":
        block.directives.append(statement)
    elif keyword[0] == "x":
        header = Header.of(statement)
        if not header.names:
            raise InputError(f"{quoted(statement.name)} names no subcircuit")
        block.calls.append((statement, header))
    else:
        block.elements.append(statement)


def _definitions(statement: Statement) -> list[Definition]:
    if found := _FUNCTION.fullmatch(statement.rest):
        return [Definition(found[1], found[3], statement.place, tuple(names(found[2].lower())))]
    if statement.keyword == ".func":
        raise InputError("expected .func name(arguments) {expression}")
    header = Header.of(statement)
    if len(header.names) > 1 and not header.parameters:  # LTspice lets the = go
        name, _, text = statement.rest.partition(" ")
        return [Definition(name, text, statement.place)]
    if header.names:
        raise InputError("expected .param name=value")
    return list(header.parameters.values())


def _measure(
    block: SubcircuitBlock, trail: list[SubcircuitBlock], known: dict[SubcircuitBlock, tuple[int, int]], notes: Notes
) -> tuple[int, int]:
    """How many parts and levels a block expands to, so that too many are refused before any is made."""
    if block not in known:
        parts, levels = len(block.elements), 0
        for statement, header in block.calls:
            if (called := block.subcircuit(header.names[-1])) is None:
                continue
            with notes.at(statement.place):
                if called.fault:
                    raise called.fault
                if called in trail:
                    raise InputError(f"the subcircuit {quoted(header.names[-1])} calls itself")
                limits.require_within(len(trail) + 1, limits.SUBCIRCUIT_DEPTH, "levels of subcircuits")
                inner_parts, inner_levels = _measure(called, [*trail, called], known, notes)
                parts, levels = parts + 1 + inner_parts, max(levels, 1 + inner_levels)
                limits.require_within(levels, limits.SUBCIRCUIT_DEPTH, "levels of subcircuits")
                limits.require_within(parts, limits.DECK_PARTS, "parts")
        if len(block.elements) > limits.DECK_PARTS:
            with notes.at(block.elements[limits.DECK_PARTS].place):
                limits.require_within(parts, limits.DECK_PARTS, "parts")
        known[block] = parts, levels
    return known[block]
