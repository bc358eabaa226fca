"""Which pictures a report gets."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from matplotlib.axes import Axes

from circuit import plot
from circuit.report.svg import embedded
from circuit.verification.findings import Overlay
from circuit.verification.report import Report

_MOST_TRACES = 8
_MOST_FRAMED = 100
"""More frames would cover the weights."""
_MOST_SINGLED_OUT = 4
_ABOUT_CURVES = ("amplifiers", "rising amplifiers", "inverted outputs")


@dataclass(frozen=True)
class Picture:
    caption: str
    url: str


def faulty_synapses(report: Report) -> list[tuple[int, int]]:
    """(into, from), counted from 1. Without a design, either of an unequal pair may be the wrong one."""
    pairs = [(f.check, *f.neurons) for f in report.findings if len(f.neurons) == 2]
    wrong = [(i, j) for check, i, j in pairs if check in ("synapses", "symmetry")]
    return wrong + [(j, i) for check, i, j in pairs if check == "symmetry"]


def of_weights(report: Report) -> list[Picture]:
    if report.board is None:
        return []
    sources = {"Wanted by the design": report.design, "Found in the deck": report.board}
    matrices = {caption: source.network.weights.dense() for caption, source in sources.items() if source}
    # The design sets the scale, so that one shorted synapse does not bleach the others.
    limit = next(filter(None, (float(np.abs(matrix).max()) for matrix in matrices.values())), None)
    marked, pictures = faulty_synapses(report), []
    for caption, matrix in matrices.items():
        # A design of another size has no synapse in common with the deck.
        frames = marked if len(matrix) == len(report.board.neurons) else []
        url = embedded(partial(plot.weights, matrix, marked=frames[:_MOST_FRAMED], limit=limit), square=True)
        rest = f": the first {_MOST_FRAMED} of {len(frames)} faults are framed" if frames[_MOST_FRAMED:] else ""
        pictures.append(Picture(caption + rest, url))
    return pictures


def of_amplifiers(report: Report) -> list[Picture]:
    """All the curves together, their knees if those are too steep to see, and then the neurons that are blamed."""
    if (board := report.board) is None:
        return []

    def draw(ax: Axes, neurons: Sequence[int] | None = None, span: tuple[float, float] | None = None) -> None:
        plot.amplifiers(board, ax, match=report.match, neurons=neurons).set_xlim(span)

    pictures = [Picture("All neurons", embedded(draw))]
    knees = np.array([neuron.knee for neuron in board.neurons])
    if 0 < (width := np.ptp(knees)) < max(np.ptp(neuron.inputs) for neuron in board.neurons) / 3:
        span = knees.min() - width / 4, knees.max() + width / 4
        pictures.append(Picture("All neurons, where the outputs turn", embedded(partial(draw, span=span))))
    blamed = dict.fromkeys(number for f in report.findings if f.check in _ABOUT_CURVES for number in f.neurons)
    for number in list(blamed)[:_MOST_SINGLED_OUT]:
        pictures.append(Picture(f"Neuron {number}, which has a finding", embedded(partial(draw, neurons=[number]))))
    return pictures


def of_run(run: Overlay) -> list[Picture]:
    """Inputs and outputs are drawn apart, since u may be a hundredth of V."""
    pictures = []
    for letter, caption in (("V", "Outputs"), ("u", "Inputs")):
        columns = [at for at, name in enumerate(run.names) if name.startswith(letter)]
        if len(columns) > _MOST_TRACES:
            which = "move most" if run.expected is None else "are furthest from the theory"
            caption += f": the {_MOST_TRACES} of {len(columns)} that {which}"
            columns = _most_telling(run, columns)
        if columns:
            pictures.append(Picture(caption, embedded(partial(plot.overlay, run, columns=columns))))
    if run.energies is not None:
        pictures.append(Picture("Energy", embedded(partial(plot.overlay_energy, run))))
    return pictures


def _most_telling(run: Overlay, columns: list[int]) -> list[int]:
    if run.expected is None:
        scores = np.abs(np.diff(run.measured, axis=0)).sum(axis=0)
    else:
        scores = np.abs(run.measured - run.expected).max(axis=0)
    return sorted(sorted(columns, key=lambda column: -scores[column])[:_MOST_TRACES])
