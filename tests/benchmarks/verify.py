"""How many faults `verify` catches and names, and how long it takes: python -m tests.benchmarks.verify"""

import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import numpy as np

import circuit
from tests.boards import FAULTS, blamed, faulty_board, sound_board, with_faults
from tests.changed_decks import SWEPT, changed_decks, misbehaves
from tests.networks import symmetric_weights
from tests.paths import DECKS


def faults(folder, count=210):
    tally = Counter()
    for seed in range(count):
        rng, fault = np.random.default_rng(seed), FAULTS[seed % len(FAULTS)]
        sample, seeded = faulty_board(rng, rng.integers(4, 17), fault)
        report = sample.verify(folder)
        caught, named = report.verdict == "fail", seeded.is_named_in(report) and blamed(report) <= {seeded.part}
        tally.update(caught=int(caught), named=int(caught and named))
        if not (caught and named):
            print(
                f"seed {seed}, {seeded}: {report.verdict}",
                *(f.message for f in report.findings[:4]),
                sep="\n  ",
                flush=True,
            )
    print(f"{count} single faults: {tally['caught']} caught, {tally['named']} name only the culprit")


def sound(folder, count=100):
    tally = Counter()
    for seed in range(count):
        rng = np.random.default_rng(1000 + seed)
        report = sound_board(rng, rng.integers(4, 17)).verify(folder)
        tally.update(passed=int(report.verdict == "pass"), silent=int(not report.findings))
        if report.findings:
            print(
                f"seed {1000 + seed}: {report.verdict}",
                *(f.message for f in report.findings[:4]),
                sep="\n  ",
                flush=True,
            )
    print(f"{count} sound boards with 1% parts: {tally['passed']} pass, {tally['silent']} without a warning")


def pairs(folder, count=100):
    named = alone = 0
    for seed in range(count):
        rng = np.random.default_rng(5000 + seed)
        sample = sound_board(rng, rng.integers(3, 9))
        faults = with_faults(sample, rng, rng.choice(FAULTS, 2))
        report = sample.verify(folder)
        both = report.verdict == "fail" and all(fault.is_named_in(report) for fault in faults)
        named, alone = named + both, alone + (both and blamed(report) <= {fault.part for fault in faults})
        if not both:
            print(
                f"seed {5000 + seed}, {faults}: {report.verdict}",
                *(f.message for f in report.findings[:4]),
                sep="\n  ",
                flush=True,
            )
    print(f"{count} pairs of faults: both named in {named}, and no other part in {alone}")


def sweep(folder, decks=SWEPT):
    """Every part is opened, shorted and scaled by ten. ngspice alone says whether that makes the board misbehave."""
    for path in decks:
        tally, design = Counter(), path.with_suffix(".toml")
        for name, change, text in changed_decks(path):
            (folder / "deck.cir").write_text(text)
            report = circuit.verify(folder / "deck.cir", design)
            is_wrong, parts = misbehaves(text, path.read_text()), blamed(report)
            outcomes = {
                "changes": True,
                "misbehave": is_wrong,
                "misbehave and pass": is_wrong and report.verdict == "pass",
                "inconclusive": report.verdict == "inconclusive",
                "fail": report.verdict == "fail",
                "named": name in parts,
                "blame only others": bool(parts) and name not in parts,
            }
            tally.update({outcome: int(holds) for outcome, holds in outcomes.items()})
            if outcomes["misbehave and pass"] or (report.verdict != "pass" and name not in parts):
                print(
                    f"{name} {change}: {report.verdict}",
                    *(f.message[:200] for f in report.findings[:2]),
                    sep="\n  ",
                    flush=True,
                )
        print(f"{path.name}:", ", ".join(f"{count} {outcome}" for outcome, count in tally.items()), flush=True)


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
    parts = {job.__name__: job for job in (times, sound, faults, pairs, sweep)}
    with tempfile.TemporaryDirectory() as scratch:
        for name in sys.argv[1:] or parts:
            parts[name](Path(scratch))
