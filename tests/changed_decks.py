"""Decks with one part opened, shorted or scaled by ten, and a judge of them that uses ngspice alone."""

import re
from functools import cache

import numpy as np

from circuit.spice.deck import read_deck
from circuit.spice.ngspice import NgspiceError, run_deck
from circuit.spice.numbers import number
from tests.paths import DECKS

SWEPT = (DECKS / "flip_flop.cir", DECKS / "virtual_ground.cir", DECKS / "styles" / "zener_limiter.cir")


def changed_decks(path):
    """For each resistor and capacitor outside the subcircuits: its name, the change, and the deck's text."""
    text, values = path.read_text(), {part.name: part.value for part in read_deck(path).parts}
    outside = re.sub(r"(?ims)^\.subckt.*?^\.ends", lambda found: " " * len(found[0]), text)
    for line in re.finditer(r"(?m)^([RC]\w*) +(\S+) +(\S+) +\S+", outside):
        name, first, second = line.groups()
        scaled = {f"times {factor}": f"{name} {first} {second} {number(values[name] * factor)}" for factor in (10, 0.1)}
        if name[0] == "R":
            changes = {"open": f"{name} {first} {second} 1e12", "short": f"{name} {first} {second} 1m"}
        else:
            changes = {"open": f"{name} {first} {second} 1e-15", "short": f"{line[0]}\nR{name} {first} {second} 1m ;"}
        for change, new in (changes | scaled).items():
            culprit = f"R{name}" if name[0] == "C" and change == "short" else name
            yield culprit, change, text[: line.start()] + new + text[line.end() :]


def misbehaves(text, sound):
    """Whether, in the deck's own run, a net that moves is off by 15% of its peak."""
    times, wanted = _run(sound)
    try:
        other_times, found = _run(text)
    except NgspiceError:
        return True
    nets = [net for net in wanted if "." not in net and net.startswith("v(") and np.ptp(wanted[net]) > 0.2]
    gaps = [
        np.abs(np.interp(times, other_times, found[net]) - wanted[net]).max() / np.abs(wanted[net]).max()
        for net in nets
    ]
    return max(gaps) > 0.15


@cache
def _run(text):
    vectors = run_deck(text, 20, shunted=True)[-1].vectors
    return vectors["time"], vectors
