"""The table of neurons: what makes each one, and its C, R and I beside the design's."""

from dataclasses import dataclass

import numpy as np

from circuit.spice.extraction import Neuron
from circuit.units import AMPERE, FARAD, OHM, show
from circuit.verification import Report

_NO_BIAS = 1e-5
"""Of a neuron's drive. Less is the noise of the measurement."""


@dataclass(frozen=True)
class Reading:
    found: str
    wanted: str | None
    severity: str | None
    """Of the finding that blames it. A value may differ without one, since a wrong synapse moves R too."""


def neuron_rows(report: Report) -> list[tuple[Neuron, list[Reading]]]:
    if (board := report.board) is None:
        return []
    network, match = board.network, report.match
    bias = np.where(np.abs(network.bias) > _NO_BIAS * board.drive, network.bias, 0)
    found, wanted = np.array([network.capacitance, network.resistance, bias]), None
    if match:
        design = match.design.network
        wanted = np.array([design.capacitance / match.scale, design.resistance * match.scale, match.sign * design.bias])
    blamed = {(finding.check, finding.neurons): finding.severity for finding in report.findings}
    columns = (("capacitors", FARAD, 4), ("resistances", OHM, 4), ("bias", AMPERE, 3))

    def readings(i: int) -> list[Reading]:
        return [
            Reading(
                show(found[at, i], unit, digits),
                None if wanted is None else show(wanted[at, i], unit, digits),
                blamed.get((check, (i + 1,))),
            )
            for at, (check, unit, digits) in enumerate(columns)
        ]

    return [(neuron, readings(i)) for i, neuron in enumerate(board.neurons)]
