"""What a design is built from: the cell, the series of preferred values, and the op-amp."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path

import numpy as np

from circuit.errors import InputError, located, quoted, suggestion
from circuit.units import AMPERE, HERTZ, OHM, SECOND, VOLT, Unit, Value, Values, parse, positive_value, quantity

IDEAL = "ideal"
CELL_NAMES = [IDEAL, "opamp", "virtual-ground"]
"""Those that a design may name. Each is a `circuit.cells.CellStyle`, and defining another adds its name."""
SERIES = ("E12", "E24", "E48", "E96", "E192")
PINS = ("in+", "in-", "v+", "v-", "out")

SLEW_PER_HERTZ = 4.0
"""In volts. FET inputs, which megohm resistors call for, give about this: a TL072 has 13 V/µs and 3 MHz."""


@dataclass(frozen=True, init=False)
class OpAmp:
    """An op-amp's figures from its data sheet, as numbers or as text. The defaults are about those of a TL072.

    Parameters
    ----------
    gain_bandwidth
        In hertz. Without one, `realize` chooses a part that is fast enough.
    slew_rate
        In V/s, or as in `"13V/us"`. Without one, it follows from the gain-bandwidth.
    output_resistance
        In ohms, with the loop open.
    offset
        At the input, in volts.
    headroom
        How far the output stays from the upper rail and from the lower, in volts. One value stands for both.
    supply_current
        With no load, in amperes.
    model, subcircuit
        A file with a vendor's subcircuit, which decks then hold in place of ours, and its name there.
    pins
        The order of that subcircuit's pins.
    """

    gain_bandwidth: float | None
    slew_rate: float | None
    output_resistance: float
    offset: float
    headroom: tuple[float, float]
    supply_current: float
    model: Path | None
    subcircuit: str | None
    pins: tuple[str, ...]

    def __init__(
        self,
        gain_bandwidth: Value | None = None,
        slew_rate: Value | None = None,
        output_resistance: Value = 50.0,
        offset: Value = 0.0,
        headroom: Values | None = None,
        supply_current: Value = 1.4e-3,
        model: str | PathLike[str] | None = None,
        subcircuit: str | None = None,
        pins: str | Sequence[str] = PINS,
    ) -> None:
        if not isinstance(model, str | PathLike | None) or not isinstance(subcircuit, str | None):
            raise InputError("model and subcircuit: expected the names of a file and of a subcircuit, in quotes")
        if model is not None and headroom is None:
            raise InputError("got a model and no headroom; expected its figures too, which --opamp FILE measures")
        hertz = None if gain_bandwidth is None else positive_value("gain_bandwidth", gain_bandwidth, HERTZ)
        vars(self).update(
            gain_bandwidth=hertz,
            slew_rate=None if slew_rate is None else _slew_rate(slew_rate),
            output_resistance=positive_value("output_resistance", output_resistance, OHM),
            offset=_one("offset", offset, VOLT),
            headroom=_headroom(1.5 if headroom is None else headroom, measured=model is not None),
            supply_current=abs(_one("supply_current", supply_current, AMPERE)),
            model=None if model is None else Path(model).absolute(),
            subcircuit=subcircuit,
            pins=pin_order(pins),
        )

    def slew_at(self, gain_bandwidth: float) -> float:
        """The slew rate in V/s: the one that was given, or else what is usual at this gain-bandwidth."""
        return self.slew_rate or SLEW_PER_HERTZ * gain_bandwidth


@dataclass(frozen=True)
class Technology:
    """A design file's [board] and [opamp]. The supply is no part of it: it is the swing plus the headroom.

    Parameters
    ----------
    cell
        Each neuron's circuit: `ideal`, `opamp`, `virtual-ground`, or the name of a style of your own.
    series
        Of preferred values, from `E12` to `E192`. Without one, parts have the exact values of the equations.
    switches
        Whether each neuron has a switch that loads its start.
    opamp
        The part that real cells use.
    """

    cell: str = IDEAL
    series: str | None = None
    switches: bool = False
    opamp: OpAmp = field(default_factory=OpAmp)

    def __post_init__(self) -> None:
        cell = str(self.cell).strip().lower().replace("_", "-").replace(" ", "-").replace("op-amp", "opamp")
        if cell not in CELL_NAMES:
            raise InputError(f"cell: got {quoted(self.cell)}; {suggestion(cell, CELL_NAMES)}")
        series = None if self.series is None else str(self.series).strip().upper()
        if series not in (None, *SERIES):
            raise InputError(f"series: got {quoted(self.series)}; expected one of {', '.join(SERIES)}")
        if not isinstance(self.switches, bool):
            raise InputError(f"switches: got {quoted(self.switches)}; expected true or false")
        if not isinstance(self.opamp, OpAmp):
            raise InputError(f'opamp: got {quoted(self.opamp)}; expected circuit.OpAmp(gain_bandwidth="3MHz")')
        if cell == IDEAL and (self.switches or self.opamp != OpAmp()):
            raise InputError("the ideal cell has no switch and no op-amp; expected the cell opamp or virtual-ground")
        vars(self).update(cell=cell, series=series)

    @property
    def has_opamps(self) -> bool:
        """Whether the cells are real ones, with op-amps and rails."""
        return self.cell != IDEAL


def pin_order(pins: str | Sequence[str]) -> tuple[str, ...]:
    """The five `PINS` in a subcircuit's order, from a list or from text."""
    words = pins.replace(",", " ").split() if isinstance(pins, str) else pins
    order = tuple(str(word).strip().lower() for word in words) if isinstance(words, Sequence) else ()
    if sorted(order) != sorted(PINS):
        raise InputError(f"pins: got {quoted(pins)}; expected {', '.join(PINS)}, in the subcircuit's order")
    return order


def _one(name: str, value: Value, unit: Unit) -> float:
    if (number := quantity(name, value, unit)).ndim:
        raise InputError(f"{name}: got a list; expected one value in {unit.name}")
    return float(number)


def _slew_rate(value: Value) -> float:
    volts, per, time = value.partition("/") if isinstance(value, str) else (value, "", "")
    with located("slew_rate"):
        rate = parse(volts, VOLT) / (positive_value("per", f"1{time}", SECOND) if per else 1)
        # Data sheets give V/µs, so a bare 13 would be a million times too slow.
        if not (0 if per else 1e3) < rate < np.inf:
            raise InputError(f'got {quoted(value)}; expected a positive rate with its unit, such as "13V/us"')
    return rate


def _headroom(values: Values, measured: bool) -> tuple[float, float]:
    """No part passes its rails, but some vendors' models do."""
    volts = np.atleast_1d(quantity("headroom", values, VOLT))
    if len(volts) not in (1, 2) or (volts.min() < 0 and not measured):
        raise InputError(f"headroom: got {quoted(values)}; expected a voltage of 0 or more, or one for each rail")
    return float(volts[0]), float(volts[-1])
