"""A memory's weights are a few patterns plus a multiple of the identity. The proof is far quicker if it knows that.

W = A·B + E, where B has a row for each pattern and E is nearly diagonal. The overlaps y = B·s(x) then join the problem
as linear neurons, and the search splits those few in place of the many. Any A and B are valid, since E takes the rest.
"""

import numpy as np

from circuit.analysis.proof.narrowing import Problem
from circuit.arrays import Floats
from circuit.weights import Weights

_SMALLEST = 13
"""Fewer neurons are proved quickly anyway."""
_STANDS_OUT = 0.05


def with_overlaps(problem: Problem, weights: Weights, rows: Floats, columns: Floats) -> Problem:
    """The problem with its overlaps added, if it has few. Its W must be `rows`·T·`columns`."""
    if weights.size < _SMALLEST:
        return problem
    values, vectors = np.linalg.eigh(weights.symmetric_part().dense())
    bulk, largest = np.median(values), np.abs(values).max()
    patterns = np.abs(values - bulk) > _STANDS_OUT * largest
    count = int(patterns.sum())
    # A neuron that excites itself may have several states for the same overlaps, and splitting those cannot part them.
    if not 0 < count <= weights.size // 4 or bulk > 1e-9 * largest:
        return problem
    reading = vectors[:, patterns].T * columns
    spans = np.abs(reading) @ problem.peaks
    reading = reading / spans[:, None]
    writing = rows[:, None] * vectors[:, patterns] * (values[patterns] - bulk) * spans
    joined = np.block([[problem.weights - writing @ reading, writing], [reading, np.zeros((count, count))]])
    rounding = problem.rounding + 2 * count * 2.0**-52
    return Problem(
        joined,
        np.append(problem.bias, np.zeros(count)),
        problem.curves,
        np.append(problem.peaks, np.full(count, 1.01)),
        np.append(problem.blur, np.full(count, rounding)),  # the rounding of A·B, as an error of y
        np.linalg.norm(joined, axis=0),
        rounding,
    )
