"""A deck on a test bench: ngspice runs it with the state capacitors held, released or driven.

Only regenerated text goes to ngspice. A state here is each capacitor's voltage, plus the `level` of its reference.
"""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import cached_property
from threading import Event
from typing import TypeVar

import numpy as np

from circuit.arrays import Floats, Progress
from circuit.model.formulas import ACROSS, Call, Signal
from circuit.model.netlist import Netlist, Waveform
from circuit.spice.deck import GROUND, Deck, Part, Regenerated
from circuit.spice.ngspice import NgspiceError, StoppedError, run_deck
from circuit.spice.writer import Analysis
from circuit.verification.layout import Layout, in_name_order

TIME_LIMIT = 300.0
"""In seconds, for each run of ngspice."""

_Job = TypeVar("_Job")
_Result = TypeVar("_Result")
_Options = dict[str, float | str]

# Gear's method, because the trapezoidal rule rings at stiff nodes, which would pass for the board's own ringing.
_OPTIONS: _Options = {"method": "gear", "itl4": 50}
_SHUNT = 1e13
"""In ohms, from every node to ground, so that none floats."""
_HOLD = 500.0
"""In siemens: how firmly a capacitor is held at its `IC=` in the operating point, as in PSpice."""
_TOLERANCES: tuple[tuple[_Options, float], ...] = (
    ({"reltol": 1e-5, "vntol": 1e-8, "trtol": 2, "itl1": 100, "itl2": 40}, 1e-12),
    ({"reltol": 1e-4, "itl1": 500, "itl2": 200}, 1e-10),
    ({"reltol": 1e-3, "itl1": 500, "itl2": 200, "gmin": 1e-10}, 1e-8),
)
"""Each with its `abstol`. The deck's own options come before them. The later ones are for device models that ngspice
cannot solve to the first, which gives up on plain iteration sooner: after a jump, gmin stepping is quicker."""
_HASTY: tuple[_Options, float] = ({"reltol": 1e-4, "itl1": 100, "itl2": 40}, 1e-10)
_CONTROL = "bench control"
"""The bench's own net, and the source on it. No name in a deck has a space."""


@dataclass(frozen=True, eq=False)
class StateNode:
    """A neuron's capacitor. Its state is its voltage, `node` over `reference`, plus `level`."""

    capacitors: tuple[Part, ...]
    """The largest first, then any others in parallel."""
    node: str
    reference: str
    level: float = 0.0
    in_series: bool = False
    """True if the capacitors are two in series instead."""

    @property
    def name(self) -> str:
        return self.capacitors[0].name

    @property
    def ends(self) -> tuple[str, str]:
        return self.node, self.reference

    @property
    def farads(self) -> float:
        values = np.array([part.value or 0.0 for part in self.capacitors])
        return float(1 / np.sum(1 / values) if self.in_series else values.sum())


@dataclass(frozen=True, eq=False)
class Readings:
    """A row for each state or time."""

    times: Floats
    states: Floats
    currents: Floats
    """Into each capacitor, where a source stands in for it."""
    voltages: dict[str, Floats]

    def of(self, nets: Iterable[str]) -> Floats:
        return np.reshape([self.voltages[net] for net in nets], (-1, len(self.states))).T

    def as_steps(self, levels: int) -> Steps:
        """Where the first states are from `one_at_a_time`."""
        return Steps(self, levels)


@dataclass(frozen=True, eq=False)
class Steps:
    """Readings at a base state, and with each capacitor in turn at so many other `levels`."""

    readings: Readings
    levels: int

    def split(self, values: Floats) -> Floats:
        """Rows of the readings, by the capacitor that was stepped, and then by its level. The first is the base."""
        size = self.readings.states.shape[1]
        return values[np.column_stack([np.zeros(size, int), 1 + np.arange(size * self.levels).reshape(size, -1)])]

    @property
    def current_changes(self) -> Floats:
        """From the base, by the capacitor that was stepped, its level, and the capacitor that takes the current."""
        return self.split(self.readings.currents) - self.readings.currents[0]


def one_at_a_time(base: Floats, levels: Floats, stepped: Sequence[int] | None = None) -> Floats:
    """The base state, and then each capacitor, or each that is `stepped`, at the levels in its column."""
    columns = np.arange(len(base)) if stepped is None else np.array(stepped)
    states = np.tile(base, (len(columns), len(levels), 1))
    states[np.arange(len(columns)), :, columns] = levels[:, columns].T
    return np.vstack([base, *states])


