"""`circuit portrait`."""

from __future__ import annotations

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import circuit
from circuit.cli.console import listed, note, report
from circuit.cli.options import DesignName, Json, check_outputs, split_list

if TYPE_CHECKING:
    from circuit.stability import Equilibrium


class Plane(StrEnum):
    V = "V"
    U = "u"


def portrait(
    source: DesignName,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="F", help="The picture: .png, .svg or .pdf.")],
    plane: Annotated[Plane, typer.Option(case_sensitive=False, help="Draw the outputs V or the inputs u.")] = Plane.V,
    start: Annotated[
        list[str] | None, typer.Option(metavar="U,U", help="Draw the trajectory from this u. Repeat it for more.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Draw the phase portrait of a two-neuron design."""
    from circuit.files.designs import files_of

    design = circuit.load(source)
    check_outputs([output], files_of(source))
    circuit.plot.require_format(output)
    starts = [split_list(text) for text in start] if start else None
    result = circuit.phase_portrait(design, "V" if plane is Plane.V else "u", starts)
    circuit.plot.save(circuit.plot.portrait(result), output)
    if design.schedule:
        note(design.schedule.final_note)
    record = {
        "title": design.title,
        "file": str(output),
        "equilibria": list(map(equilibrium_record, result.equilibria)),
    }
    report(as_json, record, design.title, [*map(equilibrium_row, result.equilibria), ("wrote", str(output))])


def equilibrium_record(equilibrium: Equilibrium) -> dict[str, Any]:
    record = {name: getattr(equilibrium, name) for name in ("kind", "inputs", "outputs", "energy")}
    return record | {"eigenvalues": [[value.real, value.imag] for value in equilibrium.eigenvalues.tolist()]}


def equilibrium_row(equilibrium: Equilibrium) -> tuple[str, str]:
    from circuit.units import VOLT, WATT, show

    return equilibrium.kind, f"V = {listed(equilibrium.outputs, VOLT)}, E = {show(equilibrium.energy, WATT)}"
