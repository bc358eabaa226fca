"""How long the explorer takes from a slider's move to the finished picture: python -m tests.benchmarks.explore

It uses a real window where there is a display, and otherwise draws the same pixels in memory.
"""

import time

import numpy as np
from matplotlib import pyplot

import circuit
from tests.mouse import along, send

CASES = {
    "Textbook pair": circuit.load("textbook-pair"),
    "Flip-flop": circuit.load("flip-flop"),
    "Nine equilibria": circuit.Network([[1, 0.1], [0.1, 1]], circuit.Tanh(gain=3)),
    "Oscillator": circuit.Network([[1, -1], [1, 1]], circuit.Tanh(gain=2)),
}


def clocks():
    """Time on the wall, and the processor time of this process, which other work on the machine disturbs less."""
    return np.array([time.perf_counter(), time.process_time()])


def drag_times(explorer, name):
    """Each move of a drag over most of a slider."""
    canvas, slider, times = explorer.figure.canvas, explorer.controls.sliders[name], []
    send(explorer, "button_press_event", along(slider, 0.1))
    for share in np.linspace(0.12, 0.9, 20):
        begun = clocks()
        send(explorer, "motion_notify_event", along(slider, share))
        canvas.flush_events()
        times.append(clocks() - begun)
    send(explorer, "button_release_event", along(slider, 0.9))
    explorer.reset()
    return times


def main():
    print(f"Backend: {pyplot.get_backend()}")
    for title, subject in CASES.items():
        explorer = circuit.explore(subject)
        if explorer.figure.canvas.required_interactive_framework:
            pyplot.pause(0.5)
        else:
            explorer.figure.canvas.draw()
        times = 1000 * np.concatenate([drag_times(explorer, name) for name in ("gain", "T12", "I1")])
        (wall, busy), slow = np.median(times, axis=0), np.quantile(times[:, 0], 0.9)
        print(f"{title:16} median {wall:4.0f} ms ({busy:.0f} ms of CPU), nine in ten within {slow:4.0f} ms")
        pyplot.close(explorer.figure)


if __name__ == "__main__":
    main()
