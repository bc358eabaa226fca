"""How many faults `verify` catches and names, and how long it takes: python -m tests.benchmarks.verify"""

import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import numpy as np

import circuit
from tests.boards import FAULTS, faulty_board, sound_board
from tests.networks import symmetric_weights
from tests.paths import DECKS


def faults(folder, count=210):
    tally = Counter()
    for seed in range(count):
        rng, fault = np.random.default_rng(seed), FAULTS[seed % len(FAULTS)]
        sample = faulty_board(rng, rng.integers(4, 17), fault)
        report = sample.verify(folder)
        caught, named = report.verdict == "fail", sample.blames_only_the_culprit(report)
        tally.update(caught=int(caught), named=int(caught and named))
        if not (caught and named):
            print(f"seed {seed}, {fault} {sample.culprits}: {report.verdict}", *report.findings, sep="\n  ", flush=True)
    print(f"{count} single faults: {tally['caught']} caught, {tally['named']} name only the culprit")


def sound(folder, count=100):
    tally = Counter()
    for seed in range(count):
        rng = np.random.default_rng(1000 + seed)
        report = sound_board(rng, rng.integers(4, 17)).verify(folder)
        tally.update(passed=int(report.verdict == "pass"), silent=int(not report.findings))
        if report.findings:
            print(f"seed {1000 + seed}: {report.verdict}", *report.findings, sep="\n  ", flush=True)
    print(f"{count} sound boards with 1% parts: {tally['passed']} pass, {tally['silent']} without a warning")


def times(folder):
    weights = 1e-5 * symmetric_weights(np.random.default_rng(0), 64)
    large = circuit.Network(weights, circuit.Tanh(20), capacitance="10n", leak_resistance="100k")
    circuit.spice.write(large, folder / "large.cir")
    for label, deck, design in (
        ("8 op-amp neurons", DECKS / "memory8.cir", DECKS / "memory8.toml"),
        ("64 ideal neurons", folder / "large.cir", large),
    ):
        begun = time.perf_counter()
        report = circuit.verify(deck, design)
        print(f"{label}: {report.verdict} in {time.perf_counter() - begun:.1f} s", *report.findings, sep="\n  ")


if __name__ == "__main__":
    parts = {job.__name__: job for job in (times, sound, faults)}
    with tempfile.TemporaryDirectory() as scratch:
        for name in sys.argv[1:] or parts:
            parts[name](Path(scratch))
