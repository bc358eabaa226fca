"""Mouse events for the explorer, in Matplotlib's pixels."""

from matplotlib.backend_bases import MouseEvent


def along(widget, share=0.5):
    return widget.ax.transAxes.transform((share, 0.5))


def send(explorer, name, place, button=1):
    canvas = explorer.figure.canvas
    canvas.callbacks.process(name, MouseEvent(name, canvas, *place, button))


def click(explorer, place, button=1):
    for name in ("button_press_event", "button_release_event"):
        send(explorer, name, place, button)
