"""What verification reports, which is checks, their findings and one verdict, and the clock that it works against.

A faulty board's network can be all but impossible to integrate, so every run of the theory has a time limit.
"""

from __future__ import annotations

import math
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from enum import StrEnum

from circuit.arrays import Floats, Progress, no_progress
from circuit.errors import CircuitError
from circuit.model.network import Network
from circuit.solvers import simulate_ideal
from circuit.solvers.ivp import SolveIvp
from circuit.solvers.trajectory import Status, Trajectory
from circuit.spice.deck import Part
from circuit.units import SECOND, show
from circuit.verification.layout import Component, line_of

WAVEFORM_WARNING = 0.03
WAVEFORM_FAILURE = 0.10
"""How far a waveform may be from the theory's, as a fraction of the peak-to-peak swing."""

_SOLVER = SolveIvp(rtol=1e-6)
"""Far finer than any limit here, and several times quicker than the default."""
_DURATIONS = (20, 100, 400)
"""In slowest time constants. It takes the last to tell chaos from a transient."""

_clock: ContextVar[Progress] = ContextVar("clock", default=no_progress)


class Severity(StrEnum):
    """A warning does not change the verdict."""

    FAIL = "fail"
    WARNING = "warning"


class Verdict(StrEnum):
    """`fail` if any check fails, `inconclusive` if any could not be made, and otherwise `pass`."""

    PASS = "pass"
    FAIL = "fail"
    INCONCLUSIVE = "inconclusive"

    def __repr__(self) -> str:
        return repr(self.value)


@dataclass(frozen=True)
class Finding:
    """Something that a check found. Only a cause names parts or neurons. What merely follows from it names none."""

    check: str
    severity: Severity
    message: str
    parts: tuple[str, ...] = ()
    """As the deck spells them, with the instance path."""
    neurons: tuple[int, ...] = ()
    """Counted from 1. For a synapse, (into, from)."""
    file: str | None = None
    line: int | None = None
    repair: str | None = None
    """The change that was tried and accounts for the fault, with which the message begins."""


def blame(
    check: str,
    message: str,
    parts: Sequence[Part | Component],
    neurons: Sequence[int],
    severity: Severity = Severity.FAIL,
) -> Finding:
    """A finding with a cause. `neurons` count from 0."""
    names, numbers = tuple(dict.fromkeys(part.name for part in parts)), tuple(int(i) + 1 for i in neurons)
    where = ((place := line_of(parts[0])).file, place.line) if parts else ()
    return Finding(check, severity, message, names, numbers, *where)


@dataclass(frozen=True)
class Check:
    """One thing that was measured, with its limit and what was found."""

    name: str
    measure: str = ""
    """What the figure is, in a few words: `largest difference, of the swing`."""
    figure: float | None = None
    limit: float | None = None
    """Both are fractions, and are shown in percent."""
    findings: tuple[Finding, ...] = ()
    undecided: str | None = None
    """Why the check could not be made. A board with such a check never passes."""
    ngspice_failed: bool = False
    """Whether that is because ngspice could not run the deck."""

    def __post_init__(self) -> None:
        # No comparison with NaN is true, so it would raise no finding.
        if self.figure is not None and math.isnan(self.figure) and not self.undecided:
            object.__setattr__(self, "undecided", f"the figure for {self.name} is not a number")

    @property
    def verdict(self) -> Verdict:
        if any(finding.severity is Severity.FAIL for finding in self.findings):
            return Verdict.FAIL
        return Verdict.INCONCLUSIVE if self.undecided else Verdict.PASS

    @property
    def outcome(self) -> str:
        """The verdict, or `warning` for a pass that has findings."""
        return Severity.WARNING if self.findings and self.verdict is Verdict.PASS else self.verdict


def verdict_of(checks: Iterable[Check]) -> Verdict:
    verdicts = {check.verdict for check in checks}
    if Verdict.FAIL in verdicts:
        return Verdict.FAIL
    return Verdict.PASS if verdicts == {Verdict.PASS} else Verdict.INCONCLUSIVE


@dataclass(frozen=True, eq=False)
class Overlay:
    """A measured run beside the theory's from the same start, for drawing."""

    label: str
    times: Floats
    names: tuple[str, ...]
    """Of the columns: `V1`, `u2`."""
    measured: Floats
    expected: Floats | None
    """Both in volts, with a row for each time. None where the run is not compared."""
    energies: Floats | None
    """Of the measured run, in watts."""


class OutOfTimeError(CircuitError):
    """The check that was under way is undecided."""


@contextmanager
def timed(activity: str, seconds: float, progress: Progress) -> Iterator[None]:
    """Within this the theory's runs show progress, and stop when time is up."""
    deadline = time.monotonic() + seconds

    def tick(_step: str, _fraction: float | None) -> None:
        if time.monotonic() > deadline:
            raise OutOfTimeError(f"{activity.lower()} passed the time limit of {show(seconds, SECOND)}")
        progress(activity, None)

    progress(activity, None)
    token = _clock.set(tick)
    try:
        yield
    finally:
        _clock.reset(token)


def clock() -> Progress:
    """To give to a solver, so that `timed` can stop it."""
    return _clock.get()


def run_theory(network: Network, start: Floats) -> Trajectory:
    slowest = network.time_constants.max()
    for duration in _DURATIONS:
        run = simulate_ideal(network, start, duration * slowest, solver=_SOLVER, progress=clock())
        if run.status is not Status.UNSETTLED:
            break
    return run


def sample_theory(network: Network, start: Floats, times: Floats) -> Floats:
    """u at the given rising times."""
    return _SOLVER.sample(network, start, times, clock())
