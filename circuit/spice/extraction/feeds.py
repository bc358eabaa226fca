"""The resistive paths into a neuron's node: its synapses, leak and bias resistors, not yet told apart."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from circuit.spice.deck import Part
from circuit.spice.extraction.states import StateNode
from circuit.spice.extraction.wiring import Resistor, Wiring, shared_depth

_NEGLIGIBLE = 1e-11


@dataclass(frozen=True)
class Feed:
    tap: str
    """The net at the far end."""
    conductance: float
    """The current that one volt at the tap sends into the node."""
    parts: tuple[Part, ...]


def feeds_into(wiring: Wiring, state: StateNode, stops: Collection[str]) -> list[Feed]:
    """One feed for each tap. Resistors in series, in parallel or in a T count as one, and so do wires on the way."""
    node = state.node
    inner = _inner_nets(wiring, node, stops)
    index = {net: at for at, net in enumerate(inner)}
    laplacian = np.zeros((len(inner), len(inner)))
    for net in inner:
        for resistor in wiring.resistors[net]:
            laplacian[index[net], index[net]] += resistor.conductance
            if (other := resistor.other(net)) in index:
                laplacian[index[net], index[other]] -= resistor.conductance
    # By reciprocity, the share of a tap's current that reaches the node is the voltage that the node would cause there.
    reaching = np.append(1.0, np.linalg.solve(laplacian[1:, 1:], -laplacian[1:, 0]))
    feeds: dict[str, Feed] = {}
    for net in inner:
        for resistor in wiring.resistors[net]:
            if (tap := resistor.other(net)) not in index and not _is_an_input(wiring, resistor, state):
                before = feeds.get(tap, Feed(tap, 0.0, ()))
                conductance = before.conductance + resistor.conductance * reaching[index[net]]
                feeds[tap] = Feed(tap, float(conductance), (*before.parts, *_chain(wiring, resistor, net, node)))
    return list(feeds.values())


def _is_an_input(wiring: Wiring, resistor: Resistor, state: StateNode) -> bool:
    """An open switch, or the resistance between an op-amp's inputs. It is measured with the leak, but is no feed."""
    depth = len(resistor.part.instance)
    inside = depth > shared_depth(resistor.part, state.capacitors[0]) and all(
        any(shared_depth(part, resistor.part) == depth for part in wiring.listeners.get(end, ()))
        for end in resistor.ends
    )
    return inside or resistor.conductance <= _NEGLIGIBLE


def _onward(wiring: Wiring, net: str) -> list[Resistor]:
    return [resistor for resistor in wiring.resistors[net] if resistor.other(net) not in wiring.rails]


def _inner_nets(wiring: Wiring, node: str, stops: Collection[str]) -> list[str]:
    """The node, then the nets that are mere joints on the way to it."""
    inner = [node]
    for net in inner:
        for resistor in wiring.resistors[net]:
            joint = resistor.other(net)
            if joint in inner or joint in stops or joint in wiring.rails or resistor.conductance <= _NEGLIGIBLE:
                continue
            if joint in wiring.listeners or any(part.kind != "C" for part in wiring.others[joint]):
                continue
            # An op-amp's output pin has only resistors too, but it has more of them, and does not follow the node.
            in_series = len({other.other(joint) for other in _onward(wiring, joint)}) <= 2
            follows = resistor.conductance > sum(other.conductance for other in wiring.resistors[joint]) / 3
            if in_series or follows:
                inner.append(joint)
    return inner


def _chain(wiring: Wiring, resistor: Resistor, net: str, node: str) -> list[Part]:
    """A resistor from a tap, and those in series with it on the way to the node."""
    chain = [resistor]
    while net != node and len(onward := _onward(wiring, net)) == 2 and chain[-1] in onward:
        if (following := onward[onward[0] is chain[-1]]) in chain:
            break
        chain.append(following)
        net = following.other(net)
    # Inside an amplifier's subcircuit it is the output resistance, and no part that anyone placed.
    depth = min(len(link.part.instance) for link in chain)
    return [link.part for link in chain if len(link.part.instance) == depth]
