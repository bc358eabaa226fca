"""ngspice as an engine for `simulate`, and how far it comes from `solve_ivp`."""

from dataclasses import dataclass, replace

import numpy as np

from circuit.arrays import Floats, Progress, no_progress
from circuit.design import Design
from circuit.network import Network
from circuit.schedule import Schedule
from circuit.solvers.ivp import SolveIvp
from circuit.solvers.outcome import judge
from circuit.spice.export import Netlist, netlist
from circuit.spice.ngspice import NgspiceError, executable, run_deck
from circuit.trajectory import Accuracy, Outcome, Status, Trajectory
from circuit.units import VOLT, show

_ACCURACY = 1e-7


@dataclass(frozen=True)
class Ngspice:
    """Runs the deck that `netlist` writes. It reports u in the design's own scale, even where the deck's differs."""

    time_limit: float = 3600.0
    """In seconds."""

    def run(
        self,
        network: Network,
        start: Floats,
        duration: float | None,
        progress: Progress,
        schedule: Schedule | None = None,
    ) -> Trajectory:
        executable()  # so that its absence is said before any long work
        deck = netlist(Design(network, schedule=schedule), start, duration, progress=progress)
        accuracy = Accuracy(_ACCURACY, _ACCURACY * (schedule.steepest(network) if schedule else network).input_scale)
        try:
            times, inputs = self._waveforms(deck, network, progress)
        except NgspiceError as error:
            return Trajectory(
                network, np.zeros(1), start[None], Outcome(Status.FAILED, f"{error}."), accuracy, schedule
            )
        return Trajectory(network, times, inputs, judge(network, times, inputs, accuracy, schedule), accuracy, schedule)

    def _waveforms(self, deck: Netlist, network: Network, progress: Progress) -> tuple[Floats, Floats]:
        nodes = [f"v(u{i})" for i in range(1, network.size + 1)]
        saved = "".join(f".save {node}\n" for node in nodes)
        text = deck.text.removesuffix(".end\n") + saved + ".end\n"
        vectors = run_deck(text, self.time_limit, progress, deck.duration)[-1].vectors
        times, inputs = vectors["time"], np.column_stack([vectors[node] for node in nodes]) / deck.scale
        if not np.isfinite(inputs).all():
            raise NgspiceError("ngspice's result holds values that are not finite")
        if times[0] != 0 or np.any(np.abs(inputs[0] - deck.start) > 1e-6 * (np.abs(deck.start) + network.input_scale)):
            raise NgspiceError("ngspice did not begin from the start that it was given")
        return np.append(times[:-1], deck.duration), inputs


@dataclass(frozen=True)
class Deviation:
    """The largest difference over all neurons and samples, in volts."""

    inputs: float
    outputs: float
    time: float
    """When the outputs differed most."""
    same_end: bool
    """Whether every output ends within 1% of its swing of `solve_ivp`'s."""

    def __str__(self) -> str:
        gaps = f"u by at most {show(self.inputs, VOLT, 2)}, and the outputs by {show(self.outputs, VOLT, 2)}"
        if self.same_end:
            return f"agrees with solve_ivp: they differ in {gaps}"
        return (
            f"ENDS ELSEWHERE than solve_ivp: they differ in {gaps}\n"
            "From a start on a basin's edge, or in chaos, rounding decides the way. Trust neither end alone."
        )


def deviation(run: Trajectory, progress: Progress = no_progress) -> Deviation:
    """How far a run is from `solve_ivp`'s, from the same start, at the run's own times."""
    reference = SolveIvp().sample(run.network, run.inputs[0], run.times, progress, run.schedule)
    gaps = np.abs(run.outputs - replace(run, inputs=reference).outputs)
    return Deviation(
        inputs=float(np.abs(run.inputs - reference).max()),
        outputs=float(gaps.max()),
        time=float(run.times[np.argmax(gaps.max(axis=1))]),
        same_end=bool(np.all(gaps[-1] <= 0.01 * run.network.amplifier.swing)),
    )
