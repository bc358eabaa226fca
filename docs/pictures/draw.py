"""Draws the docs' pictures: make pictures"""

from pathlib import Path

import circuit

HERE = Path(__file__).parent

circuit.plot.save(
    circuit.plot.portrait(circuit.phase_portrait(circuit.load("textbook-pair"))), HERE / "textbook-pair.png"
)
