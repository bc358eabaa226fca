"""Blame by repair: a part is named only if changing it closes a gap between the board and its design.

Changes are tried where the currents are most wrong, and ranked by a `Probe`. The best is confirmed by measuring the
whole mended deck, and the search goes on from that deck, so that several faults are found in turn.
"""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations, islice

import numpy as np

from circuit.arrays import Floats, Progress
from circuit.spice.deck import GROUND, Deck
from circuit.spice.ngspice import NgspiceError, StoppedError
from circuit.verification.comparison import CURVE_CHECKS, Comparison, Gap, Symptom
from circuit.verification.layout import Component, cite
from circuit.verification.matching import Match
from circuit.verification.probe import Probe, score
from circuit.verification.repairs import (
    Repair,
    Value,
    buffered,
    conforming,
    has_value,
    recapacitated,
    removed,
    rewired,
    steadied,
    swaps,
    together,
)

_MAX_REPAIRS = 8
_MAX_MISSES = 2
"""Places at which no repair is found, before the search is given up."""
_MAX_STEPPED = 8
_MAX_SUSPECTS = 14
_MAX_CONFIRMED = 4
_MAX_CONFORMING = 4
_WORK = 4e5
"""Changes that are tried, times the parts in the deck. With the two below it bounds the time that a search takes."""
_MIN_TRIALS, _MAX_TRIALS = 60, 1200
_NEARLY = 0.7
"""A change that gains this fraction of what the best does may be equivalent to it."""

_Trial = Repair | Value


@dataclass(frozen=True, eq=False)
class Examined:
    """A deck that was measured and held to its design."""

    match: Match
    comparison: Comparison

    @property
    def gaps(self) -> dict[Gap, Symptom]:
        return self.comparison.gaps


@dataclass(frozen=True, eq=False)
class Cause:
    """Repairs that are equivalent, the likeliest first, and the gaps that each closes."""

    repairs: Sequence[Repair]
    closed: dict[Gap, Symptom]


