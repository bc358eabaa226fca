"""The kernel for runs without noise: Tsitouras's Runge-Kutta pair of orders 5 and 4, with a step for each lane.

A lane whose run has ended takes up the next at once, so none waits for the slowest.
"""

from typing import Any

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from circuit.compiled import inlined, kernel
from circuit.compiled.lanes import Vector, filled, if_less, lanes_less, least, load, most, rough_power, size_of, store
from circuit.solvers.ensemble.field import (
    LEAK,
    SLOPES,
    STAGES,
    STATE,
    TRIAL,
    Equations,
    begin_run,
    begin_stretch,
    evaluate,
    read_inputs,
    set_trial,
)

# Ch. Tsitouras, Computers and Mathematics with Applications 62 (2011), 770. The last row is the step itself.
TABLEAU = np.zeros((STAGES, STAGES))
TABLEAU[1, :1] = [0.161]
TABLEAU[2, :2] = [-0.008480655492356989, 0.335480655492357]
TABLEAU[3, :3] = [2.8971530571054935, -6.359448489975075, 4.3622954328695815]
TABLEAU[4, :4] = [5.325864828439257, -11.748883564062828, 7.4955393428898365, -0.09249506636175525]
TABLEAU[5, :5] = [5.86145544294642, -12.92096931784711, 8.159367898576159, -0.071584973281401, -0.028269050394068383]
TABLEAU[6, :3] = [0.09646076681806523, 0.01, 0.4798896504144996]
TABLEAU[6, 3:6] = [1.379008574103742, -3.290069515436081, 2.324710524099774]
ERRORS = np.zeros(STAGES)
ERRORS[:4] = [-0.00178001105222577714, -0.0008164344596567469, 0.007880878010261995, -0.1447110071732629]
ERRORS[4:] = [0.5823571654525552, -0.45808210592918697, 1 / 66]

FINISHED, QUIET, QUIET_AT_ONCE, OUT_OF_STEPS = range(4)

STEP, ELAPSED, CARRY, LENGTH, CLOCKS = range(5)
"""The rows of the workspace for each lane's time. `CARRY` is what rounding took from `ELAPSED`."""

_RUN, _STOP, _BEGUN = range(3)
_SAFETY, _SHRINK, _GROW = 0.85, 0.2, 5.0
_LOOK_EVERY = 256


@inlined
def _try_step(equations: Equations, work: Any, size: int, tableau: Any, step: Vector, elapsed: Vector) -> None:
    for stage in range(1, STAGES):
        moment = elapsed + tableau[stage, STAGES - 1] * step
        for i in range(size):
            slope = tableau[stage, 0] * load(work, SLOPES * size + i)
            for earlier in range(1, stage):
                slope = slope + tableau[stage, earlier] * load(work, (SLOPES + earlier) * size + i)
            set_trial(equations, work, size, i, load(work, STATE * size + i) + step * slope, moment)
        evaluate(equations, work, size, stage, moment)


@inlined
def _measure(work: Any, size: int, tableau: Any, floors: Any) -> tuple[Vector, Vector]:
    """The trial's error for each unit of step, and its speed: each the largest share of any neuron's scale."""
    error, speed = filled(work, 1e-30), filled(work, 1e-30)
    for i in range(size):
        estimate = tableau[0, 0] * load(work, SLOPES * size + i)
        for stage in range(1, STAGES):
            estimate = estimate + tableau[0, stage] * load(work, (SLOPES + stage) * size + i)
        share = 1.0 / (floors[i] + size_of(load(work, TRIAL * size + i)))
        error = most(error, size_of(estimate) * share)
        speed = most(speed, size_of(load(work, (SLOPES + STAGES - 1) * size + i)) * share)
    return error, speed


@inlined
def _residual(work: Any, size: int, floors: Any) -> Vector:
    """How far each u would still move if the outputs stayed as they are, as a share of its scale."""
    residual = filled(work, 0.0)
    for i in range(size):
        scale = load(work, LEAK * size + i) * (floors[i] + size_of(load(work, STATE * size + i)))
        residual = most(residual, size_of(load(work, SLOPES * size + i)) / scale)
    return residual


def packed_tableau(dtype: type[np.floating]) -> np.ndarray:
    """`TABLEAU`, with `ERRORS` in its empty first row and each stage's time in its empty last column."""
    packed = TABLEAU.copy()
    packed[:, -1], packed[0] = TABLEAU.sum(axis=1), ERRORS
    return packed.astype(dtype)


