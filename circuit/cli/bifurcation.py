"""`circuit bifurcation`."""

from __future__ import annotations

import textwrap
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

import circuit
from circuit.cli.console import Exit, listed, note, progress_bar, report
from circuit.cli.options import DesignName, Json, Seed, check_outputs

if TYPE_CHECKING:
    from circuit.analysis.bifurcations.diagram import Diagram, Point
    from circuit.units import Unit

_MOST_ROWS = 40


def bifurcation(
    source: DesignName,
    start: Annotated[str, Option("--from", metavar="A", help="The parameter's first value, as in 0.5 or -20uA.")],
    stop: Annotated[str, Option("--to", metavar="B", help="Its last value.")],
    parameter: Annotated[
        str, Option(metavar="P", help="gain, bias, one neuron's (bias:2), weight:1,2, or synapse:1,2 for one way only.")
    ] = "gain",
    output: Annotated[Path | None, Option("--output", "-o", metavar="F", help="A picture: .png, .svg or .pdf.")] = None,
    vertical: Annotated[
        str, Option(metavar="Y", help="The picture's vertical axis: V1, u2, mean, rms, or overlap1 with a pattern.")
    ] = "V1",
    time_limit: Annotated[str, Option(metavar="T", help="After about this long, report what was found.")] = "60s",
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Follow the equilibria as gain, bias or a weight changes."""
    from circuit.analysis.bifurcations.measures import measure_named
    from circuit.files.designs import files_of

    design = circuit.load(source)
    check_outputs([output], files_of(source))
    measure_named(design, vertical)
    if output:
        circuit.plot.require_format(output)
    with progress_bar() as progress:
        diagram = circuit.bifurcation(
            design, parameter, start, stop, time_limit=time_limit, seed=seed, progress=progress
        )
    if output:
        circuit.plot.save(circuit.plot.bifurcation(diagram, vertical=vertical), output)
    for remark in filter(None, (design.schedule.final_note if design.schedule else "", diagram.parameter.note)):
        note(remark)
    record = {
        "title": design.title,
        "parameter": diagram.parameter.name,
        "from": diagram.start,
        "to": diagram.stop,
        "branches": [vars(branch) | {"stable": branch.stable} for branch in diagram.branches],
        "points": list(map(vars, diagram.points)),
        "checked": diagram.checked,
        "reason": diagram.reason,
        "checks": list(map(vars, diagram.checks)),
        "file": output and str(output),
    }
    report(as_json, record, design.title, _rows(diagram) + ([("wrote", str(output))] if output else []))
    raise typer.Exit(Exit.DONE if diagram.checked else Exit.INCONCLUSIVE)


def _rows(diagram: Diagram) -> list[tuple[str, str]]:
    from circuit.units import show

    unit, points = diagram.parameter.unit, diagram.points
    kinds = Counter(branch.kind for branch in diagram.branches)
    rows = [
        ("varied", f"{diagram.parameter.label} from {show(diagram.start, unit, 7)} to {show(diagram.stop, unit, 7)}"),
        ("branches", ", ".join(f"{count} {kind}" for kind, count in sorted(kinds.items())) or "none found"),
        *((str(point.kind), _described(point, unit)) for point in points[:_MOST_ROWS]),
    ]
    if not 0 < len(points) <= _MOST_ROWS:
        rows.append(("points", f"{len(points) - _MOST_ROWS:,} more, which --json lists" if points else "none found"))
    return [*rows, ("checked" if diagram.checked else "incomplete", textwrap.fill(diagram.reason, 100))]


def _described(point: Point, unit: Unit) -> str:
    from circuit.units import HERTZ, VOLT, show

    remarks = [
        f"at {show(point.parameter, unit, 9)}, V = {listed(point.outputs.round(12), VOLT)}",
        point.frequency and f"oscillating at {show(point.frequency, HERTZ)}",
        point.multiplicity > 1 and f"{point.multiplicity} at once",
        point.corner and "at an amplifier's corner",
        point.continuum and "in a continuum of equilibria",
    ]
    return ", ".join(remark for remark in remarks if isinstance(remark, str))
