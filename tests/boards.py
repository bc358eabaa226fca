"""Op-amp boards with 1% parts, written as an engineer would, and the single faults that can be put into them."""

from dataclasses import dataclass

import numpy as np

import circuit

FAULTS = ["reversed", "missing", "tenfold", "quarter off", "capacitor", "leak", "slow"]

OPAMP = """\
.subckt opamp inp inn out params: gbw=10meg
G1 0 x inp inn 100u
Rp x 0 1G
Cp x 0 {100u/(6.28319*gbw)}
Dhi x hi clamp
Dlo lo x clamp
Vhi vcc hi 1.6
Vlo lo vee 1.6
Eo y 0 x 0 1
Ro y out 75
.model clamp d(is=1e-14)
.ends
.global vcc vee
VCC vcc 0 6
VEE vee 0 -6
Cdec vcc 0 10u
"""


@dataclass
class Sample:
    design: circuit.Design
    parts: dict
    """For each name, its nodes and its value. An op-amp's value is its gain-bandwidth."""

    @property
    def deck(self):
        lines = [
            f"{name} {nodes} {'opamp gbw=' if name[0] == 'X' else ''}{value:.6g}"
            for name, (nodes, value) in self.parts.items()
        ]
        return "\n".join(["A board", OPAMP, *lines, ".tran 1u 5m", ".end", ""])

    def verify(self, folder, against=True):
        (folder / "board.cir").write_text(self.deck)
        return circuit.verify(folder / "board.cir", self.design if against else None)


@dataclass
class Fault:
    kind: str
    part: str
    neurons: tuple

    def is_named_in(self, report):
        """A part that is missing has no name, and its neurons stand for it."""
        failures = [finding for finding in report.findings if finding.severity == "fail"]
        if self.kind == "missing":
            return any(finding.repair and finding.neurons == self.neurons for finding in failures)
        return self.part in blamed(report)


def blamed(report):
    return {part for finding in report.findings if finding.severity == "fail" for part in finding.parts}


def sound_board(rng, size, spread=0.01):
    """Random symmetric weights, some absent, with bias resistors on half of the boards."""
    present = np.triu(rng.random((size, size)) < 0.7, 1) | np.eye(size, k=1, dtype=bool)
    upper = present * rng.choice([-1, 1], (size, size)) / rng.choice([22e3, 47e3, 100e3, 220e3], (size, size))
    weights, gain, farads = upper + upper.T, rng.choice([4, 6, 11]), rng.choice([10e-9, 47e-9])
    leak = rng.choice([47e3, 100e3, 220e3])
    bias = rng.choice([-6, 0, 6], size) / 1e6 * (rng.random() < 0.5)
    total = 1 / (1 / leak + np.abs(weights).sum(axis=1) + np.abs(bias) / 6)
    network = circuit.Network(weights, circuit.Clip(gain, 5), bias=bias, capacitance=farads, total_resistance=total)
    parts = {}
    for i in range(1, size + 1):
        parts |= {
            f"C{i}": (f"u{i} 0", farads),
            f"RL{i}": (f"u{i} 0", leak),
            f"XA{i}": (f"u{i} fb{i} v{i}", 10e6),
            f"RF{i}": (f"v{i} fb{i}", (gain - 1) * 10e3),
            f"RG{i}": (f"fb{i} 0", 10e3),
            f"XB{i}": (f"0 sj{i} vb{i}", 10e6),
            f"RA{i}": (f"v{i} sj{i}", 10e3),
            f"RB{i}": (f"sj{i} vb{i}", 10e3),
        }
        if bias[i - 1]:
            parts[f"RI{i}"] = (f"{'vcc' if bias[i - 1] > 0 else 'vee'} u{i}", 1e6)
        for j in np.flatnonzero(weights[i - 1]) + 1:
            weight = weights[i - 1, j - 1]
            parts[f"R{i}_{j}"] = (f"{'v' if weight > 0 else 'vb'}{j} u{i}", 1 / abs(weight))
    parts = {name: (nodes, value * rng.uniform(1 - spread, 1 + spread)) for name, (nodes, value) in parts.items()}
    return Sample(circuit.Design(network), parts)


def faulty_board(rng, size, kind):
    sample = sound_board(rng, size)
    return sample, *with_faults(sample, rng, [kind])


def with_faults(sample, rng, kinds):
    """Each in another part."""
    faults = []
    for kind in map(str, kinds):
        while (fault := _seeded(sample, rng, kind, {other.part for other in faults})) is None:
            pass
        faults.append(fault)
    return faults


def _seeded(sample, rng, fault, taken):
    network, parts, up = sample.design.network, sample.parts, rng.random() < 0.5
    i, j = (rng.choice(np.argwhere(network.weights.dense())) + 1).tolist()
    name = {"capacitor": f"C{i}", "leak": f"RL{i}", "slow": f"X{'A' if up else 'B'}{j}"}.get(fault, f"R{i}_{j}")
    if fault == "slow" and not (network.weights.dense()[:, j - 1] < 0).any():  # an idle inverter may be slow
        name = f"XA{j}"
    if name in taken:
        return None
    nodes, value = parts[name]
    if fault == "reversed":
        nodes = nodes.replace("vb", "v") if "vb" in nodes else nodes.replace("v", "vb")
    elif fault in ("tenfold", "capacitor"):
        value *= 10 if up else 0.1
    elif fault == "quarter off":
        value *= 1.25 if up else 0.75
    elif fault == "leak":
        total = 1 / network.resistance[i - 1]
        value = 1 / (1 / value - total / 5 if up and 1 / value > total / 4 else 1 / value + total / 3)
    elif fault == "slow":  # it lags by about half the time constant, or more
        noise_gain = float(network.amplifier.gain) if name.startswith("XA") else 2
        value = noise_gain / (2 * np.pi * rng.uniform(0.5, 3) * network.time_constants[j - 1])
    parts[name] = (nodes, value)
    if fault == "missing":
        del parts[name]
    return Fault(fault, name, {"capacitor": (i,), "leak": (i,), "slow": (j,)}.get(fault, (i, j)))


def six_neurons(seed):
    """A random design with bias, unequal parts and a 5 V swing. Even seeds clip, and odd ones have a tanh."""
    rng = np.random.default_rng(seed)
    upper = np.triu(rng.normal(scale=40e-6, size=(6, 6)), 1)
    network = circuit.Network(
        upper + upper.T,
        (circuit.Tanh if seed % 2 else circuit.Clip)(rng.uniform(3, 12, 6), 5),
        bias=rng.normal(scale=50e-6, size=6),
        capacitance=rng.uniform(5e-9, 30e-9, 6),
        leak_resistance=rng.uniform(20e3, 200e3, 6),
    )
    return circuit.Design(network, start=rng.uniform(-1, 1, 6))
