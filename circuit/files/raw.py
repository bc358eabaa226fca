"""SPICE raw files."""

import re
from dataclasses import dataclass

import numpy as np

from circuit.arrays import Floats
from circuit.errors import InputError
from circuit.files.disk import PathLike, read_bytes


@dataclass(frozen=True, eq=False)
class Plot:
    """The result of one analysis."""

    name: str
    vectors: dict[str, Floats]
    """By name in lower case, such as `v(u1)`. The first is the scale: time, or the swept value."""


def read_plots(path: PathLike) -> list[Plot]:
    """Every analysis in a binary raw file from ngspice."""
    data, plots, position = read_bytes(path), [], 0
    while (end := data.find(b"Binary:\n", position)) >= 0:
        header = data[position:end].decode("latin-1")
        fields = dict(re.findall(r"^([\w. ]+):[ \t]*(.*)$", header, re.M))
        names = re.findall(r"^\t\d+\t(\S+)", header, re.M)
        count, position = int(fields["No. Points"]) * len(names), end + len(b"Binary:\n")
        if count == 0 or position + 8 * count > len(data):
            raise InputError(f"{path}: is cut short")
        columns = np.frombuffer(data, "<f8", count, position).reshape(-1, len(names)).T
        plots.append(Plot(fields["Plotname"], dict(zip(map(str.lower, names), columns, strict=True))))
        position += 8 * count
    if not plots:
        raise InputError(f"{path}: holds no analysis")
    return plots
