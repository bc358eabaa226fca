"""A drawing as an image that sits inside the page."""

import base64
import io
import re
from collections.abc import Callable

from matplotlib import style
from matplotlib.axes import Axes
from matplotlib.figure import Figure

_POINT = re.compile(r"^([ML] -?\d+\.\d)\d* (-?\d+\.\d)\d* $", re.MULTILINE)
"""A tenth of a point is finer than print, and halves the size of a waveform."""


def embedded(draw: Callable[[Axes], object], *, square: bool = False) -> str:
    """A data URL. Every image is one panel of the same width, so that a narrow screen can stack them."""
    svg = io.StringIO()
    # Neither the user's own style nor random ids get in: the same report makes the same file.
    with style.context(["default", {"svg.hashsalt": "report"}]):
        # The margins are fixed, since a layout engine would double the time.
        figure = Figure(figsize=(5, 4.1 if square else 2.9))
        draw(figure.add_axes((0.1, 0.11, 0.705, 0.86) if square else (0.145, 0.165, 0.74, 0.735)))
        figure.savefig(svg, format="svg", metadata=dict.fromkeys(("Date", "Creator", "Format", "Type")))
    return "data:image/svg+xml;base64," + base64.b64encode(_POINT.sub(r"\1 \2", svg.getvalue()).encode()).decode()
