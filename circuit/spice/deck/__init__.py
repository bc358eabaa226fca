"""Reading someone's deck without running it, and writing its parts out again as text that is safe to run."""

from circuit.model.netlist import GROUND, Model, Part, Place, Setting, Waveform
from circuit.spice.deck.model import Deck, Note
from circuit.spice.deck.reader import read_deck
from circuit.spice.writer import Regenerated

__all__ = ["GROUND", "Deck", "Model", "Note", "Part", "Place", "Regenerated", "Setting", "Waveform", "read_deck"]