@dataclass(frozen=True, eq=False)
class Search:
    """`examine` measures a changed deck, and gives None if that has no neurons to compare."""

    examine: Callable[[Deck], Examined | None]
    time_limit: float
    progress: Progress

    def causes(self, found: Examined) -> tuple[list[Cause], Examined]:
        """What accounts for the gaps, and the deck with all of it mended."""
        causes: list[Cause] = []
        missed: list[tuple[int, int]] = []
        left = int(np.clip(_WORK / len(found.match.board.deck.parts), _MIN_TRIALS, _MAX_TRIALS))
        for _ in range(_MAX_REPAIRS):
            if not found.gaps:
                break
            self.progress("Looking for a repair" if not causes else f"Looking for repair {len(causes) + 1}", None)
            step = self._of_capacitors(found)
            while not step and len(missed) < _MAX_MISSES and left > 0 and (suspects := self._suspects(found, missed)):
                step, spent = self._by_probe(found, suspects, left)
                left -= spent
                missed += [] if step else [suspects.synapse]
            if not (step := step or self._by_twins(found)):
                break
            causes = _joined(causes, step[0])
            found = step[1]
        return [cause for cause in causes if _stands(cause, found.gaps)], found

    def _of_capacitors(self, found: Examined) -> tuple[Cause, Examined] | None:
        """No DC current tells a capacitor's value, which is simply read."""
        match = found.match
        wrong = [gap.neurons[0] for gap in found.gaps if gap.check == "capacitors"]
        # Where most are wrong, so is the design, or its scale.
        for i in wrong[:1] if len(wrong) <= _MAX_REPAIRS and not match.board.neurons[0].stray else ():
            state, wanted = match.board.neurons[i].state, match.wanted_capacitances[i]
            # An op-amp's input capacitance adds to C, but is not the part to change.
            placed = [part for part in state.capacitors if not match.board.layout.component_of(part).call]
            values = {part: wanted - state.farads + (part.value or 0) for part in placed}
            repairs = [
                recapacitated(part, farads * (farads > 0.05 * wanted))
                for part, farads in values.items()
                if farads > -0.05 * wanted
            ]
            if repairs and (step := self._confirmed(found, repairs[:1])):
                return Cause(repairs, step[0].closed), step[1]
        return None

    def _by_twins(self, found: Examined) -> tuple[Cause, Examined] | None:
        """For what the probe cannot see, such as a reset or a capacitor's return."""
        board = found.match.board
        nets = {
            net
            for gap in found.gaps
            for i in gap.neurons
            for net in (*board.neurons[i].state.ends, *board.neurons[i].nets)
        }
        repairs = conforming(board.layout, [neuron.state.capacitors[0] for neuron in board.neurons])
        nets -= board.shared
        near = [
            r for r in repairs if nets.intersection(c.nets if isinstance(c := r.culprits[0], Component) else c.nodes)
        ]
        if not any(gap.check in ("equations", "reset") for gap in found.gaps):
            return None
        return next(filter(None, (self._confirmed(found, [repair]) for repair in near[:_MAX_CONFORMING])), None)

    def _suspects(self, found: Examined, missed: Sequence[tuple[int, int]]) -> _Suspects | None:
        """Around the synapse, or the neuron, whose current is most wrong, of those that have a gap."""
        match, size = found.match, len(found.match.board.neurons)
        # A weight is measured against its own amplifier's output, so it can be mended while that is still wrong.
        for checks in (("equations", "synapses", "resistances", "bias"), CURVE_CHECKS):
            gaps = {
                g: s
                for g, s in found.gaps.items()
                if g.check in checks or (g.check in CURVE_CHECKS and not _is_everywhere(g, found))
            }
            wrong = np.zeros((size, size), dtype=bool)
            for gap in gaps:
                wrong[gap.neurons[0], gap.neurons[-1]] = True
                if gap.check in ("equations", *CURVE_CHECKS):
                    wrong[:, gap.neurons[0]] = True
                    wrong[gap.neurons[0]] |= gap.check == "equations"
            for i, j in missed:
                wrong[:, j] = wrong[i] = False
            if wrong.any():
                break
        else:
            return None
        stepped = np.argsort(-2 * wrong.sum(axis=0) - wrong.any(axis=1), kind="stable")[:_MAX_STEPPED]
        probe = Probe(match, match.board.bench(self.time_limit), sorted(stepped.tolist()), gaps)
        try:
            errors = probe.by_synapse(probe.errors_before)
        except NgspiceError:
            return None
        i, j = np.unravel_index(np.argmax(np.where(wrong, errors, -1)), wrong.shape)
        return _Suspects(probe, (int(i), int(j)), gaps)

    def _by_probe(
        self, found: Examined, suspects: _Suspects, allowed: int
    ) -> tuple[tuple[Cause, Examined] | None, int]:
        """The likelier kinds of change are tried first. Also how many were."""
        probe, spent, before = suspects.probe, 0, score(suspects.probe.errors_before)
        limit = max(probe.by_synapse(probe.errors_before)[suspects.synapse] / 2, 0.4)
        ranked: list[tuple[float, Repair]] = []
        refused: set[Repair] = set()
        fallback = None
        for trials in suspects.trials():
            tried = _tried(probe, list(islice(trials, max(allowed - spent, 0))), self.progress)
            spent += sum(4 if isinstance(trial, Value) else 1 for trial, _ in tried)
            results = [
                result for _, result in tried if result and probe.by_synapse(result[1])[suspects.synapse] < limit
            ]
            # Of changes that do as well as each other, the smallest, or one that makes a part like its twins, comes first.
            ranked += [
                (before - score(errors) + 0.2 * repair.conformity - 0.3 * _extent(repair, found), repair)
                for repair, errors in results
            ]
            ranked.sort(key=lambda pair: -round(pair[0], 1))
            nearly = [repair for gain, repair in ranked if gain >= _NEARLY * ranked[0][0] > 0 and repair not in refused]
            if step := self._confirmed(found, _one_for_each_culprit(nearly)[:_MAX_CONFIRMED]):
                fallback = step
                # A change that leaves something wrong nearby may only be making up for a fault of a later kind.
                if _stands(step[0], [gap for gap in step[1].gaps if not _is_everywhere(gap, step[1])]):
                    break
            else:
                refused.update(nearly)
        return fallback, spent

    def _confirmed(self, found: Examined, repairs: Sequence[Repair]) -> tuple[Cause, Examined] | None:
        """Those that close the most gaps, and open none but where a flaw had hidden them."""
        deck, hidden = found.match.board.deck, {gap.neurons[0] for gap in found.gaps if gap.check == "equations"}
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            outcomes = dict(zip(repairs, pool.map(self._examined, (r.mended(deck) for r in repairs)), strict=True))
        good = {
            repair: after
            for repair, after in outcomes.items()
            if after and found.gaps.keys() - after.gaps.keys()
            if all(
                symptom.size < 3 * found.match.tolerance
                and gap.check in CURVE_CHECKS
                or hidden.intersection(gap.neurons)
                and gap.check not in ("equations", "outputs")
                for gap, symptom in after.gaps.items()
                if gap not in found.gaps
            )
        }
        if not good:
            return None
        fewest = min(len(after.gaps) for after in good.values())
        best = [repair for repair, after in good.items() if len(after.gaps) == fewest]
        if any(repair.conformity > 0 for repair in best):
            best = sorted((repair for repair in best if repair.conformity >= 0), key=lambda repair: -repair.conformity)
        # Any current can be cancelled by another resistor. That is no rival to putting a part right.
        if any(repair.culprits and (repair.conformity > 0 or not repair.value) for repair in best):
            best = [repair for repair in best if repair.culprits]
        after = good[best[0]]
        best = [repair for repair in best if good[repair].gaps.keys() == after.gaps.keys()]
        return Cause(best, {gap: symptom for gap, symptom in found.gaps.items() if gap not in after.gaps}), after

    def _examined(self, deck: Deck) -> Examined | None:
        try:
            return self.examine(deck)
        except StoppedError:
            raise
        except NgspiceError:
            return None


