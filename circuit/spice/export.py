"""A design as a deck that plain ngspice runs as it is."""

import math
from dataclasses import dataclass, field

from circuit import limits
from circuit.arrays import Floats, Progress, no_progress
from circuit.design import Design, as_design
from circuit.files.disk import PathLike, write_text
from circuit.hardware.passive import passive_scale, rescaled, rescaling_note
from circuit.network import Network
from circuit.schedule import Schedule
from circuit.solvers import simulate
from circuit.spice.builder import assemble
from circuit.spice.ideal import ideal_sections
from circuit.spice.numbers import number
from circuit.spice.transient import Transient, transient_for
from circuit.trajectory import Status
from circuit.units import Value, Values

_OUTPUTS_PRINTED = 32
_LONGEST_CREEP = 1000
"""In slowest time constants: where a deck stops if its design never comes to rest."""


@dataclass(frozen=True, eq=False)
class Netlist:
    text: str = field(repr=False)
    start: Floats
    """In the design's own scale of u."""
    duration: float
    scale: float
    """The deck's u over the design's. It is 1 unless no passive cell could realise the design."""
    rescaling: str | None
    """What was rescaled and why, for a person to read."""

    def __str__(self) -> str:
        return self.text


def netlist(
    subject: Network | Design,
    start: Values | None = None,
    duration: Value | None = None,
    *,
    seed: int = 0,
    progress: Progress = no_progress,
) -> Netlist:
    """The deck, with its start and its analysis. Without a duration it runs for as long as the theory needs."""
    design = as_design(subject, start, duration)
    limits.require_within(len(design.network.weights.synapses()[2]), limits.DECK_SYNAPSES, "synapses in a deck")
    first_state = design.first_state(seed)
    stop = design.duration or _time_needed(design, first_state, progress)
    progress("Writing the deck", None)
    scale = passive_scale(design.network)
    network = rescaled(design.network, scale)
    schedule = (design.schedule or Schedule()).stretched(scale)
    rescaling = rescaling_note(design.network)
    text = assemble(
        design.title,
        *([(rescaling, [])] if rescaling else []),
        *ideal_sections(network, schedule),
        ("The start", [f".ic v(u{i})={number(u)}" for i, u in enumerate(scale * first_state, 1)]),
        (
            "Tolerances far below ngspice's own, which are too loose in mid-flight",
            _analysis(transient_for(schedule.steepest(network), stop)),
        ),
        ("What ngspice -b prints: the outputs at the end", _measurements(network.size, stop)),
    )
    return Netlist(text, first_state, stop, scale, rescaling and rescaling.replace("\n", " "))


def write(
    subject: Network | Design,
    path: PathLike,
    start: Values | None = None,
    duration: Value | None = None,
    *,
    seed: int = 0,
    progress: Progress = no_progress,
) -> Netlist:
    """Save the `netlist`."""
    deck = netlist(subject, start, duration, seed=seed, progress=progress)
    write_text(path, deck.text)
    return deck


def _time_needed(design: Design, start: Floats, progress: Progress) -> float:
    """As long as `solve_ivp` takes to see the outcome, rounded up to two digits."""
    run = simulate(design, start, progress=progress)
    network, time = design.network, run.times[-1]
    if run.status in (Status.UNSETTLED, Status.FAILED):
        time = min(
            time, (design.schedule.end if design.schedule else 0) + _LONGEST_CREEP * network.time_constants.max()
        )
    time = max(time, 5 * network.time_constants.min())
    power = math.floor(math.log10(time)) - 1
    return float(f"{math.ceil(time / 10**power - 1e-9)}e{power}")


def _analysis(transient: Transient) -> list[str]:
    options = " ".join(f"{name}={value:g}" for name, value in transient.options.items())
    first, stop, longest = map(number, (transient.first_step, transient.stop, transient.max_step))
    return [f".options {options}", f".tran {first} {stop} 0 {longest}"]


def _measurements(size: int, stop: float) -> list[str]:
    # A hair before the end, since ngspice's last time may fall short of it by rounding.
    at = number(stop * (1 - 1e-6))
    return [f".meas tran v{i}_end find v(v{i}) at={at}" for i in range(1, min(size, _OUTPUTS_PRINTED) + 1)]
