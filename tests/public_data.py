"""Other people's files, which are read in place from the folder that CIRCUIT_DATA names."""

import os
from pathlib import Path

import pytest


def public_file(name):
    """Skips the test where the folder is not at hand. Where it is, a missing file is a failure."""
    if not (folder := os.environ.get("CIRCUIT_DATA")):
        pytest.skip("CIRCUIT_DATA is not set")
    path = Path(folder) / name
    assert path.is_file(), f"{path} is missing"
    return path
