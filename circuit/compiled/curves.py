"""tanh and arctan on vectors, to the last few bits, from their continued fractions. Each is exactly odd."""

from collections.abc import Callable

import numpy as np
from numpy.polynomial import Polynomial

from circuit.compiled import inlined
from circuit.compiled.lanes import Vector, if_less, is_single, least, most, size_of

Coefficients = tuple[float, ...]


def _convergent(terms: int, weight: Callable[[int], int], scale: float = 1.0) -> tuple[Coefficients, Coefficients]:
    """P and Q, highest power first, where x·P(x²)/Q(x²) = z/(1 + w₁z²/(3 + w₂z²/(5 + …))) at z = scale·x."""
    square = Polynomial([0, scale**2])
    above, below = Polynomial([1.0]), Polynomial([2.0 * terms - 1])
    for k in reversed(range(1, terms)):
        above, below = below, (2 * k - 1) * below + weight(k) * square * above
    return tuple(((above * scale).coef / below.coef[0])[::-1].tolist()), tuple(
        (below.coef / below.coef[0])[::-1].tolist()
    )


_TANH_OF_HALF = _convergent(7, lambda k: 1, 1 / 2)
_TANH_OF_QUARTER = _convergent(9, lambda k: 1, 1 / 4)
_ARCTAN_SINGLE = _convergent(11, lambda k: k * k)
_ARCTAN_DOUBLE = _convergent(21, lambda k: k * k)


@inlined
def _fraction(x: Vector, coefficients: tuple[Coefficients, Coefficients]) -> tuple[Vector, Vector]:
    (above, below), square = coefficients, x * x
    p, q = above[0] * square + above[1], below[0] * square + below[1]
    for k in range(2, len(above)):
        p, q = p * square + above[k], q * square + below[k]
    return x * p, q


@inlined
def tanh(x: Vector) -> Vector:
    """tanh 2z = 2t/(1 + t²) is applied to numerator and denominator apart, so that there is a single division."""
    if is_single(x):
        p, q = _fraction(least(most(x, -9.0), 9.0), _TANH_OF_HALF)
    else:
        p, q = _fraction(least(most(x, -19.0), 19.0), _TANH_OF_QUARTER)
        p, q = (p + p) * q, p * p + q * q
    return (p + p) * q / (p * p + q * q)


@inlined
def arctan(x: Vector) -> Vector:
    size = size_of(x)
    inside = least(size, 1.0) / most(size, 1.0)
    p, q = _fraction(inside, _ARCTAN_SINGLE) if is_single(x) else _fraction(inside, _ARCTAN_DOUBLE)
    angle = if_less(size, 1.0, p / q, np.pi / 2 - p / q)
    return if_less(x, 0.0, 0.0 - angle, angle)
