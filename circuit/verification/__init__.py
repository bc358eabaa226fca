"""Does someone's hardware do what the theory says? Checks return findings, and one verdict comes from them all."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from circuit.arrays import Progress, no_progress
from circuit.design import Design, as_design
from circuit.errors import InputError
from circuit.files.captures import Capture, read_capture
from circuit.files.designs import load, names_design
from circuit.files.disk import PathLike
from circuit.network import Network
from circuit.spice.extraction.bench import TIME_LIMIT
from circuit.units import Value, share
from circuit.verification.capture import check_capture
from circuit.verification.deck import verify_deck
from circuit.verification.findings import Check, Finding, Verdict
from circuit.verification.report import Report

__all__ = ["Check", "Finding", "Report", "Verdict", "verify"]


def verify(
    subject: PathLike | Network | Design,
    against: PathLike | Network | Design | None = None,
    *,
    waveform: PathLike | None = None,
    channels: Mapping[str, str] | None = None,
    tolerance: Value = 0.05,
    neurons: Sequence[str] | None = None,
    seed: int = 0,
    time_limit: Value = TIME_LIMIT,
    progress: Progress = no_progress,
) -> Report:
    """Hold a deck to the theory of its own network and, if given, to the design that it is meant to be.

    `waveform` is a capture of the board to check as well. With a design as the subject, that is all that is checked.
    `tolerance` is that of the parts, such as `"5%"`. `neurons` names the state capacitors, as for `extract`.
    """
    tolerance = share("tolerance", tolerance)
    if channels and waveform is None:
        raise InputError("got channels but no waveform; expected a capture for them to name")
    capture = None if waveform is None else read_capture(waveform)
    if isinstance(subject, Network | Design) or names_design(subject):
        if capture is None or against is not None:
            raise InputError(
                "got a design where a deck was expected; give the deck first and the design with --against, "
                "or the design with a --waveform"
            )
        report = Report(Path(waveform or "").name, (), design=_as_design(subject))
    else:
        design = None if against is None else _as_design(against)
        report = verify_deck(subject, design, tolerance, neurons, seed, time_limit, progress)
    return report if capture is None else _with_capture(report, capture, channels, tolerance, progress)


def _as_design(source: PathLike | Network | Design) -> Design:
    return as_design(source) if isinstance(source, Network | Design) else load(source)


def _with_capture(
    report: Report, capture: Capture, channels: Mapping[str, str] | None, tolerance: float, progress: Progress
) -> Report:
    if (theory := report.board or report.design) is None:
        return report
    nodes = {
        net: f"{kind}{i}"
        for i, neuron in enumerate(report.board.neurons if report.board else (), 1)
        for kind, net in (("u", neuron.node), ("v", neuron.output), ("vb", neuron.inverted))
        if net
    }
    progress("Checking the capture", None)
    checks, overlays = check_capture(theory.network, capture, channels, tolerance=tolerance, nodes=nodes or None)
    return replace(report, checks=(*report.checks, *checks), overlays=(*overlays, *report.overlays))
