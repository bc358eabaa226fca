"""Where the Save button writes."""

import os
from itertools import count
from pathlib import Path

from circuit.design import Design
from circuit.errors import InputError
from circuit.files.disk import PathLike, read_bytes
from circuit.files.saving import save


class Saver:
    """One click must not cost anyone a file, so this replaces only what it wrote itself, and only if unchanged."""

    def __init__(self, output: PathLike | None) -> None:
        if output is not None and os.path.lexists(output):
            raise InputError(f"{output}: already exists; expected a new name, since the explorer replaces no file")
        self._named = output is not None
        self._wanted = Path("explored.toml" if output is None else output)
        self._written: dict[Path, bytes] = {}

    def save(self, design: Design) -> Path:
        wanted = self._wanted
        names = (wanted.with_stem(f"{wanted.stem}-{number}") if number > 1 else wanted for number in count(1))
        path = next(name for name in names if not os.path.lexists(name) or self._is_ours(name))
        save(design, path, "Saved from circuit explore.")
        if self._named:
            self._written[path] = read_bytes(path)
        return path

    def _is_ours(self, path: Path) -> bool:
        return path in self._written and path.is_file() and read_bytes(path) == self._written[path]
