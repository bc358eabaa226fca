"""How long proofs take, after compiling: python -m tests.benchmarks.equilibria"""

import sys
import time

import numpy as np

import circuit
from tests.networks import symmetric_weights
from tests.paths import DECKS


def timed(network, limit=60):
    begun = time.perf_counter()
    found = circuit.equilibria(network, time_limit=limit)
    return time.perf_counter() - begun, found


def at_loop_gain(weights, loop_gain):
    """The loop gain is the amplifier's times R times T's largest eigenvalue."""
    return circuit.Network(weights, circuit.Tanh(loop_gain / np.linalg.eigvalsh(weights)[-1]))


def small():
    seconds, found = timed(circuit.load(DECKS / "memory8.toml"))
    print(f"memory8.toml: {found!r} in {seconds:.2f} s")
    for loop_gain in (2, 5, 20):
        runs = [timed(at_loop_gain(symmetric_weights(np.random.default_rng(seed), 16), loop_gain)) for seed in range(5)]
        counts = [len(found) if found.complete else None for _, found in runs]
        print(
            f"16 dense neurons at a loop gain of {loop_gain}: {counts} in at most {max(s for s, _ in runs):.1f} s",
            flush=True,
        )


def memories():
    for size, count in ((32, 3), (32, 4), (32, 5), (64, 3), (128, 3)):
        patterns = np.random.default_rng(size).choice([-1.0, 1.0], (count, size))
        seconds, found = timed(at_loop_gain(patterns.T @ patterns * (1 - np.eye(size)) / size, 4))
        print(f"{size} neurons, {count} Hebbian patterns, loop gain 4: {found!r} in {seconds:.1f} s", flush=True)


if __name__ == "__main__":
    timed(circuit.load("ring-oscillator"))
    parts = {job.__name__: job for job in (small, memories)}
    for name in sys.argv[1:] or parts:
        parts[name]()
