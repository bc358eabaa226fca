"""The embedded Runge-Kutta methods, as tables for the kernel.

Every stage after the first is kept as its difference from the first. The large coefficients then multiply small
numbers, which is what makes single precision usable.
"""

from functools import cache
from typing import Any, NamedTuple

import numpy as np
from scipy.integrate import DOP853

from circuit.arrays import Floats


class Method(NamedTuple):
    rows: Any
    """Row s combines the stages into the state for stage s. Then come the step and one or two error estimates."""
    exponent: float
    """The step goes as the error to this power."""


def _method(rows: Floats, exponent: float, dtype: type[np.floating]) -> Method:
    sums = rows.sum(axis=1)
    rows[:, 0] = sums * (np.abs(sums) > 1e-12)
    return Method(rows.astype(dtype), exponent)


@cache
def dormand_prince(dtype: type[np.floating]) -> Method:
    """Of order 8. For smooth amplifiers and fine tolerances it needs the fewest products, but it rounds worse."""
    return _method(np.vstack([DOP853.A, DOP853.B, DOP853.E5[:-1], DOP853.E3[:-1]]), -1 / 8, dtype)


@cache
def cash_karp(dtype: type[np.floating]) -> Method:
    """Of order 5 (Cash and Karp, 1990). Its steps are half the price, and its error estimate holds up at corners."""
    rows = np.zeros((8, 6))
    rows[1, :1] = [1 / 5]
    rows[2, :2] = [3 / 40, 9 / 40]
    rows[3, :3] = [3 / 10, -9 / 10, 6 / 5]
    rows[4, :4] = [-11 / 54, 5 / 2, -70 / 27, 35 / 27]
    rows[5, :5] = [1631 / 55296, 175 / 512, 575 / 13824, 44275 / 110592, 253 / 4096]
    rows[6] = [37 / 378, 0, 250 / 621, 125 / 594, 0, 512 / 1771]
    rows[7] = rows[6] - [2825 / 27648, 0, 18575 / 48384, 13525 / 55296, 277 / 14336, 1 / 4]
    return _method(rows, -1 / 5, dtype)
