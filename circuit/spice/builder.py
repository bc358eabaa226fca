"""The one module that touches PySpice. It only writes decks: its simulator and its parser are not reliable."""

import re
import warnings

with warnings.catch_warnings(action="ignore"):  # its source has escapes that Python 3.12 warns about
    from PySpice.Spice.Netlist import Circuit, SubCircuit

__all__ = ["Circuit", "SubCircuit", "assemble", "new_circuit"]


def new_circuit() -> Circuit:
    return Circuit("")


def assemble(title: str, *sections: tuple[str, Circuit | list[str]]) -> str:
    """A whole deck from sections, each a comment and then the parts or the lines that it explains."""
    lines = [_title_line(title)]
    for comment, content in sections:
        body = content if isinstance(content, list) else str(content).splitlines()[1:]
        lines += ["", *(f"* {line}" for line in comment.splitlines()), *(line.rstrip() for line in body if line)]
    return "\n".join([*lines, ".end", ""])


def _title_line(title: str) -> str:
    """ngspice obeys a title that starts with `*ng_script`, and reads a second line as a part. So it is made inert."""
    words = re.sub(r"[^\w ,.:()+/%=-]+", " ", title).split()
    return f"Hopfield circuit: {' '.join(words)[:200]}".rstrip(": ")
