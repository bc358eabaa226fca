"""One number for each equilibrium, to put on a diagram's vertical axis."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from circuit.analysis.bifurcations.diagram import Branch, Point
from circuit.arrays import Floats
from circuit.design import Design
from circuit.errors import InputError, quoted
from circuit.units import RATIO, VOLT, Unit


@dataclass(frozen=True)
class Measure:
    label: str
    of: Callable[[Branch | Point], Floats]
    unit: Unit = VOLT


def measure_named(design: Design, text: str) -> Measure:
    """`V1`, `u2`, `mean`, `rms`, or `overlap1` for the overlap with the design's first pattern."""
    name = text.strip().lower() if isinstance(text, str) else ""
    if name == "mean":
        return Measure("mean output", lambda part: part.outputs.mean(axis=-1))
    if name == "rms":
        return Measure("RMS output", lambda part: np.sqrt(np.mean(part.outputs**2, axis=-1)))
    if not (match := re.fullmatch(r"(v|u|overlap):?(\d{1,9})", name)):
        raise InputError(f"vertical: got {quoted(text)}; expected V1, u1 or overlap1 (or another number), mean or rms")
    word, number = match[1], int(match[2])
    things, count = ("pattern", len(design.patterns)) if word == "overlap" else ("neuron", design.network.size)
    if not 1 <= number <= count:
        raise InputError(f"vertical: got {quoted(text)}, but the design has {count} {things}(s), counted from 1")
    if word == "v":
        return Measure(f"output $V_{{{number}}}$", lambda part: part.outputs[..., number - 1])
    if word == "u":
        return Measure(f"input $u_{{{number}}}$", lambda part: part.inputs[..., number - 1])
    amplifier = design.network.amplifier
    shares = design.patterns[number - 1] / (amplifier.high - amplifier.middle) / design.network.size
    return Measure(f"overlap with pattern {number}", lambda part: (part.outputs - amplifier.middle) @ shares, RATIO)
