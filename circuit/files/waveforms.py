"""A trajectory as a table."""

import numpy as np

from circuit.files.disk import PathLike, writing
from circuit.trajectory import Trajectory


def write_csv(run: Trajectory, path: PathLike) -> None:
    """A row for each sample: time, u1…, v1… and the energy, in SI base units and at full precision."""
    numbers = range(1, run.network.size + 1)
    header = ["time", *(f"u{i}" for i in numbers), *(f"v{i}" for i in numbers), "energy"]
    with writing(path) as scratch, scratch.open("w", encoding="utf-8") as file:
        print(*header, sep=",", file=file)
        for rows in run.blocks():
            for row in np.column_stack([run.times[rows], run.inputs[rows], run.outputs[rows], run.energies[rows]]):
                print(",".join(map(repr, row.tolist())), file=file)
