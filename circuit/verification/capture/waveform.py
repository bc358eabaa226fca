"""The check of a capture's course, and what would explain a difference."""

import numpy as np
from scipy.optimize import minimize_scalar

from circuit.arrays import Floats
from circuit.units import SECOND, VOLT, show
from circuit.verification.capture.comparison import Comparison
from circuit.verification.findings import WAVEFORM_FAILURE, WAVEFORM_WARNING, Check, Finding, Severity

NAME = "capture waveform"
MEASURE = "largest difference, of the swing"
_MOST_FINDINGS = 4


def check_waveform(comparison: Comparison, free_run: Floats | None) -> Check:
    """`free_run` is the theory's u from the capture's start, where that start is known."""
    figure, findings = float(comparison.figures.max()), []
    if free_run is not None:
        outputs = comparison.network.amplifier(free_run)
        apart = float(comparison.outside(comparison.at_probes((free_run, free_run), (outputs, outputs))).max())
        # The free run magnifies any error near a basin boundary, so it counts only where the parts are surely off.
        nodes_off = comparison.figures[~comparison.of_amplifier].max() > max(comparison.tolerance, WAVEFORM_WARNING)
        if nodes_off and apart > WAVEFORM_FAILURE >= figure:
            figure = apart
            message = f"From the same start, the theory's course is up to {apart:.0%} of the swing from the board's."
            findings.append(Finding(NAME, Severity.FAIL, message))
        elif apart > 3 * WAVEFORM_FAILURE and figure <= WAVEFORM_FAILURE:
            message = (
                "From the same start the theory takes another course, although every node follows its equation. "
                "The start is near a basin boundary, where that is no evidence of a fault."
            )
            findings.append(Finding(NAME, Severity.WARNING, message))
    if figure > WAVEFORM_WARNING:
        findings += _explained(comparison, figure)
    undecided = None if figure > WAVEFORM_FAILURE else _blind_spot(comparison)
    return Check(NAME, MEASURE, figure, WAVEFORM_FAILURE, tuple(findings), undecided)


def _blind_spot(comparison: Comparison) -> str | None:
    """A pass means something only if a wrong speed would have shown."""
    figures, numbers = comparison.figures, comparison.trace.neurons + 1
    twofold = np.array([comparison.if_slower(factor)[0] for factor in (0.5, 2)])
    fits_better = (figures > WAVEFORM_WARNING) & (twofold.min(axis=0) < figures / 3)
    if twofold.max(axis=1).min() < figures.max() + WAVEFORM_WARNING or fits_better.any():
        return (
            "Twice or half the design's speed would fit this capture about as well. "
            "Probe u, from a start that is far from where the board ends."
        )
    shown = np.minimum(*(comparison.if_slower(factor)[0] for factor in (0.1, 10))) > figures + WAVEFORM_WARNING
    if (blind := np.setdiff1d(numbers, numbers[shown])).size:
        return (
            f"A tenfold capacitor on neuron {', '.join(map(str, blind))} would not show in this capture. "
            "Capture again from a start that makes every u move."
        )
    return None


def _explained(comparison: Comparison, figure: float) -> list[Finding]:
    figures = comparison.figures
    severity = Severity.FAIL if figure > WAVEFORM_FAILURE else Severity.WARNING
    off = figures > max(WAVEFORM_WARNING, figures.max() / 3)
    of_amplifier = comparison.of_amplifier
    if (off & of_amplifier).any():  # a bad amplifier disturbs the nodes that it feeds
        off &= of_amplifier
    elif np.sum(~of_amplifier) > 1 and (slowness := _slowness(comparison, ~of_amplifier)):
        alone = [_slowness(comparison, np.arange(len(off)) == at) for at in np.flatnonzero(~of_amplifier & ~off)[:1]]
        if off.sum() > 1 or all(other and abs(np.log(other / slowness)) < 0.3 for other in alone):
            message = (
                f"The board runs {_speed(slowness)} than the design, and differs from it by {figure:.0%} of the swing. "
                "Check the capacitors, the amplifiers' speed and the unit of the capture's time."
            )
            return [Finding(NAME, severity, message)]
    worst = [at for at in np.argsort(-figures) if off[at]]
    findings = [_finding(comparison, int(at), severity, bool(of_amplifier[at])) for at in worst[:_MOST_FINDINGS]]
    if rest := worst[_MOST_FINDINGS:]:
        message = (
            f"{len(rest)} more channel(s) differ too. So many point to a common cause: "
            "slow amplifiers, the supplies, the order of the channels or the probes' attenuation."
        )
        findings.append(Finding(NAME, severity, message))
    return findings


def _finding(comparison: Comparison, at: int, severity: Severity, of_amplifier: bool) -> Finding:
    trace = comparison.trace
    probe, row = trace.probes[at], int(np.argmax(comparison.differences[:, at]))
    number, sign = probe.neuron + 1, -1 if probe.kind == "vb" else 1
    expected = np.clip(trace.values[row, at], *(side[row, at] for side in comparison.expected))
    seen = (
        f"{probe} is {show(sign * trace.values[row, at], VOLT, 3)} at {show(trace.times[row], SECOND, 3)}, where "
        f"{f'u{number} calls' if of_amplifier else 'the other channels call'} for {show(sign * expected, VOLT, 3)}: "
        f"{comparison.figures[at]:.0%} of the swing beyond the noise."
    )
    if of_amplifier:
        advice = f"Check the speed, gain and supplies of neuron {number}'s {'inverter' if sign < 0 else 'amplifier'}."
    elif slowness := _slowness(comparison, np.arange(len(trace.probes)) == at):
        advice = f"Neuron {number} runs {_speed(slowness)} than the design: check its capacitor and resistors."
    else:
        advice = f"Check the synapses, leak and bias of neuron {number}, and the amplifiers that feed it."
        return Finding(NAME, severity, f"{seen} {advice}")  # which of them is the cause is not known
    return Finding(NAME, severity, f"{seen} {advice}", neurons=(number,))


def _slowness(comparison: Comparison, probes: np.ndarray) -> float | None:
    """The factor on the time constants that makes these probes fit, if there is one."""

    def misfit(power: float) -> float:
        return float(np.linalg.norm((comparison.if_slower(10**power)[1] / comparison.swings)[probes]))

    near = min(np.arange(-3.0, 4.0), key=misfit)
    slowness = 10 ** minimize_scalar(misfit, bounds=(near - 1, near + 1), options={"xatol": 0.005}).x
    fits = comparison.if_slower(slowness)[0][probes].max() <= min(
        WAVEFORM_WARNING, comparison.figures[probes].max() / 4
    )
    return float(slowness) if fits and 1.1 < max(slowness, 1 / slowness) < 5000 else None


def _speed(slowness: float) -> str:
    factor = float(f"{max(slowness, 1 / slowness):.2g}")
    return f"{factor:g} times {'slower' if slowness > 1 else 'faster'}"
