"""`circuit netlist`."""

import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

import circuit
from circuit.cli.console import listed, note, progress_bar, report
from circuit.cli.options import DesignName, Duration, Json, Seed, Start, check_outputs, one_start


class Cell(StrEnum):
    IDEAL = "ideal"


def netlist(
    source: DesignName,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="F", help="The deck. Without one, standard output.")
    ] = None,
    cell: Annotated[Cell, typer.Option(case_sensitive=False, help="The circuit of each neuron.")] = Cell.IDEAL,
    start: Start = None,
    duration: Duration = None,
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Export a design as a SPICE deck that plain ngspice runs."""
    from circuit.files.designs import files_of
    from circuit.files.disk import write_text
    from circuit.units import SECOND, VOLT, show

    design = circuit.load(source)
    check_outputs([output], files_of(source))
    with progress_bar() as progress:
        deck = circuit.spice.netlist(design, one_start(start), duration, seed=seed, progress=progress)
    if deck.rescaling:
        note(deck.rescaling)
    if output:
        write_text(output, deck.text)
    elif not as_json:
        sys.stdout.write(deck.text)
        return
    record = {"title": design.title, "cell": cell, "start": deck.start, "duration": deck.duration, "scale": deck.scale}
    rows = [("start u", listed(deck.start, VOLT)), ("duration", show(deck.duration, SECOND)), ("wrote", str(output))]
    report(as_json, record | ({"file": str(output)} if output else {"deck": deck.text}), design.title, rows)
