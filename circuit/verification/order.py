"""Which of a board's neurons is which of the design's. Editors renumber parts, so names cannot be relied on."""

import numpy as np

from circuit.arrays import Floats

_MOST_FAULTS = 4
"""An order that leaves more parts wrong than this is no better a guess than the order of the names."""
_MOST_TRIES = 20_000


def differs(found: Floats, wanted: Floats | float, tolerance: float, floor: Floats | float = 0.0) -> np.ndarray:
    """Whether values are out of tolerance. A resistor at its limit is 1/(1 − tolerance) in conductance, and passes."""
    return np.abs(found - wanted) > tolerance * (1 + 1e-9) * np.maximum(np.abs(found), np.abs(wanted)) + floor


def best_order(found: Floats, wanted: Floats, own_faults: Floats, tolerance: float) -> list[int]:
    """For each of the design's neurons, the board's, such that the fewest parts are wrong. Ties keep the given order.

    `own_faults[a, b]` counts what is wrong, synapses aside, if the design's neuron a is the board's b. The search is
    branch and bound, with a rising allowance of faults.
    """
    size = len(found)
    given = np.trace(own_faults) + differs(found, wanted, tolerance).sum()
    costs = own_faults + differs(np.diag(found)[None], np.diag(wanted)[:, None], tolerance)
    # Each faulty synapse changes by one the number of positive or of negative weights in its row.
    signs = [np.column_stack([(w > 0).sum(axis=1), (w < 0).sum(axis=1)]) for w in (wanted, found)]
    unlike = np.abs(signs[0][:, None] - signs[1][None]).max(axis=2)
    tries = 0

    def search(order: dict[int, int], costs: Floats, left: float, allowance: int) -> dict[int, int] | None:
        nonlocal tries
        if len(order) == size:
            return order
        rows = [a for a in range(size) if a not in order]
        possible = (costs[rows] <= left) & (unlike[rows] <= allowance)
        if costs[rows].min(axis=1).sum() > left or not possible.any(axis=1).all():
            return None
        at = int(np.argmin(possible.sum(axis=1)))
        a = rows[at]
        for b in sorted(np.flatnonzero(possible[at]), key=lambda b: (costs[a, b], b != a)):
            if (tries := tries + 1) > _MOST_TRIES:
                return None
            further = costs + differs(found[None, :, b], wanted[:, None, a], tolerance)
            further += differs(found[None, b], wanted[a, :, None], tolerance)
            further[:, b] = np.inf
            if result := search(order | {a: int(b)}, further, left - costs[a, b], allowance):
                return result
        return None

    for allowance in range(int(min(given, _MOST_FAULTS + 1))):
        if order := search({}, costs.astype(float), allowance, allowance):
            return [order[a] for a in range(size)]
    return list(range(size))