def _tried(
    probe: Probe, trials: Sequence[_Trial], progress: Progress
) -> list[tuple[_Trial, tuple[Repair, Floats] | None]]:
    def result(trial: _Trial) -> tuple[Repair, Floats] | None:
        if isinstance(trial, Value):
            return probe.fitted(trial)
        return None if (errors := probe.errors(trial)) is None else (trial, errors)

    return list(zip(trials, probe.bench.map(result, trials, lambda _: "Trying repairs", progress), strict=True))


def _extent(repair: Repair, found: Examined) -> int:
    """How many components it changes besides the first."""
    return max(len({found.match.board.layout.component_of(part) for part in repair.parts if not part.auxiliary}) - 1, 0)


def _is_everywhere(gap: Gap, found: Examined) -> bool:
    """Whether it is of a curve, and every neuron's is wrong too."""
    wrong = {other.neurons for other in found.gaps if other.check in CURVE_CHECKS}
    return gap.check in CURVE_CHECKS and len(wrong) == len(found.match.board.neurons)


def _joined(causes: Sequence[Cause], new: Cause) -> list[Cause]:
    """A fault can upset the measurements from which its own value was fitted. A second fit then replaces the first."""
    for at, cause in enumerate(causes):
        first = cause.repairs[0]
        changed = [part for part in (*first.parts.values(), *first.added) if part]
        for again in new.repairs:
            if first.value and again.value and again.value.parts and again.value.parts[0] in changed:
                both = Cause([first.value.set_to(again.number), *cause.repairs[1:]], new.closed | cause.closed)
                return [*causes[:at], both, *causes[at + 1 :]]
    return [*causes, new]


def _one_for_each_culprit(repairs: Sequence[Repair]) -> list[Repair]:
    firsts: dict[frozenset[str], Repair] = {}
    for repair in repairs:
        names = frozenset(culprit.name for culprit in repair.culprits)
        # A change inside a package can also be made at the package's pins.
        if not any(
            name.startswith(f"{other}.") or other.startswith(f"{name}.")
            for known in firsts
            for other in known
            for name in names
        ):
            firsts.setdefault(names, repair)
    return list(firsts.values())


