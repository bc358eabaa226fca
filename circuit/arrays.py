"""The array and callback types that every layer shares."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats: TypeAlias = NDArray[np.float64]
Integers: TypeAlias = NDArray[np.integer]

Progress: TypeAlias = Callable[[str, float | None], None]
"""Told what is going on, and the fraction done where that is known. The library itself prints nothing."""


def no_progress(activity: str, fraction: float | None) -> None:
    """The default `Progress`."""


def frozen(values: ArrayLike) -> Floats:
    """A read-only copy, so that a model cannot change behind its cached properties."""
    array = np.array(values, dtype=np.float64, order="C")
    array.flags.writeable = False
    return array
