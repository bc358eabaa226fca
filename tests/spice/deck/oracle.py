"""What ngspice makes of a deck written by these tests, and of the same deck read and regenerated."""

from circuit.spice.deck import GROUND, Regenerated
from circuit.spice.ngspice import run_deck

LTSPICE = "* C:\\boards\\board.asc"
_TIGHT = ".options reltol=1e-8 vntol=1e-10\n"


def original(body, analysis=".op"):
    vectors = run_deck(f"Original\n{body}\n{_TIGHT}{analysis}\n.end\n", 30)[0].vectors
    return {name.removeprefix("v(").removesuffix(")"): values for name, values in vectors.items()}


def regenerated(deck, analysis=".op", released=True):
    """By the deck's own net names, in lower case."""
    assert not deck.unsupported
    again = Regenerated(deck.parts)
    temperature = "" if deck.temperature is None else f".temp {deck.temperature}"
    found = original(again.text(released) + temperature, analysis)
    nets = {net for part in deck.parts for net in part.nodes} - {GROUND}
    return {net.lower(): found[again.node(net)] for net in nets} | ({"time": found["time"]} if "time" in found else {})


def by_name(deck):
    return {part.name: part for part in deck.parts}


def messages(notes):
    return "\n".join(note.message for note in notes)
