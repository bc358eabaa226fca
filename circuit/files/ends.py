"""An ensemble's end states as a table."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from circuit.arrays import Floats
from circuit.files.disk import PathLike, writing

if TYPE_CHECKING:
    from circuit.solvers.ensemble import Ensemble


def write_ends(path: PathLike, starts: Floats, ends: Ensemble) -> None:
    """A row for each run: its status, when it stopped, its start, and its last u and V."""
    numbers = range(1, starts.shape[1] + 1)
    with writing(path) as scratch, scratch.open("w", encoding="utf-8") as file:
        print("status", "time", *(f"{name}{i}" for name in ("start", "u", "v") for i in numbers), sep=",", file=file)
        for status, row in zip(
            ends.status, np.column_stack([ends.times, starts, ends.inputs, ends.outputs]), strict=True
        ):
            print(status, ",".join(map(repr, row.tolist())), sep=",", file=file)
