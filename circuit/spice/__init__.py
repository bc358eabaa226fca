"""SPICE decks: writing them, and running them in ngspice."""

from circuit.spice.engine import Ngspice, deviation
from circuit.spice.export import Netlist, netlist, write

__all__ = ["Netlist", "Ngspice", "deviation", "netlist", "write"]
