"""Amplifier curves as expressions for SPICE's behavioural source. `u` is their input, such as `v(u)`."""

import numpy as np

from circuit.amplifiers import Sigmoid, Table
from circuit.spice.numbers import number


def sigmoid_expression(amplifier: Sigmoid, u: str) -> str:
    """In terms of the subcircuit's parameters `gain` and `swing`. In braces they keep 16 digits, and bare only 11."""
    return "{swing}*(" + amplifier.formula.format(x=f"{{gain/swing}}*{u}") + ")"


def table_expression(amplifier: Table, curve: int, u: str) -> str:
    """The very cubics that the simulator uses, picked by bisection, one to a line."""
    knots, cubics = amplifier.pieces(curve)

    def piece(k: int) -> str:
        if k < 0 or k == len(knots) - 1:
            return f"\n+ ({number(cubics[max(k, 0), 0])})"
        d = f"({u} - ({number(knots[k])}))"
        a, b, c, e = (f"({number(value)})" for value in cubics[k])
        return f"\n+ ({a} + {d}*({b} + {d}*({c} + {d}*{e})))" if np.any(cubics[k, 1:]) else f"\n+ {a}"

    def between(first: int, last: int) -> str:
        if first == last:
            return piece(first)
        middle = (first + last + 1) // 2
        return f"({u} < ({number(knots[middle])}) ? {between(first, middle - 1)} : {between(middle, last)})"

    return between(-1, len(knots) - 1)