@dataclass(frozen=True, eq=False)
class Bench:
    """Runs a deck's `parts` in ngspice, each time with a fixture of sources on the capacitors of `states`."""

    deck: Deck
    parts: Sequence[Part]
    states: Sequence[StateNode]
    time_limit: float = TIME_LIMIT
    cancelled: Event = field(default_factory=Event)
    """Once set, runs in other threads stop too."""
    filters: Mapping[str, float] = field(default_factory=dict)
    """The voltages of still nets that have capacitors. ngspice's last resort for an operating point is a short
    transient, which would leave a slow filter half charged."""
    follows: Mapping[StateNode, str] = field(default_factory=dict)
    """For capacitors that are to be held at their state above some other net than their own reference: that net."""
    is_hasty: bool = False
    """Whether a run that fails is given up, and not tried again at looser tolerances."""

    @classmethod
    def of(cls, layout: Layout, states: Sequence[StateNode], time_limit: float) -> Bench:
        """Without capacitors across the supplies. They do nothing, and rounding in their current can stall ngspice."""
        parts = in_name_order(layout.deck.parts)
        kept = [part for part in parts if part.kind != "C" or set(part.nodes) - layout.rails.keys()]
        return cls(layout.deck, kept, states, time_limit)

    def setting(self, values: Mapping[Part, float]) -> Bench:
        """With these sources held steady at other values."""
        parts = [replace(part, waveform=Waveform(values[part])) if part in values else part for part in self.parts]
        return self.with_parts(parts) if values else self

    def with_parts(self, parts: Sequence[Part]) -> Bench:
        return replace(self, parts=parts)

    def map(
        self, work: Callable[[_Job], _Result], jobs: Sequence[_Job], activity: Callable[[_Job], str], progress: Progress
    ) -> list[_Result]:
        """The work on each job, on every core. Ctrl-C stops the runs of this bench that are under way."""
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            futures, results = [pool.submit(work, job) for job in jobs], []
            try:
                for done, (job, future) in enumerate(zip(jobs, futures, strict=True)):
                    progress(activity(job), done / len(jobs))
                    results.append(future.result())
            except BaseException:
                self.cancelled.set()
                pool.shutdown(cancel_futures=True)
                raise
        return results

    def without(self, parts: Collection[Part]) -> Bench:
        return self.with_parts([part for part in self.parts if part not in parts])

    def operating_point(self, nets: Iterable[str]) -> Readings:
        """Some equilibrium of the board, with nothing held."""
        return self._run(Netlist((_control(Waveform(0.0)),)), Analysis("dc", (0, 0, 1), swept=_CONTROL), nets)

    def held(self, states: Floats, nets: Iterable[str], metered: Sequence[Part] = (), series: float = 0) -> Readings:
        """The operating point at each of the states. A source in a capacitor's place carries exactly C·du/dt.

        The currents of any `metered` voltage sources follow the capacitors'. Each source has a `series` resistance.
        """
        if not np.isfinite(states).all():
            raise NgspiceError("the deck could not be measured: its currents give no finite range of u")
        sources, resistors = [], []
        for i, (state, volts) in enumerate(zip(self.states, (states - self._levels).T, strict=True)):
            kept = np.flatnonzero(np.convolve(np.diff(volts, prepend=np.nan, append=np.nan) != 0, [1, 1], "valid"))
            table = Call("pwl", Signal("senses"), *np.column_stack([kept, volts[kept]]).ravel().tolist())
            ends = (state.node, f"bench {i}") if series else state.ends
            senses: tuple[str, ...] = (_CONTROL,)
            if net := self.follows.get(state):
                table, senses = Call("+", table, Signal("senses", 1)), (_CONTROL, net)
            sources.append(Part(f"bench {i}", "B", ends, senses=senses, sets_voltage=True, formula=table))
            resistors += [Part(f"bench series {i}", "R", (ends[1], state.reference), value=series)] if series else []
        last = len(states) - 1
        sweep = Analysis("dc", (0, last, 1), swept=_CONTROL, currents=[source.name for source in (*sources, *metered)])
        return self._run(Netlist((_control(Waveform(0.0)), *sources, *resistors)), sweep, nets)

    def stepped(self, base: Floats, levels: Floats, nets: Iterable[str], series: float = 0) -> Steps:
        """Held at a base state, and then with each capacitor in turn at the `levels` in its column."""
        return self.held(one_at_a_time(base, levels), nets, series=series).as_steps(len(levels))

    def released(self, start: Floats, stop: float, longest_step: float, nets: Iterable[str]) -> Readings:
        """The board let go from a state, with every amplifier at rest on it. `.ic` cannot set a floating capacitor."""
        conductances = np.maximum(self._conductances, [state.farads / stop for state in self.states])
        holds = _holding(self._ends, start - self._levels, np.maximum(1e6 * conductances, 1.0), 1e-3 * longest_step)
        readings = self._run(Netlist(holds, initial_voltages=self.filters), _transient(stop, longest_step), nets)
        if not np.allclose(readings.states[0], start, rtol=0, atol=1e-3 * np.abs(readings.states).max()):
            raise NgspiceError("ngspice did not begin from the start that it was given")
        return readings

    def ramped(self, first: Floats, last: Floats, rise: float, stop: float, nets: Iterable[str]) -> Readings:
        """Every capacitor driven from one state to another in the time `rise`, and held there."""
        first, last = first - self._levels, last - self._levels
        ramps = (
            Part(f"bench {i}", "V", ends, waveform=Waveform.through((0, rise), (first[i], last[i])))
            for i, ends in enumerate(self._ends)
        )
        return self._run(Netlist(tuple(ramps), initial_voltages=self.filters), _transient(stop, stop / 60), nets)

    def as_written(self, stop: float) -> Readings:
        """The deck's own run, with its sources and its initial conditions."""
        holds: tuple[Part, ...] = ()
        if charged := self.charged:
            volts = [part.initial or 0.0 for part in charged]
            holds = _holding([part.nodes for part in charged], volts, [_HOLD] * len(charged), 1e-5 * stop)
        fixture = Netlist(holds, initial_voltages=self.deck.initial_voltages)
        return self._run(fixture, _transient(stop, stop / 100, self.deck.uic), (), released=False)

    @property
    def charged(self) -> list[Part]:
        """The capacitors whose `IC=` holds in the operating point. ngspice would take it only with `uic`."""
        applies = self.deck.applies_ic and not self.deck.uic
        return [part for part in self.parts if applies and part.kind == "C" and part.initial is not None]

    @cached_property
    def _conductances(self) -> Floats:
        """Of all the resistors at each capacitor's ends."""
        totals: dict[str, float] = defaultdict(float)
        for part in self.parts:
            if part.kind == "R" and part.value:
                for net in part.nodes:
                    totals[net] += 1 / part.value
        return np.array([min(totals[net] for net in state.ends if net != GROUND) for state in self.states])

    @cached_property
    def _nets(self) -> set[str]:
        return {net for part in self.parts for net in (*part.nodes, *part.senses)}

    @cached_property
    def _circuit(self) -> Regenerated:
        return Regenerated(self.parts)

    @cached_property
    def _static_circuit(self) -> Regenerated:
        """With the board's own capacitors at 0, for the same reason as `filters`."""
        return Regenerated(replace(p, value=0.0) if p.kind == "C" and not p.instance else p for p in self.parts)

    @property
    def _ends(self) -> list[tuple[str, str]]:
        return [state.ends for state in self.states]

    @property
    def _levels(self) -> Floats:
        return np.array([state.level for state in self.states])

    def _run(self, fixture: Netlist, analysis: Analysis, nets: Iterable[str], released: bool = True) -> Readings:
        # A change of wiring can leave a net with no pin at all. It then reads as ground does.
        wanted = set(nets) | {GROUND}
        probed = sorted((wanted & self._nets).union(*self._ends) - {GROUND})
        fixture = replace(fixture, temperature=self.deck.temperature)
        stop, circuit = analysis.arguments[1], self._static_circuit if analysis.kind == "dc" else self._circuit
        # Where no current is read, 10 µV at a node is fine enough. Picoamperes would stall vendors' op-amp models.
        coarse = 0.0 if analysis.currents else min(1e-5 * self._conductances.min(), 1e-9)
        for tolerances, abstol in (attempts := (_HASTY,) if self.is_hasty else _TOLERANCES):
            options = {**_OPTIONS, **tolerances, "abstol": max(abstol, coarse), "rshunt": _SHUNT, **self.deck.options}
            text, saved = circuit.on_bench(fixture, replace(analysis, options=options, voltages=probed), released)
            try:
                vectors = run_deck(text, self.time_limit, self._stop_if_cancelled, stop, shunted=True)[-1].vectors
                break
            except NgspiceError as error:
                if tolerances is attempts[-1][0] or isinstance(error, StoppedError):
                    reason = circuit.explain(str(error))
                    raise type(error)(f"the deck could not be measured: {reason}") from None
        if not all(np.isfinite(vector).all() for vector in vectors.values()):
            raise NgspiceError("ngspice's result holds values that are not finite")
        times = next(iter(vectors.values()))
        columns = [vectors[name] for name in saved]
        voltages = dict.fromkeys(wanted, np.zeros(len(times))) | dict(zip(probed, columns, strict=False))
        states = np.reshape(
            [voltages[node] - voltages[reference] for node, reference in self._ends], (-1, len(times))
        ).T
        return Readings(times, states + self._levels, np.array(columns[len(probed) :]).T, voltages)

    def _stop_if_cancelled(self, activity: str, fraction: float | None) -> None:
        if self.cancelled.is_set():
            raise StoppedError("ngspice was stopped")


def _transient(stop: float, longest_step: float, uic: bool = False) -> Analysis:
    # No shorter first step than needed: with one, rounding in a large capacitor's current upsets op-amp models.
    return Analysis("tran", (longest_step, stop, 0, longest_step), uic=uic)


def _control(waveform: Waveform) -> Part:
    return Part(_CONTROL, "V", (_CONTROL, GROUND), waveform=waveform)


def _holding(
    pairs: Iterable[tuple[str, ...]], volts: Iterable[float], siemens: Iterable[float], release: float
) -> tuple[Part, ...]:
    """Parts that hold each pair of nets at a voltage in the operating point, and have let go by `release`."""
    parts = [_control(Waveform.through((0, release), (1, 0)))]
    for i, (pair, target, conductance) in enumerate(zip(pairs, volts, siemens, strict=True)):
        current = Call("*", Call("*", Signal("senses"), conductance), Call("+", ACROSS, -target))
        parts.append(Part(f"bench {i}", "B", pair, senses=(_CONTROL,), formula=current))
    return tuple(parts)