def _stands(cause: Cause, remaining: Collection[Gap]) -> bool:
    """False for a repair that may only be making up for a fault that was not found."""
    checks = {gap.check for gap in cause.closed}
    if checks & {"synapses", "capacitors", "reset"} and "equations" not in checks:
        return True
    neurons = {gap.neurons[0] for gap in cause.closed}
    ignored = ("capacitors", "reset", *(() if checks - {"resistances", "bias"} else CURVE_CHECKS))
    return not any(gap.neurons[0] in neurons and gap.check not in ignored for gap in remaining)


@dataclass(frozen=True, eq=False)
class _Suspects:
    """The changes that could mend the current from one neuron into another, or a neuron's own."""

    probe: Probe
    synapse: tuple[int, int]
    gaps: Collection[Gap]

    def trials(self) -> Iterator[Iterator[_Trial]]:
        placed = {each.name for each in self._placed}
        yield islice((repair for repair in conforming(self.layout) if repair.culprits[0].name in placed), 8)
        yield self._likeliest()
        yield self._swaps_and_loads()
        yield self._any_other()

    @property
    def layout(self):  # type: ignore[no-untyped-def]
        return self.probe.match.board.layout

    @cached_property
    def _is_widespread(self) -> bool:
        """Whether most neurons are wrong in themselves, as through something that they share."""
        wrong = {gap.neurons[0] for gap in self.gaps if gap.check != "synapses" or gap.neurons[0] == gap.neurons[1]}
        wrong |= {
            gap.neurons[0] for gap in self.gaps if len(self.gaps) >= np.count_nonzero(self.probe.match.wanted_weights)
        }
        return 2 * len(wrong) > len(self.probe.match.board.neurons)

    def _may_be_wrong(self, component: Component) -> bool:
        """A part in a subcircuit is wrong in every call or in none. A call is kept for the pins of those around it."""
        return bool(component.call) or self._is_widespread or not self.layout.is_copy(component)

    @cached_property
    def _components(self) -> list[Component]:
        """Those whose voltage has the shape of the error, then those on the way from one neuron to the other."""
        layout, neurons, (i, j) = self.layout, self.probe.match.board.neurons, self.synapse
        nodes = {net for neuron in neurons for net in (neuron.node, neuron.summing_node)}
        foreign = {net for k, neuron in enumerate(neurons) if k not in (i, j) for net in (neuron.node, *neuron.nets)}
        shared = self.probe.match.board.shared
        from_row, from_column = (
            layout.distances({n.node, n.summing_node}, nodes | foreign | shared) for n in (neurons[i], neurons[j])
        )
        near = [
            each
            for each in from_column
            if each in from_row and (len(each.nets) > 2 or not foreign.intersection(each.nets))
        ]
        near = [each for each in near if self._may_be_wrong(each)]
        near.sort(key=lambda each: from_row[each] + from_column[each])
        if (
            any(gap.neurons == (j,) and gap.check in ("equations", *CURVE_CHECKS) for gap in self.gaps)
            or len([g for g in self.gaps if g.neurons[1:] == (j,)]) > 1
        ):
            others = {net for k, n in enumerate(neurons) if k != j for net in (n.node, n.summing_node, *n.nets)}
            near = [
                each
                for each in from_column
                if not others.intersection(set(each.nets) - shared) and self._may_be_wrong(each)
            ][:_MAX_SUSPECTS] + near
        pairs = [
            each
            for each in layout.components
            if each.kind in ("R", "G", "E", "D") and not each.call and self._may_be_wrong(each)
        ]
        volts = self.probe.before.voltages
        across = (
            np.reshape([volts[each.nets[-2]] - volts[each.nets[-1]] for each in pairs], (len(pairs), -1)).T
            if pairs
            else None
        )
        likeness = dict(zip(pairs, np.abs(self.probe.likeness(i, across)), strict=True)) if across is not None else {}
        shaped = sorted(
            (each for each in pairs if likeness[each] > 0.4),
            key=lambda each: 0.05 * from_row.get(each, 9) - likeness[each],
        )
        common = [
            each
            for each in layout.components
            if set(each.nets).isdisjoint(nodes | {net for n in neurons for net in n.nets})
        ]
        common = (
            [each for each in common if each.kind != "C" and not layout.is_copy(each)][:_MAX_SUSPECTS]
            if self._is_widespread
            else []
        )
        return list(dict.fromkeys([*shaped[:3], *list(dict.fromkeys(near))[: _MAX_SUSPECTS + 4], *common]))

    @cached_property
    def _nets(self) -> list[str]:
        nets = dict.fromkeys(net for each in self._components if len(each.nets) <= 6 for net in each.nets)
        hidden = {
            net for net in nets if all(map(self.layout.is_copy, self.layout.at[net]))
        } - self.probe.match.board.neurons[self.synapse[1]].nets
        return [net for net in nets if net not in self.layout.rails and net not in hidden and net not in self._rails][
            :12
        ]

    @cached_property
    def _rails(self) -> list[str]:
        return sorted({GROUND, *self.probe.match.board.shared}, key=lambda net: (-len(self.layout.at[net]), net))[:5]

    @cached_property
    def _placed(self) -> list[Component]:
        """The suspects, after the cells and packages around them."""
        around = [call for each in self._components for call in self.layout.calls_around(each)]
        copied = [
            call
            for each in self.layout.at[self.probe.match.board.neurons[self.synapse[1]].node]
            for call in self.layout.calls_around(each)
        ]
        return [each for each in dict.fromkeys([*around, *copied, *self._components]) if not self.layout.is_copy(each)]

    def _likeliest(self) -> Iterator[_Trial]:
        layout, neuron = self.layout, self.probe.match.board.neurons[self.synapse[0]]
        sources = [
            each
            for net in (*self._nets, *(net for each in self._components for net in each.nets))
            for each in layout.at[net]
            if each.kind == "V" and net != GROUND
        ]
        for each in dict.fromkeys([*self._components, *sources]):
            # Inside a model, only what a parameter sets can differ from one call to the next.
            parts = [
                part
                for part in each.parts
                if has_value(part) and (not each.call or (part.settings and part.kind == "R"))
            ]
            for copies in [
                copies
                for part in parts
                if len(copies := layout.copies(part)) == 1 or (self._is_widespread and not each.call)
            ][:3]:
                yield Value(layout, tuple(copies))
            if each.kind in ("D", "S", "L") and not each.call and not layout.is_copy(each):
                yield removed(each)
        yield from self._moves_by_shape()
        yield from self._missing([(net, neuron.summing_node) for net in self._by_shape(neuron.summing_node)[:2]])
        usual = Counter(frozenset(map(layout.signature, each.nets)) for each in layout.components if each.kind == "R")
        pairs = [pair for pair in self._pairs if usual[frozenset(map(layout.signature, pair))]]
        # A net with fewer pins than its like in the other cells has lost one.
        pins = {
            net: np.median(
                [len(layout.at[other]) for other in layout.nets if layout.signature(other) == layout.signature(net)]
            )
            for net in self._nets
        }
        pairs.sort(key=lambda pair: (pair[1] not in self._rails, len(layout.at[pair[0]]) - pins[pair[0]]))
        yield from islice(self._missing(pairs), 4)
        if self._is_widespread and (net := neuron.state.reference) not in layout.rails and neuron.sign > 0:
            middle = np.array([[each.state.level for each in self.probe.match.board.neurons]] * 2)
            yield steadied(net, float(self.probe.bench.held(middle, [net]).voltages[net][0]))

    def _missing(self, pairs: Sequence[tuple[str, str]]) -> Iterator[Value]:
        """Beside a resistor that is there, another would only change its value."""
        for first, second in pairs:
            if not any(each.kind == "R" and second in each.nets for each in self.layout.at[first]):
                yield Value(self.layout, between=(first, second))

    @cached_property
    def _pairs(self) -> list[tuple[str, str]]:
        return [
            pair
            for pair in combinations([*self._nets, *self._rails], 2)
            if pair[0] in self._nets and pair[0] != pair[1]
        ]

    def _by_shape(self, old: str) -> list[str]:
        """The nets whose voltage over another's has the shape of the error, the outputs and the rails first."""
        volts, layout, board = self.probe.before.voltages, self.layout, self.probe.match.board
        across = np.column_stack([volts[net] - volts[old] for net in layout.nets])
        neuron = board.neurons[self.synapse[0]]
        likeness = -neuron.sign * self.probe.likeness(self.synapse[0], across)
        outputs = {net for n in board.neurons for net in (n.output, n.inverted)} | layout.rails.keys()
        ranks = {
            net: value + 0.03 * (net in outputs) - 0.03 * ("." in net)
            for net, value in zip(layout.nets, likeness, strict=True)
            if value > 0.4
        }
        return sorted(ranks, key=lambda net: -ranks[net])

    def _moves_by_shape(self) -> Iterator[Repair]:
        """A resistor's far end on another net, its loose end on the node, or its end exchanged with another's."""
        layout, neurons = self.layout, self.probe.match.board.neurons
        node = neurons[self.synapse[0]].summing_node
        for each in (each for each in self._placed if each.kind in ("R", "G") and not each.call):
            for at, old in enumerate(each.nets):
                for net in self._by_shape(old)[:2] if old != node else ():
                    yield (move := rewired(each, {at: net}))
                    for other in layout.at[net] if len(layout.at[net]) < 4 else ():
                        if other.kind == each.kind and other is not each:
                            advice = f"{cite([each])} is on {old} and {cite([other])} on {net}; exchange them"
                            yield together([move, rewired(other, {other.nets.index(net): old})], advice)
        rows = {neurons[gap.neurons[0]].summing_node for gap in self.gaps} | set(layout.loose)
        for old in sorted(rows - {node})[:8]:
            for each in layout.at[old]:
                if each.kind in ("R", "I") and (
                    old in layout.loose or set(each.nets) & {*self._by_shape(node)[:3]} or each.kind == "I"
                ):
                    yield rewired(each, {each.nets.index(old): node})
        for each in self._components:  # or it is here, and belongs on another neuron
            for net in (
                sorted(rows - {node, *layout.loose})[:3] if each.kind in ("R", "I") and node in each.nets else ()
            ):
                yield rewired(each, {each.nets.index(node): net})
        for loose in layout.loose[:6]:
            for each in layout.at[loose]:
                for net in self._nets if each in self._components else ():
                    yield rewired(each, {each.nets.index(loose): net})

    def _swaps_and_loads(self) -> Iterator[_Trial]:
        layout, node = self.layout, self.probe.match.board.neurons[self.synapse[0]].node
        for each in self._placed:
            yield from swaps(each, {*self._nets, *self._rails} if len(each.nets) > 6 else None)
        for each in self._placed:
            for at, old in enumerate(each.nets):
                for net in self._rails if old in self._rails else ():
                    alike = (
                        [twin for twin in layout.twins(each) if twin.nets[at:][:1] == (old,)]
                        if self._is_widespread and each.call
                        else []
                    )
                    if net != old and alike:
                        moves = [rewired(twin, {at: net}) for twin in (each, *alike)]
                        yield together(moves, f"{moves[0].advice}, and so for {cite(alike)}")
                    if net != old and each.kind not in ("C", "V"):
                        yield rewired(each, {at: net})
                if each.call and old == node and each in layout.components:
                    yield buffered(each, at)

    def _any_other(self) -> Iterator[_Trial]:
        nets, own = [*self._nets, *self._rails], self.probe.match.board.neurons[self.synapse[1]].nets
        yield from islice(self._missing(sorted(self._pairs, key=lambda pair: -len(own.intersection(pair)))), 12)
        for each in self._placed:
            for at, old in enumerate(each.nets) if each.kind not in ("C", "V") else ():
                yield from (rewired(each, {at: net}) for net in nets if net != old and not {old, net} <= {*self._rails})
