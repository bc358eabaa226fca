"""What keeps a capture from proving a board sound."""

import numpy as np

from circuit.units import SECOND, VOLT, show
from circuit.verification.capture.comparison import Comparison
from circuit.verification.findings import WAVEFORM_FAILURE


def too_coarse(comparison: Comparison) -> str | None:
    """Long gaps are harmless where little happens in them, as in a simulator's output."""
    trace = comparison.trace
    fastest = comparison.network.time_constants.min()
    leaping = ((trace.leaps - 2 * trace.noise) / comparison.swings).max(axis=1) > WAVEFORM_FAILURE
    if (gap := trace.gaps[leaping].max(initial=0)) <= fastest / 4:
        return None
    return (
        f"The samples are {show(gap, SECOND, 2)} apart, too coarse for a time constant of {show(fastest, SECOND, 2)}. "
        "Sample faster, or record a shorter time."
    )


def too_noisy(comparison: Comparison) -> str | None:
    trace = comparison.trace
    noise = np.maximum(trace.noise, trace.scatter)
    at = int(np.argmax(shares := noise / comparison.swings))
    if shares[at] <= WAVEFORM_FAILURE:
        return None
    return (
        f"{trace.probes[at]} is uncertain by {show(noise[at], VOLT, 2)}, {shares[at]:.0%} of its swing, from noise, "
        "quantisation or a fast oscillation. That could hide a fault."
    )


def missing(comparison: Comparison) -> str | None:
    absent = np.setdiff1d(np.arange(comparison.network.size), comparison.trace.neurons) + 1
    if not absent.size:
        return None
    return f"No channel shows neuron {_listed(absent)}, so the state is not known. Probe u or V of every neuron."


def saturated(comparison: Comparison) -> str | None:
    if not (hidden := np.flatnonzero(comparison.ends_hidden) + 1).size:
        return None
    return f"Only V shows neuron {_listed(hidden)}, and its saturation can hide a wrong synapse. Probe u."


def _listed(neurons: np.ndarray) -> str:
    return ", ".join(map(str, neurons[:8])) + ", …" * (neurons.size > 8)


def clipped(comparison: Comparison) -> str | None:
    trace = comparison.trace
    if names := [str(trace.probes[at]) for at in np.flatnonzero(trace.rails.any(axis=0))]:
        return f"{', '.join(names)} stays at one extreme value, as if clipped. Capture again with a wider range."
    return None
