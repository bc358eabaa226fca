"""The two liberties that a board may take with u: its scale, and the reversed sign of a virtual-ground cell."""

import numpy as np

from circuit.hardware.passive import passive_scale
from circuit.network import Network
from circuit.verification.capture.comparison import Comparison
from circuit.verification.capture.trace import Trace
from circuit.verification.findings import WAVEFORM_FAILURE, WAVEFORM_WARNING

_CLEARLY_BETTER = 0.6


def find_scale(network: Network, trace: Trace, tolerance: float) -> tuple[float, bool]:
    """How many times the design's u the board's is, and whether the capture proves it."""
    if not trace.is_input.any():
        return 1.0, True

    def compared(scale: float) -> Comparison:
        return Comparison(network, trace.in_scale(scale), tolerance)

    def misfit(scale: float) -> float:
        comparison = compared(scale)
        ranges = np.where(trace.is_input, np.abs(comparison.trace.values[:, trace.is_input]).max(), comparison.swings)
        return float(np.linalg.norm(comparison.misfits(comparison.expected) / np.maximum(ranges, 1e-30)))

    usual = dict.fromkeys(sign * scale for sign in (1, -1) for scale in (1.0, passive_scale(network)))
    best = min(usual, key=lambda scale: misfit(scale) * (_CLEARLY_BETTER if scale > 0 else 1))
    if compared(best).figures.max() <= WAVEFORM_FAILURE:
        return best, True
    for sign in 1, -1:
        scale = sign * float(np.abs(trace.values[:, trace.is_input]).max() / max(network.reach.max(), 1e-30))
        for _ in range(4):
            comparison = compared(scale or 1)
            both = comparison.trace.values, np.mean(comparison.expected, axis=0)
            measured, expected = (float(np.linalg.norm(values[:, trace.is_input])) for values in both)
            scale *= float(np.clip(measured / max(expected, 1e-30), 0.1, 10))
        if scale and abs(np.log(abs(scale / best))) > 0.2 and compared(scale).figures.max() <= WAVEFORM_WARNING:
            # From u alone, a rescaled board looks like one whose outputs are all too large or too small.
            return scale, not trace.is_input.all()
    return best, True


def scale_remarks(scale: float) -> list[str]:
    remarks = []
    if abs(scale) != 1:
        remarks.append(f"The board's u is {abs(scale):.3g} times the design's, as after rescaling, and is compared so.")
    if scale < 0:
        remarks.append(
            "The board's u has the reversed sign, as in a virtual-ground cell, and is compared so. "
            "If its cells are passive, check the polarity of the bias and of the probes."
        )
    return remarks