@kernel
def integrate(
    equations: Equations,
    work: Any,
    clocks: Any,
    tableau: Any,
    floors: Any,
    rtol: float,
    quiet: float,
    most_steps: int,
    starts: Any,
    ends: Any,
    times: Any,
    endings: Any,
    slots: Any,
    samples: Any,
    cancelled: Any,
) -> None:
    """Carry each start to the last stop, or until its residual is below `quiet`, and fill in how and where it ended.

    `slots` gives each stop's place among a run's `samples`, or −1.
    """
    (runs, size), lanes, stops = starts.shape, work.shape[1], equations.stops
    book = np.full((lanes, 3), -1, dtype=np.int64)
    waiting = busy = turn = 0
    free = (1 << lanes) - 1
    while True:
        while free and waiting < runs:
            lane = trailing_zeros(free)
            free, busy = free & (free - 1), busy | (1 << lane)
            begin_run(equations, work, lane, waiting, starts)
            begin_stretch(equations, work, lane, 0)
            book[lane, _RUN], book[lane, _STOP], book[lane, _BEGUN] = waiting, 0, turn
            # A first step of no length finds the slope, which every other step inherits from the one before.
            clocks[STEP, lane] = clocks[ELAPSED, lane] = clocks[CARRY, lane] = 0
            clocks[LENGTH, lane] = stops[1]
            for i in range(size):
                work[SLOPES * size + i, lane] = 0  # the last run may have left a NaN
            waiting += 1
        if not busy:
            return

        planned, elapsed, carry = load(clocks, STEP), load(clocks, ELAPSED), load(clocks, CARRY)
        left = most(load(clocks, LENGTH) - elapsed - carry, 0.0)
        # Two even steps are better than a long one and a stub.
        step = if_less(left, 1.05 * planned, left, least(planned, 0.5 * left))
        _try_step(equations, work, size, tableau, step, elapsed)
        error, speed = _measure(work, size, tableau, floors)
        error = most(error * step * (1 / rtol), 1e-10)
        for i in range(size):
            for kept, tried in ((STATE, TRIAL), (SLOPES, SLOPES + STAGES - 1)):
                old, new = load(work, kept * size + i), load(work, tried * size + i)
                store(work, kept * size + i, if_less(error, 1.0, new, old))

        taken = if_less(error, 1.0, step + carry, carry)
        store(clocks, ELAPSED, elapsed + taken)
        store(clocks, CARRY, taken - (load(clocks, ELAPSED) - elapsed))
        following = step * least(most(_SAFETY * rough_power(error, -0.2), _SHRINK), _GROW)
        following = if_less(error, 0.5, if_less(step, left, following, most(following, planned)), following)
        first = least(2 * rough_power(filled(work, rtol), 0.2) / speed, 0.1 / load(work, LEAK * size))
        store(clocks, STEP, if_less(0.0, planned, following, first))

        landed = lanes_less(error, 1.0) & ~lanes_less(step, left)
        hushed = lanes_less(_residual(work, size, floors), quiet) if quiet > 0 else 0
        turn += 1
        overdue = 0
        if turn % _LOOK_EVERY == 0 or size > _LOOK_EVERY:
            if cancelled[0]:
                return
            for lane in range(lanes):
                overdue |= (turn - book[lane, _BEGUN] > most_steps + _LOOK_EVERY) << lane
        due = (landed | hushed | overdue) & busy
        while due:
            lane = trailing_zeros(due)
            due, bit = due & (due - 1), 1 << lane
            run, stop, steps = book[lane, _RUN], book[lane, _STOP], turn - book[lane, _BEGUN]
            time = stops[stop] + clocks[ELAPSED, lane]
            if landed & bit:
                stop += 1
                time = stops[stop]
                if slots[stop] >= 0:
                    read_inputs(equations, work, lane, run, samples, run * (len(samples) // runs) + slots[stop])
            if stop + 1 < len(stops) and not (hushed | overdue) & bit:
                begin_stretch(equations, work, lane, stop)
                book[lane, _STOP] = stop
                clocks[ELAPSED, lane] = clocks[CARRY, lane] = 0
                clocks[LENGTH, lane] = stops[stop + 1] - stops[stop]
                continue
            read_inputs(equations, work, lane, run, ends, run)
            times[run] = time
            # By its own count, and not by when it was noticed, so that its neighbours make no difference.
            if steps > most_steps:
                endings[run] = OUT_OF_STEPS
            else:
                endings[run] = (QUIET_AT_ONCE if steps == 1 else QUIET) if hushed & bit else FINISHED
            free, busy = free | bit, busy & ~bit
