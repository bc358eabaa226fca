"""For the many tests whose file holds a single run."""

from circuit.files.captures import read_captures


def only_capture(path):
    (capture,) = read_captures(path)
    return capture
