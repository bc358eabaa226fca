"""Parameters and functions, and what names and values mean within one call of a subcircuit."""

from __future__ import annotations

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from graphlib import CycleError, TopologicalSorter
from itertools import islice
from typing import Any

from circuit import limits
from circuit.errors import InputError, quoted
from circuit.model.formulas import Call, NamedSignal, Signal, Term, Word, walk
from circuit.model.netlist import GROUND, Model, Part, Place, Setting
from circuit.spice.deck.dialects import Dialect, Dispute, Expressions, Syntax
from circuit.spice.deck.expressions import apply, parse
from circuit.spice.deck.model import DeckError, Notes, Pin, UnsupportedError, route_of
from circuit.spice.deck.statements import Statement, take_nodes
from circuit.spice.deck.subcircuits import Definition, SubcircuitBlock
from circuit.spice.numbers import ltspice_spelling, read_number

ROOM_TEMPERATURE = 27.0
CONSTANTS = {"pi": math.pi, "e": math.e, "true": 1.0, "false": 0.0, "kelvin": -273.15}
CONSTANTS |= {"boltz": 1.380649e-23, "echarge": 1.602176634e-19, "planck": 6.62607015e-34}
_RANDOM = {"mc", "agauss", "aunif", "unif", "gauss", "flat"}
_MAX_SETTINGS = 20


