"""What the compiled kernels share. Importing this loads Numba, so nothing does until a kernel is needed."""

import hashlib
import logging
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import event
from numba.extending import register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])

_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy"}


def inlined(function: Function) -> Function:
    """A part of a kernel. It allocates nothing, so it is spared the counting of references to its arrays."""
    return cast(Function, numba.njit(forceinline=True, _nrt=False, **_OPTIONS)(function))


def portable(function: Function) -> Function:
    """A part of a kernel that also runs as plain Python. Like an `inlined` one, it allocates nothing."""
    return cast(Function, register_jitable(_nrt=False, error_model="numpy")(function))


def kernel(function: Function) -> Function:
    """An entry point, compiled on first use and kept on disk: beside the package, or else in the user's cache."""
    # Numba only notices changes to the function's own file. Its name on disk must change with its parts too.
    function.__qualname__ += f"_{_digest(Path(__file__).parent)}{_digest(Path(function.__code__.co_filename).parent)}"
    try:
        compiled = numba.njit(cache=True, **_OPTIONS)(function)
    except RuntimeError:  # there is no folder at all to write to
        compiled = numba.njit(**_OPTIONS)(function)
    event.register("numba:compile", _Announcer(compiled))
    return cast(Function, compiled)


@cache
def _digest(folder: Path) -> str:
    return hashlib.sha256(b"".join(path.read_bytes() for path in sorted(folder.glob("*.py")))).hexdigest()[:8]


class _Announcer(event.Listener):
    def __init__(self, compiled: Any) -> None:
        self._compiled = compiled

    def on_start(self, started: Any) -> None:
        if started.data["dispatcher"] is self._compiled:
            logging.getLogger("circuit").warning("Compiling a kernel for this machine. It takes some seconds, once.")

    def on_end(self, ended: Any) -> None:
        pass
