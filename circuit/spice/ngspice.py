"""Running ngspice as a subprocess. Only text that this package generated may be handed to it: a deck is a program."""

import contextlib
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from circuit.arrays import Progress, no_progress
from circuit.errors import CircuitError, InputError, MissingProgramError
from circuit.files.raw import Plot, read_plots

_INSTALLERS = {
    "apt-get": "sudo apt-get install ngspice",
    "dnf": "sudo dnf install ngspice",
    "pacman": "sudo pacman -S ngspice",
    "brew": "brew install ngspice",
}
_TROUBLE = re.compile(r"^.*(singular matrix|timestep too small|non-existent node|error[ :]).*$", re.I | re.M)
_REACHED = re.compile(rb"Reference value\s*:\s*([-+.\de]+)\s")


class NgspiceError(CircuitError):
    """ngspice did not finish, or its log shows that the result cannot be trusted."""


def executable() -> str:
    if found := shutil.which("ngspice"):
        return str(Path(found).absolute())
    usual = _INSTALLERS["brew" if sys.platform == "darwin" else "apt-get"]
    command = next((command for tool, command in _INSTALLERS.items() if shutil.which(tool)), usual)
    raise MissingProgramError(f"ngspice is not installed, or is not on PATH. Install it with: {command}")


def run_deck(deck: str, time_limit: float, progress: Progress = no_progress, stop: float | None = None) -> list[Plot]:
    """Run a deck in a fresh folder, and return its plots. `stop` is its end time, for showing progress."""
    program = executable()
    with tempfile.TemporaryDirectory(prefix="circuit-") as name:
        folder = Path(name)
        (folder / "deck.cir").write_text(deck, encoding="utf-8")
        log = folder / "log"
        # Variables such as SPICE_SCRIPTS change what ngspice does. Its threads only slow circuits like these.
        environment = {key: os.environ[key] for key in ("LD_LIBRARY_PATH", "SYSTEMROOT") if key in os.environ}
        with (
            log.open("wb") as output,
            subprocess.Popen(
                [program, "-n", "-b", "-r", "out.raw", "deck.cir"],
                cwd=folder,
                env=environment | {"HOME": name, "LC_ALL": "C", "OMP_THREAD_LIMIT": "1"},
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.STDOUT,
            ) as process,
        ):
            try:
                _wait(process, time_limit, lambda: progress("Running ngspice", _fraction(log, stop)))
            finally:
                process.kill()
                process.wait()
        # ngspice exits with 0 after floating nodes and the like, so its log is read in any case.
        if trouble := _TROUBLE.search(log.read_text(encoding="utf-8", errors="replace")):
            raise NgspiceError(f"ngspice said: {trouble[0].strip()[:200]}")
        if process.returncode or not (folder / "out.raw").exists():
            raise NgspiceError(f"ngspice ended with status {process.returncode} and no result")
        try:
            return read_plots(folder / "out.raw")
        except InputError as error:
            raise NgspiceError(f"ngspice left a broken result: {str(error).replace(name, '')}") from None


def _wait(process: subprocess.Popen[bytes], time_limit: float, report: Callable[[], None]) -> None:
    deadline = time.monotonic() + time_limit
    while time.monotonic() < deadline:
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(0.2)
            return
        report()
    raise NgspiceError(f"ngspice was stopped at its time limit of {time_limit:g} s")


def _fraction(log: Path, stop: float | None) -> float | None:
    reached = _REACHED.findall(log.read_bytes()[-200:])
    return float(reached[-1]) / stop if reached and stop else None
