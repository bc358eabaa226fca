"""Pictures of results. Every plot takes `ax=`, and its data stay in SI base units whatever prefix the axes show."""

from circuit.plot.board import amplifiers, weights
from circuit.plot.overlays import overlay, overlay_energy
from circuit.plot.plane import portrait
from circuit.plot.saving import require_format, save
from circuit.plot.traces import energy, inputs, outputs, waveforms

__all__ = [
    "amplifiers",
    "energy",
    "inputs",
    "outputs",
    "overlay",
    "overlay_energy",
    "portrait",
    "require_format",
    "save",
    "waveforms",
    "weights",
]
