"""`circuit animate`."""

from pathlib import Path
from typing import Annotated

import typer

import circuit
from circuit.cli.console import note, progress_bar, report
from circuit.cli.options import DesignName, Json, check_outputs


def animate(
    source: DesignName,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="F", help="The animation: a .gif.")],
    first: Annotated[str | None, typer.Option("--from", metavar="A", help="The first frame's gain.")] = None,
    last: Annotated[str | None, typer.Option("--to", metavar="B", help="The last frame's gain.")] = None,
    frames: Annotated[int, typer.Option(metavar="N", help="How many frames to draw.")] = 40,
    as_json: Json = False,
) -> None:
    """Animate a two-neuron landscape as gain rises."""
    from circuit.files.designs import files_of

    design = circuit.load(source)
    check_outputs([output], files_of(source))
    with progress_bar() as progress:
        gains = circuit.animate(design, output, first, last, frames=frames, progress=progress)
    if design.schedule:
        note(design.schedule.final_note)
    rows = [("gain", f"{gains[0]:.4g} to {gains[-1]:.4g}, in {len(gains)} frames"), ("wrote", str(output))]
    report(as_json, {"title": design.title, "file": str(output), "gains": gains}, design.title, rows)