@dataclass
class ReaderState:
    """What holds throughout a deck."""

    notes: Notes
    dialect: Dialect
    temperature: float = ROOM_TEMPERATURE
    nominal_temperature: float = ROOM_TEMPERATURE
    gmin: float = 1e-12
    stepped: Mapping[tuple[str, str], float] = field(default_factory=dict)
    """What this `.step` sets, by the kind of target and its name in lower case."""
    _trees: dict[tuple[str, Syntax], Term] = field(default_factory=dict)

    def tree(self, text: str, expressions: Expressions | None = None) -> Term:
        self.notes.spend(len(text) // 8)
        if read_number(text) is not None:
            return Word(text)
        syntax = (expressions or self.dialect.in_parameters).syntax
        if (text, syntax) not in self._trees:
            self.notes.spend(len(text))
            self._trees[text, syntax] = parse(text.strip('"'), syntax)
        return self._trees[text, syntax]

    def meet(self, dispute: Dispute, place: Place) -> None:
        """The circuit depends on a spelling that the programs read differently."""
        if dispute in self.dialect.disputes:
            message = f"{dispute.value}. Say which is meant, with --dialect pspice or --dialect ngspice"
            self.notes.leave_out(message, place, kind=dispute.name)

    def warn_if_assumed(self, difference: str, place: Place) -> None:
        if self.dialect.assumed:
            self.notes.warn(f"{difference}. If the deck is for another program, name it with --dialect", place)


@dataclass(frozen=True)
class Evaluated:
    term: Term
    settings: tuple[Setting, ...]


_Parameter = Evaluated | DeckError | UnsupportedError
"""A parameter's fault counts only if it is used: a vendor's library holds much that a board never touches."""


class Scope:
    """The parameters of one call of a subcircuit. Those of its callers show through, as in ngspice."""

    def __init__(
        self,
        reading: ReaderState,
        definitions: Mapping[str, Definition],
        caller: Scope | None = None,
        given: Mapping[str, Definition] | None = None,
    ) -> None:
        self.reading, self._caller = reading, caller
        self._functions = {key: each for key, each in definitions.items() if each.arguments is not None}
        self._values: dict[str, _Parameter] = {}
        given = given or {}
        own = {**definitions, **given}
        # In ngspice a call's arguments replace the subcircuit's defaults, and so see its other parameters.
        crossed = [each for each in given.values() if self._uses(each) & (own.keys() - {each.key})]
        within = crossed and not reading.dialect.arguments_in_caller and not self._is_circular(own)
        if within:
            message = "this argument uses the subcircuit's own parameter, as in ngspice, and not the caller's"
            reading.warn_if_assumed(message, crossed[0].place)
        elif caller:
            self._values = {key: caller._outcome(own.pop(key)) for key in given}
        for key in self._in_order(own):
            if key not in self._functions:
                self._values[key] = self._outcome(own[key])

    def evaluate(self, text: str, place: Place, expressions: Expressions | None = None) -> Evaluated:
        """By the dialect's rules for parameters, unless those for another kind of place are given."""
        expressions = expressions or self.reading.dialect.in_parameters
        evaluation = _Evaluation(self.reading, place, expressions)
        term = evaluation.of(self.reading.tree(text, expressions), self, {}, 0)
        if isinstance(term, float) and not math.isfinite(term):
            raise InputError(f"{quoted(text)} has no finite value")
        self.reading.notes.spend(term.size if isinstance(term, Call) else 0)
        return Evaluated(term, tuple(islice(evaluation.settings, _MAX_SETTINGS)))

    def number(self, text: str, place: Place) -> float:
        return constant(self.evaluate(text, place).term)

    def parameter(self, key: str) -> _Parameter | None:
        return self._values.get(key) or (self._caller.parameter(key) if self._caller else None)

    def function(self, key: str) -> Definition | None:
        return self._functions.get(key) or (self._caller.function(key) if self._caller else None)

    def _outcome(self, definition: Definition) -> _Parameter:
        try:
            with self.reading.notes.at(definition.place):
                value = self.evaluate(definition.text, definition.place)
        except (DeckError, UnsupportedError) as error:
            return error
        if value.settings and isinstance(self.reading.tree(definition.text), Word):
            return value  # `rin={rho}` only hands on what was set elsewhere
        return Evaluated(
            value.term, (Setting(f"{definition.name}={definition.text}", definition.place), *value.settings)
        )

    def _sorter(self, definitions: Mapping[str, Definition]) -> TopologicalSorter[str]:
        return TopologicalSorter(
            {key: sorted(self._uses(each) & definitions.keys()) for key, each in definitions.items()}
        )

    def _is_circular(self, definitions: Mapping[str, Definition]) -> bool:
        try:
            self._sorter(definitions).prepare()
        except CycleError:
            return True
        return False

    def _in_order(self, definitions: Mapping[str, Definition]) -> list[str]:
        """Each after those that it uses."""
        try:
            return list(self._sorter(definitions).static_order())
        except CycleError as error:
            first = definitions[min(error.args[1])]
            raise self.reading.notes.error(f"{quoted(first.name)} is defined by itself", first.place) from None

    def _uses(self, definition: Definition) -> set[str]:
        try:
            terms = list(walk(self.reading.tree(definition.text)))
        except InputError:
            terms = []  # reported if it is used
        with self.reading.notes.at(definition.place):
            self.reading.notes.spend(1 + len(terms))
        used = {term.text.lower() for term in terms if isinstance(term, Word)} - set(definition.arguments or ())
        if self._caller and self._caller.parameter(definition.key):
            used.discard(definition.key)  # `r={2*r}` in a subcircuit means the caller's r
        return used | {f"{term.name}()" for term in terms if isinstance(term, Call)}


def constant(term: Term) -> float:
    if not isinstance(term, float):
        raise UnsupportedError("a value that follows a voltage, a current or the time is not supported here")
    return term


def _may_be_negative(term: Term) -> bool:
    if isinstance(term, float):
        return term < 0
    return not (isinstance(term, Call) and term.name in ("abs", "uramp", "exp", "sqrt", "pow"))


class _Evaluation:
    def __init__(self, reading: ReaderState, place: Place, expressions: Expressions) -> None:
        self._reading, self._place, self._expressions = reading, place, expressions
        self._steps = 0
        self.settings: dict[Setting, None] = {}

    def of(self, term: Term, scope: Scope, arguments: Mapping[str, Term], depth: int) -> Term:
        self._steps += 1
        self._reading.notes.spend(1)
        if isinstance(term, Word):
            return self._word(term.text, scope, arguments)
        if not isinstance(term, Call):
            return term
        limits.require_within(depth, limits.EXPRESSION_DEPTH, "levels in an expression")
        limits.require_within(self._steps, limits.EXPRESSION_TERMS, "terms in an expression")
        values = [self.of(argument, scope, arguments, depth + 1) for argument in term.arguments]
        if not (function := scope.function(f"{term.name}()")):
            return self._built_in(term.name, values)
        names = function.arguments or ()
        if len(names) != len(values):
            raise InputError(f"got {len(values)} arguments to {quoted(function.name)}; expected {len(names)}")
        with self._reading.notes.at(function.place):
            body = self._reading.tree(function.text, self._expressions)
        # ngspice expands a function in place, so its body sees the parameters of the call.
        return self.of(body, scope, dict(zip(names, values, strict=True)), depth + 1)

    def _word(self, text: str, scope: Scope, arguments: Mapping[str, Term]) -> Term:
        if (number := read_number(text)) is not None:
            if spelling := ltspice_spelling(text):
                self._warn(
                    f"{quoted(text)} is read as {number:g}, as in LTspice; plain ngspice can misread {spelling}",
                    spelling,
                )
            return number
        key = text.lower()
        if key in arguments:
            return arguments[key]
        outcome = scope.parameter(key)
        if isinstance(outcome, Evaluated):
            self.settings.update(dict.fromkeys(outcome.settings))
            return outcome.term
        if outcome:
            raise outcome.with_traceback(None)
        if key in ("temp", "temper"):
            return self._reading.temperature
        if key == "time":
            return Signal("time")
        if key == "gmin":
            return self._reading.gmin
        if key in CONSTANTS:
            return CONSTANTS[key]
        raise InputError(f"{quoted(text)} is neither a number nor a parameter")

    def _built_in(self, name: str, values: list[Term]) -> Term:
        if name in _RANDOM and values:
            message = f"{name}() and other random values are taken at their nominal value; write the values to check"
            self._reading.notes.leave_out(message, self._place, kind="random")
            return values[0] if len(values) > 1 else 0.0
        meaning = self._expressions.meanings.get(name, name)
        if (name, meaning) == ("^", "xor"):
            self._warn("^ is read as exclusive or, as in LTspice; to plain ngspice it is a power", name)
        if name in ("uplim", "dnlim") and self._reading.dialect.ltspice_forms:
            self._warn("uplim() and dnlim() round their corner with ngspice's parabola; LTspice's may differ", "uplim")
        if len(values) == 2 and _may_be_negative(values[0]):
            if name == "pwr" and self._expressions is self._reading.dialect.in_values:
                self._reading.meet(Dispute.PWR, self._place)
            if meaning in ("**", "^", "pow") and name != "pwr" and isinstance(values[1], float) and values[1] % 2 == 1:
                self._reading.warn_if_assumed("an odd power loses the sign of its base, as in ngspice", self._place)
        return apply(meaning, *values)

    def _warn(self, message: str, kind: str) -> None:
        self._reading.notes.warn(message, self._place, kind=kind)


@dataclass(frozen=True)
class Timing:
    """Of `.tran`, on which the defaults of a source's waveform depend."""

    step: float | None = None
    stop: float | None = None
    uic: bool = False
    startup: bool = False


@dataclass(frozen=True, eq=False)
class Instance:
    """One call of a subcircuit, or the deck itself."""

    block: SubcircuitBlock
    scope: Scope
    timing: Timing
    global_nets: Collection[str]
    caller: Instance | None = None
    path: tuple[str, ...] = ()
    ports: Mapping[str, str] = field(default_factory=dict)
    copies: float = 1.0
    """The product of every `m=` on the way here."""
    models: dict[str, Model] = field(default_factory=dict)
    """Those of its block that have been worked out."""

    def named(self, name: str) -> str:
        return ".".join((*self.path, name))

    def net(self, name: str) -> str:
        key = name.lower()
        if key in self.ports:
            return self.ports[key]
        if key in (GROUND, "gnd"):
            return GROUND
        return name if key in self.global_nets or key.startswith("$g_") else self.named(name)

    def owner_of_model(self, name: str) -> Instance | None:
        """The nearest of the subcircuits written around this one that defines it."""
        block: SubcircuitBlock | None = self.block
        while block and name.lower() not in block.models:
            block = block.parent
        owner: Instance | None = self
        while owner and owner.block is not block:
            owner = owner.caller
        return owner


class ElementLine:
    """An element's line, which is read from left to right."""

    def __init__(self, statement: Statement, instance: Instance) -> None:
        self.instance = instance
        self.reading = instance.scope.reading
        self.name = instance.named(statement.name)
        self.kind = statement.text[0].upper()
        self.place: Place = statement.place
        self.rest = statement.rest

    def take_names(self, count: int) -> list[str]:
        taken, self.rest = take_nodes(self.rest, count)
        return taken

    def take_nets(self, count: int) -> tuple[str, ...]:
        return tuple(map(self.instance.net, self.take_names(count)))

    def number(self, text: str) -> float:
        return self.instance.scope.number(text, self.place)

    def take_copies(self, options: dict[str, str]) -> float:
        return self.instance.copies * (positive(self.number(options.pop("m")), "m") if "m" in options else 1.0)

    def warn(self, message: str) -> None:
        self.reading.notes.warn(message, self.place, self.name)

    def part(self, nodes: tuple[str, ...], **fields: Any) -> Part:
        return Part(self.name, self.kind, nodes, self.place, self.instance.path, **fields)

    def behavioural(self, nodes: tuple[str, ...], formula: Term, **fields: Any) -> Part:
        """A part whose `senses` and `controls` are what its formula probes."""
        senses: dict[tuple[str, tuple[Pin, ...]], int] = {}  # two pins stay apart though they share a net
        controls: dict[str, int] = {}

        def bound(term: Term) -> Term:
            if isinstance(term, Call):
                return Call(term.name, *map(bound, term.arguments))
            if not isinstance(term, NamedSignal):
                return term
            if term.quantity == "v":
                net = self.instance.net(term.target)
                return Signal("senses", senses.setdefault((net, route_of(net)), len(senses)))
            current = Signal("controls", controls.setdefault(self.instance.named(term.target), len(controls)))
            return scaled(current, 1 / self.instance.copies)  # the part carries the current of all its copies

        formula = bound(formula)
        nets = tuple(net for net, _ in senses)
        return self.part(nodes, formula=formula, senses=nets, controls=tuple(controls), **fields)


def scaled(term: Term, factor: float) -> Term:
    return term if factor == 1 else apply("*", factor, term)


def positive(value: float, name: str) -> float:
    if value <= 0:
        raise InputError(f"got {name}={value:g}; expected a positive number")
    return value


def refuse_others(keys: Collection[str], whose: str = "") -> None:
    """Whatever has not been taken might change the circuit."""
    if keys:
        raise UnsupportedError(f"{quoted(', '.join(sorted(keys)), 60)}{whose} is not supported")
