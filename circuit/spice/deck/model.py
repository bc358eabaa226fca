"""A deck as it was read, and what the reader has to say of it: errors with their place, warnings and omissions."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from circuit import limits
from circuit.errors import InputError, quoted
from circuit.model.netlist import Netlist, Place

SHORT = 1e-3
"""In ohms: what a resistance of 0 is read as."""


Pin = tuple[tuple[str, ...], str]
"""A call's path, and one of its ports."""


class RoutedNet(str):
    """A net's name inside a subcircuit, with the pins through which it came there, the outermost first.

    Two pins may be on one net. In a flat deck only this tells which parts go with which, should one pin be moved.
    """

    __slots__ = ("route",)
    route: tuple[Pin, ...]


def route_of(net: str) -> tuple[Pin, ...]:
    return net.route if isinstance(net, RoutedNet) else ()


def routed(net: str, route: tuple[Pin, ...]) -> str:
    if not route:
        return str(net)
    name = RoutedNet(net)
    name.route = route
    return name


@dataclass(frozen=True)
class SubcircuitCall:
    """An X line, of which only the parts remain in a flat deck."""

    path: tuple[str, ...]
    subcircuit: str
    pins: Mapping[str, str]
    """The net that each of the subcircuit's ports is on. Those of an undefined subcircuit are numbered from 1."""
    spelling: str = ""
    """The subcircuit's name as the line has it. `subcircuit` is in lower case."""

    @property
    def caller(self) -> tuple[str, ...]:
        return self.path[:-1]


@dataclass(frozen=True)
class StandIn:
    """Our macromodel, in the place of a subcircuit."""

    subcircuit: str
    """As the deck spells it."""
    calls: tuple[str, ...]
    """The dotted path of each call that it replaces."""
    measured: bool
    """Whether its figures are those of the deck's own model in ngspice, or were given by the user."""
    summary: str
    """A sentence for a report: what was replaced, why, and with what figures."""

    def __str__(self) -> str:
        return self.summary


@dataclass(frozen=True)
class Note:
    """Something that the reader wants a person to know."""

    message: str
    place: Place
    parts: tuple[str, ...] = ()
    library: bool = False
    """True if it is of a library that is missing or encrypted, which stand-ins can make up for."""


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Deck(Netlist):
    """A flat `Netlist` that was read from a file, with where it came from and what the reader has to say of it."""

    path: str
    files: tuple[Path, ...]
    """The deck and all that it includes."""
    instances: Mapping[str, Place] = field(default_factory=dict)
    """Where each subcircuit is called, by its dotted path: `XN6.XA`."""
    calls: tuple[SubcircuitCall, ...] = ()
    undefined_calls: tuple[SubcircuitCall, ...] = ()
    """Those of a subcircuit that is missing or encrypted. Each has a note among the `unsupported`."""
    stand_ins: tuple[StandIn, ...] = ()
    """Where `parts` has our macromodel in place of the deck's own."""
    stop: float | None = None
    """Of `.tran`."""
    uic: bool = False
    dialect: str = "ngspice"
    """The program whose rules it was read by: ngspice, kicad, ltspice or pspice."""
    applies_ic: bool = False
    """Whether a capacitor's `initial` holds in the operating point, with no `uic`."""
    steps: tuple[str, ...] = ()
    """The values at each `.step`, such as `Rs=100k, temp=85`. Empty if nothing is stepped."""
    step: int = 1
    """Which of them this circuit is, counted from 1."""
    warnings: tuple[Note, ...] = ()
    """What is worth knowing, and leaves the circuit as its author's program would have it."""
    left_out: tuple[Note, ...] = ()
    """What could make the circuit differ from `parts`. With any, it can be simulated but gets no verdict."""
    unsupported: tuple[Note, ...] = ()
    """Elements that are not among `parts`. With any, the deck cannot be simulated."""

    def place_of(self, name: str) -> Place | None:
        """Where a part is written, or a subcircuit called."""
        return next((part.place for part in self.parts if part.name == name), self.instances.get(name))


class DeckError(InputError):
    """An error whose message starts with its file and line."""


class UnsupportedError(Exception):
    """Sound SPICE that cannot be simulated faithfully here."""


class Notes:
    """Collects what there is to say while a deck is read, and counts the work done."""

    def __init__(self) -> None:
        self.warnings: dict[object, Note] = {}
        self.left_out: dict[object, Note] = {}
        self.unsupported: list[Note] = []
        self.missing: list[Note] = []
        """Includes that are not there. They are an error, unless a stand-in could make up for them."""
        self.unquotable: set[str] = set()
        """Files that do not look like SPICE. They may be private, so no message repeats a word of them."""
        self._terms = 0

    def warn(self, message: str, place: Place, *parts: str, kind: str = "") -> None:
        """Once for each place, however often its subcircuit is called, or else once for each `kind`."""
        self.warnings.setdefault(kind or (message, place), Note(message, place, parts))

    def leave_out(self, message: str, place: Place, *parts: str, kind: str = "") -> None:
        """Like `warn`, for what could change the circuit. The message says what would settle it."""
        self.left_out.setdefault(kind or (message, place), Note(message, place, parts))

    def leave_out_encrypted(self, place: Place) -> None:
        message = "is encrypted, and left out; for an op-amp in it, give its figures with --stand-in"
        self.left_out.setdefault(f"encrypted {place.file}", Note(f"this library {message}", place, library=True))

    def spend(self, terms: int) -> None:
        """Count work, since a few lines of nested subcircuits or functions can ask for any amount."""
        self._terms += terms
        limits.require_within(self._terms, limits.DECK_TERMS, "terms in the expanded deck")

    def error(self, message: object, place: Place) -> DeckError:
        if place.file in self.unquotable:
            message = "cannot be read, and the file does not look like a SPICE deck"
        return DeckError(f"{place}: {message}")

    @contextmanager
    def at(self, place: Place, name: str = "") -> Iterator[None]:
        """Give errors their place. If there is a `name` to list, what is unsupported is listed and skipped."""
        try:
            yield
        except DeckError:
            raise
        except InputError as error:
            raise self.error(f"{_short(name)}: {error}" if name else error, place) from None
        except UnsupportedError as error:
            if place.file in self.unquotable:
                raise self.error(error, place) from None
            if not name:
                raise
            self.unsupported.append(Note(f"{_short(name)}: {error}", place, () if name[0] == "." else (name,)))


def _short(name: str) -> str:
    return name if len(name) <= 60 and name.isprintable() else quoted(name)
