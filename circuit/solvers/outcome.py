"""How a run ended. Every engine's samples are judged here, by the same rules."""

import numpy as np

from circuit.arrays import Floats
from circuit.network import Network
from circuit.schedule import Schedule
from circuit.solvers.oscillation import keeps_swinging, period_of
from circuit.stability import Equilibrium, Kind, equilibrium_near
from circuit.trajectory import Accuracy, Outcome, Status
from circuit.units import SECOND, show

SETTLED_WITHIN = 1e-4
"""The `Equilibrium.distance` from a stable state at which a run has settled: an engineer's 0.01%."""

_NEARLY = 0.01
_ROUNDING = 1e-13
"""An offset from a saddle that is no larger than this is rounding, and says nothing about which way the run falls."""
_CLEAR_OF_NOISE = 100


def judge(
    network: Network, times: Floats, inputs: Floats, accuracy: Accuracy, schedule: Schedule | None = None
) -> Outcome:
    """The outcome of a run that has ended. Under a schedule, only what comes after its end counts."""
    if schedule:
        if times[-1] < schedule.end:
            stop, end = show(times[-1], SECOND), show(schedule.end, SECOND)
            return Outcome(Status.UNSETTLED, f"It stopped at {stop}, and its schedule goes on changing until {end}.")
        first = times.searchsorted(schedule.end)
        network, times, inputs = schedule.network_at(network, schedule.end), times[first:], inputs[first:]
    near = equilibrium_near(network, inputs[-1], SETTLED_WITHIN)
    if near is not None:
        return resting(near, inputs[-1]) or Outcome(
            Status.UNSETTLED, "It is close beside a saddle, and will leave it. Run it for longer."
        )
    if outcome := oscillating(network, times, inputs, accuracy, irregular=True):
        return outcome
    reason = f"It is still moving after {show(times[-1], SECOND)}"
    if (near := equilibrium_near(network, inputs[-1], _NEARLY)) and near.kind is Kind.STABLE:
        reason += f", {100 * near.distance(inputs[-1]):.2g}% from a stable state; settled means {SETTLED_WITHIN:.2%}"
    return Outcome(Status.UNSETTLED, f"{reason}.")


def resting(near: Equilibrium, state: Floats) -> Outcome | None:
    """The outcome of a run that is beside an equilibrium, or None if it is on its way out."""
    if near.kind is Kind.STABLE:
        return Outcome(Status.SETTLED, "It rests in a stable state.", near)
    if near.kind is Kind.MARGINAL:
        reason = "It rests where the stability test cannot decide: at a bifurcation, or on a line of equilibria."
        return Outcome(Status.UNSETTLED, reason, near)
    if near.departure(state) > _ROUNDING:
        return None
    reason = "It rests on an unstable equilibrium, which any noise would make it leave. Move the start a little."
    return Outcome(Status.SADDLE, reason, near)


def oscillating(
    network: Network, times: Floats, inputs: Floats, accuracy: Accuracy, *, irregular: bool
) -> Outcome | None:
    """The outcome of a run that has closed a cycle or, with `irregular`, one that swings on without repeating."""
    if network.balanced is not None:  # its energy falls, so it has no cycle
        return None
    noise = _CLEAR_OF_NOISE * accuracy.at(np.abs(inputs[len(inputs) // 2 :]).max(axis=0))
    if period := period_of(times, inputs, noise, network.time_constants):
        return Outcome(Status.OSCILLATING, f"It repeats every {show(period, SECOND)}.", period=period)
    if irregular and keeps_swinging(times, inputs, noise):
        return Outcome(Status.OSCILLATING, "It keeps swinging, and has not repeated itself.")
    return None
