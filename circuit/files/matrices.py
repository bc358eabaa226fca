"""Weight matrices from the files that people keep them in."""

from pathlib import Path

import numpy as np

from circuit.errors import located
from circuit.files.disk import PathLike, read_text
from circuit.weights import DenseWeights, Weights, as_weights


def read_weights(path: PathLike) -> Weights:
    """T, in siemens, from a table or a NumPy file."""
    if Path(path).suffix.lower() == ".npy":
        with located(path):
            return DenseWeights(np.load(path, allow_pickle=False))
    rows = [line.split(",") for line in read_text(path).splitlines() if line.strip()]
    with located(path):
        return as_weights(rows)
