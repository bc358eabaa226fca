"""One trajectory against ngspice and a bare solve_ivp, and how it scales: python -m tests.benchmarks.simulate"""

import sys
import time

import numpy as np
from scipy.integrate import solve_ivp

import circuit
from circuit.spice.ngspice import run_deck
from tests.benchmarks.timing import best_times, peak_megabytes
from tests.networks import KINDS, random_network, sparse_weights, symmetric_weights, tight_reference

GAIN, DURATION = 2.0, 10.0


def problem(weights):
    start = np.random.default_rng(1).uniform(-1, 1, weights.shape[0])
    return circuit.Network(weights, circuit.Tanh(GAIN)), start


def against_ngspice():
    network, start = problem(symmetric_weights(np.random.default_rng(0), 64))
    deck = circuit.spice.netlist(network, start, DURATION)
    begun = time.perf_counter()
    vectors = run_deck(deck.text, time_limit=3600)[-1].vectors
    theirs = time.perf_counter() - begun
    (ours,) = best_times(lambda: circuit.simulate(network, start, DURATION))
    their_inputs = np.column_stack([vectors[f"v(u{i})"] for i in range(1, 65)]) / deck.scale
    their_error = np.abs(their_inputs - tight_reference(network, start, vectors["time"])).max()
    run = circuit.simulate(network, start, DURATION)
    our_error = np.abs(run.inputs - tight_reference(network, start, run.times)).max()
    print(f"64 dense neurons: ngspice {theirs:.1f} s (error {their_error:.0e} V), ", end="")
    print(f"simulate {1e3 * ours:.1f} ms (error {our_error:.0e} V): {theirs / ours:.0f} times faster")


def against_bare_solve_ivp():
    weights = symmetric_weights(np.random.default_rng(0), 256)
    network, start = problem(weights)
    tolerances = circuit.SolveIvp().tolerances(network)

    def bare(method, duration):
        options = {"rtol": tolerances.relative, "atol": tolerances.absolute}
        if method == "LSODA":
            options["jac"] = lambda _, u: weights * GAIN * (1 - np.tanh(GAIN * u) ** 2) - np.eye(256)
        return lambda: solve_ivp(lambda _, u: weights @ np.tanh(GAIN * u) - u, (0, duration), start, method, **options)

    methods = ("RK45", "DOP853", "LSODA")
    for duration in (DURATION, 30 * DURATION):
        ours, *theirs = best_times(
            lambda duration=duration: circuit.simulate(problem(weights)[0], start, duration),
            *(bare(method, duration) for method in methods),
            repeats=15,
        )
        ratios = ", ".join(f"{ours / seconds:.2f} times {name}" for name, seconds in zip(methods, theirs, strict=True))
        print(f"256 dense neurons for {duration:g} τ: simulate {1e3 * ours:.1f} ms, {ratios}")


def growth():
    def seconds(weights):
        network, start = problem(weights)
        return best_times(lambda: circuit.simulate(network, start, DURATION), repeats=5)[0]

    rng = np.random.default_rng(0)
    for label, make, sizes in (
        ("dense", symmetric_weights, (100, 316, 1000, 3162)),
        ("sparse", lambda rng, size: sparse_weights(rng, size, 10), (1000, 10_000, 100_000)),
    ):
        times = np.array([seconds(make(rng, size)) for size in sizes])
        factors = ", ".join(f"{factor:.1f}" for factor in times[1:] / times[:-1])
        print(f"{label}, {sizes} neurons: {np.round(times, 3).tolist()} s; each tenfold of synapses costs {factors}")


def large():
    network, start = problem(sparse_weights(np.random.default_rng(0), 100_000, 10))
    begun = time.perf_counter()
    run = circuit.simulate(network, start)
    verdict = circuit.check_energy(run).verdict
    print(f"100,000 sparse neurons: {run.status} after {run.times[-1]:.0f} τ, energy {verdict}, ", end="")
    print(f"in {time.perf_counter() - begun:.0f} s and {peak_megabytes():.0f} MB")


def accuracy():
    for gain in (2, 30, 1000):
        worst = np.zeros(4)
        for kind in KINDS:
            for seed in range(4):
                rng = np.random.default_rng(seed)
                network, start = random_network(rng, kind, 6, gain), rng.uniform(-1, 1, 6)
                run = circuit.simulate(network, start, 3.0)
                reference = tight_reference(network, start, run.times)
                spice = circuit.spice.deviation(circuit.simulate(network, start, 3.0, solver=circuit.spice.Ngspice()))
                ours = np.abs(run.inputs - reference).max(), np.abs(run.outputs - network.amplifier(reference)).max()
                worst = np.maximum(worst, [*ours, spice.inputs, spice.outputs])
        print(
            "gain {}: from the reference {:.0e} V in u, {:.0e} in V; from ngspice {:.0e}, {:.0e}".format(gain, *worst)
        )


if __name__ == "__main__":
    # The largest comes first, so that the process's peak memory is its own.
    parts = {job.__name__: job for job in (large, against_ngspice, against_bare_solve_ivp, growth, accuracy)}
    for name in sys.argv[1:] or parts:
        parts[name]()
