"""What depends on Matplotlib's backend: whether there is a window, redrawing it quickly, and closing it on Ctrl-C."""

from __future__ import annotations

import signal
import warnings
from collections.abc import Callable, Iterable
from threading import Event
from typing import Any

from matplotlib import pyplot
from matplotlib.artist import Artist
from matplotlib.backends import backend_registry
from matplotlib.figure import Figure

from circuit.errors import CircuitError

_POLL_MILLISECONDS = 100


def require_display() -> None:
    try:
        pyplot.switch_backend(backend := pyplot.get_backend())
    except ImportError:  # the backend that the user chose has no display or no toolkit
        backend = "agg"
    if backend_registry.resolve_backend(backend)[1] is None:
        raise CircuitError(
            "the explorer found no display, or no toolkit (Tk or Qt) to open a window with; "
            "`circuit portrait` and `circuit animate` draw to a file instead"
        )


def warn_if_inline() -> None:
    if "inline" in pyplot.get_backend():
        warnings.warn(
            "this notebook shows still pictures, so the sliders cannot move. "
            "Run `%pip install ipympl`, restart the kernel, and run `%matplotlib widget` before circuit.explore",
            stacklevel=3,
        )


def show_until_closed(figure: Figure) -> None:
    """Ctrl-C closes the window, and then raises KeyboardInterrupt as usual."""
    if pyplot.isinteractive():  # a notebook or a prompt shows figures by itself, and must not be held up
        return
    require_display()
    # A toolkit's loop runs no signal handler while it waits, and it swallows what is raised in a callback.
    interrupted = Event()
    timer = figure.canvas.new_timer(_POLL_MILLISECONDS)
    timer.add_callback(lambda: pyplot.close("all") if interrupted.is_set() else None)
    figure.canvas.mpl_connect("close_event", lambda _: timer.stop())
    previous = signal.signal(signal.SIGINT, lambda *_: interrupted.set())
    try:
        timer.start()
        pyplot.show()
    finally:
        signal.signal(signal.SIGINT, previous)
    if interrupted.is_set():
        raise KeyboardInterrupt


class Painter:
    """Draws only the artists that change, over a kept picture of the rest, where the backend can."""

    def __init__(self, figure: Figure, changing: Callable[[], Iterable[Artist]]) -> None:
        self._figure, self._changing = figure, changing
        self._background: Any = None
        figure.canvas.mpl_connect("draw_event", self._after_full_draw)

    def forget(self) -> None:
        """Something in the kept picture has changed."""
        self._background = None

    def paint(self) -> None:
        canvas: Any = self._figure.canvas
        for artist in self._changing():
            artist.set_animated(canvas.supports_blit)
        if self._background is None:
            canvas.draw_idle()
            return
        canvas.restore_region(self._background)
        self._draw_changing()
        canvas.blit()

    def _after_full_draw(self, _: object) -> None:
        canvas: Any = self._figure.canvas
        # A saved picture has every artist in it already, and may have another size.
        self._background = None
        if canvas.supports_blit and not canvas.is_saving():
            self._background = canvas.copy_from_bbox(self._figure.bbox)
            self._draw_changing()

    def _draw_changing(self) -> None:
        for artist in sorted(self._changing(), key=Artist.get_zorder):
            self._figure.draw_artist(artist)
