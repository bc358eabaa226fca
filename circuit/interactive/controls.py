"""The explorer's sliders, switch and buttons."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from functools import partial

from matplotlib.artist import Artist
from matplotlib.figure import Figure
from matplotlib.widgets import Button, CheckButtons, Slider

from circuit.interactive.knobs import Knob
from circuit.plot.style import BLUE, INK
from circuit.units import show

_LEFT, _TOP, _ROW = 0.68, 0.885, 0.06


class Controls:
    """The gain's slider holds its logarithm, since what matters in a gain is its ratio to another."""

    def __init__(
        self,
        figure: Figure,
        knobs: Mapping[str, Knob],
        values: Mapping[str, float],
        moved: Callable[[str, float], None],
        actions: Mapping[str, Callable[[], object]],
    ) -> None:
        self._knobs, self._moved = knobs, moved
        self.sliders: dict[str, Slider] = {}
        for row, (name, knob) in enumerate(knobs.items()):
            ax = figure.add_axes((_LEFT, _TOP - row * _ROW, 0.22, 0.04))
            label = "Gain" if name == "gain" else f"${name[0]}_{{{name[1:]}}}$"
            low, high, first = (_position(name, value) for value in (knob.low, knob.high, values[name]))
            slider = self.sliders[name] = Slider(ax, label, low, high, valinit=first, color=BLUE, initcolor=INK)
            slider.label.set(x=-0.05, fontsize="large")
            slider.valtext.set_x(1.05)
            slider.poly.set_visible(False)  # a bar from the left end would suggest that zero is there
            slider.drawon = False
            slider.on_changed(partial(self._on_slide, name))
        below = _TOP - len(knobs) * _ROW
        self.switch = CheckButtons(
            figure.add_axes((_LEFT - 0.035, below - 0.005, 0.22, 0.05), frame_on=False),
            ["Keep T symmetric"],
            [values["T12"] == values["T21"]],
            useblit=False,
            frame_props={"sizes": [120]},
            check_props={"sizes": [70]},
        )
        self.buttons: dict[str, Button] = {}
        for column, (name, action) in enumerate(actions.items()):
            ax = figure.add_axes((_LEFT - 0.03 + 0.11 * column, below - 0.08, 0.095, 0.055))
            self.buttons[name] = Button(ax, name, color="0.92", hovercolor="0.82", useblit=False)
            self.buttons[name].on_clicked(lambda _, action=action: action())  # type: ignore[misc]

    @property
    def symmetric(self) -> bool:
        return self.switch.get_status()[0]

    @property
    def dragging(self) -> bool:
        return any(slider.drag_active for slider in self.sliders.values())

    @property
    def changing(self) -> list[Artist]:
        return [artist for slider in self.sliders.values() for artist in (*slider.ax.lines, slider.valtext)]

    def display(self, values: Mapping[str, float]) -> None:
        """Put the sliders at these values, without telling anyone that they moved."""
        for name, slider in self.sliders.items():
            slider.eventson = False
            slider.set_val(min(max(_position(name, values[name]), slider.valmin), slider.valmax))
            slider.eventson = True
            slider.valtext.set_text(show(values[name], self._knobs[name].unit, 3))

    def display_switch(self, on: bool) -> None:
        if on != self.symmetric:
            self.switch.eventson = False
            self.switch.set_active(0)
            self.switch.eventson = True

    def _on_slide(self, name: str, position: float) -> None:
        """Round values, so that a hand can hit zero and a saved design is fit to read."""
        if name == "gain":
            self._moved(name, float(f"{10**position:.3g}"))
            return
        step = 10 ** math.floor(math.log10(self._knobs[name].high / 2)) / 20
        self._moved(name, float(f"{round(position / step) * step:.6g}"))


def _position(name: str, value: float) -> float:
    return math.log10(value) if name == "gain" else value
