"""The ideal cell: an RC node with a perfect pair of amplifiers, and a resistor for each synapse."""

import numpy as np

from circuit.amplifiers import Sigmoid, Table
from circuit.hardware.passive import leak_resistances
from circuit.network import Network
from circuit.spice.builder import Circuit, SubCircuit, new_circuit
from circuit.spice.curves import sigmoid_expression, table_expression
from circuit.spice.numbers import number


def ideal_sections(network: Network) -> list[tuple[str, Circuit]]:
    """The parts of a network that a passive cell can realise."""
    sections = [
        ("Neuron i: the node ui with its capacitor and leak, the output vi and its inverse vbi", _neurons(network))
    ]
    if network.weights.absolute_sums.any():
        comment = "Ri_j is the synapse from neuron j into neuron i: 1/|Tij|, from vbj where Tij is negative"
        sections.append((comment, _synapses(network)))
    if network.bias.any():
        sections.append(("Bias currents, into the nodes", _biases(network)))
    return sections


def _neurons(network: Network) -> Circuit:
    deck, defined = new_circuit(), set()
    amplifier = network.amplifier
    columns = {"cap": network.capacitance, "rho": leak_resistances(network)}
    if isinstance(amplifier, Sigmoid):
        columns |= {name: np.broadcast_to(getattr(amplifier, name), network.size) for name in ("gain", "swing")}
    own_curves = isinstance(amplifier, Table) and len(amplifier.points) > 1
    for i in range(1, network.size + 1):
        values = {name: number(column[i - 1]) for name, column in columns.items() if np.isfinite(column[i - 1])}
        name = "neuron" + (str(i) if own_curves else "") + ("" if "rho" in values else "_no_leak")
        if name not in defined:
            defined.add(name)
            deck.subcircuit(_cell(name, values, _curve(network, i - 1 if own_curves else 0)))
        deck.X(f"N{i}", name, f"u{i}", f"v{i}", f"vb{i}", **values)
    return deck


def _curve(network: Network, curve: int) -> str:
    if isinstance(network.amplifier, Table):
        return table_expression(network.amplifier, curve, "u")
    assert isinstance(network.amplifier, Sigmoid)
    return sigmoid_expression(network.amplifier, "u")


def _cell(name: str, defaults: dict[str, str], curve: str) -> SubCircuit:
    cell = SubCircuit(name, "u", "v", "vb", "params:", **defaults)
    cell.C("in", "u", 0, "{cap}")
    if "rho" in defaults:
        cell.R("rho", "u", 0, "{rho}")
    cell.B("amp", "v", 0, voltage_expression=curve)
    cell.VCVS("inv", "vb", 0, "v", 0, -1)
    return cell


def _synapses(network: Network) -> Circuit:
    deck = new_circuit()
    into, source, weights = network.weights.synapses()
    for i, j, weight in zip((into + 1).tolist(), (source + 1).tolist(), weights.tolist(), strict=True):
        deck.R(f"{i}_{j}", f"v{j}" if weight > 0 else f"vb{j}", f"u{i}", number(1 / abs(weight)))
    return deck


def _biases(network: Network) -> Circuit:
    deck = new_circuit()
    for i in np.flatnonzero(network.bias) + 1:
        deck.I(f"bias{i}", 0, f"u{i}", f"DC {number(network.bias[i - 1])}")
    return deck
