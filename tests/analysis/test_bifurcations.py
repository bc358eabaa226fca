from collections import Counter

import numpy as np
import pytest
from scipy.optimize import brentq

import circuit
from circuit import Network, bifurcation
from tests.networks import KINDS, PAIR, RING, random_network

FOLD = np.sqrt(0.5) - np.arcsinh(1) / 2
"""u = tanh(2u) + I folds at I = ±this."""


def points(diagram):
    assert diagram.checked, diagram.reason
    return [
        (point.kind, pytest.approx(point.parameter, rel=1e-9, abs=1e-12 * abs(diagram.stop)))
        for point in diagram.points
    ]


def kinds_at(diagram, value):
    return Counter(b.kind for b in diagram.branches if b.parameter.min() < value < b.parameter.max())


@pytest.mark.parametrize("ends", [(0.5, 2), (2, 0.5), (0, 3), (1, 2), (0.5, 1), (0.999, 1.001), (0.01, 1000)])
def test_the_textbook_pair_has_its_pitchfork_at_one(ends):
    diagram = bifurcation(circuit.load("textbook-pair"), "gain", *ends)
    assert points(diagram) == [("pitchfork", 1)]
    assert kinds_at(diagram, 0.9995) == ({"stable": 1} if min(ends) < 1 else {})
    assert kinds_at(diagram, 1.0005) == ({"stable": 2, "saddle": 1} if max(ends) > 1 else {})
    assert diagram.branches[0].parameter[0] != diagram.stop


@pytest.mark.parametrize(("volts", "ohms"), [(1, 1), (1e-6, 1e9), (1e3, 1e-3)])
def test_folds_in_any_units(volts, ohms):
    network = Network([[1 / ohms]], circuit.Tanh(2, volts), total_resistance=ohms, capacitance=1e-12)
    amperes = volts / ohms
    diagram = bifurcation(network, "bias", -amperes, amperes)
    assert points(diagram) == [("fold", -FOLD * amperes), ("fold", FOLD * amperes)]
    assert diagram.points[0].outputs == pytest.approx(volts * np.sqrt(0.5), rel=1e-8)
    assert kinds_at(diagram, 0) == {"stable": 2, "unstable": 1}


def test_two_folds_beside_a_cusp():
    gain = 1.0005
    fold = np.sqrt(1 - 1 / gain) - np.arccosh(np.sqrt(gain)) / gain
    assert points(bifurcation(Network([[1]], circuit.Tanh(gain)), "bias", -1, 2)) == [("fold", -fold), ("fold", fold)]


def test_the_ring_begins_to_oscillate_at_a_loop_gain_of_two():
    design = circuit.load("ring-oscillator")
    diagram = bifurcation(design, "gain", 1, 4)
    assert points(diagram) == [("hopf", 2.2)]
    assert diagram.points[0].frequency == pytest.approx(np.sqrt(3) / (2 * np.pi * design.network.time_constants[0]))
    assert [branch.stable for branch in diagram.branches] == [True, False]


def test_an_isola():
    # Neurons 2 and 3 turn the bias of neuron 1 into a bump, at whose top neuron 4 is bistable.
    network = Network([[0, 0, 0, 0], [2, 0, 0, 0], [-2, 0, 0, 0], [0, 1, 1, 2]], bias=[0, 1, 1, -1.8])
    edge = brentq(lambda p: np.tanh(1 + 2 * np.tanh(p)) + np.tanh(1 - 2 * np.tanh(p)) - 1.8 + 2 * FOLD, 0, 1)
    diagram = bifurcation(network, "bias:1", -2, 2)
    assert points(diagram) == [("fold", -edge), ("fold", edge)]
    assert len(diagram.branches) == 3


@pytest.mark.parametrize("bias", [1e-2, 1e-6])
def test_an_imperfect_pitchfork_is_a_fold(bias):
    gain = brentq(lambda g: np.sqrt(1 - 1 / g) - np.arccosh(np.sqrt(g)) / g - bias, 1, 2, xtol=1e-14)
    assert points(bifurcation(Network([[1]], bias=bias), "gain", 0.5, 2)) == [("fold", gain)]


@pytest.mark.parametrize("bias", [1e-9, 1e-10])
def test_an_all_but_perfect_pitchfork_is_listed_once(bias):
    (point,) = bifurcation(Network([[1]], bias=bias), "gain", 0.5, 2).points
    assert point.parameter == pytest.approx(1, abs=2e-6)


def test_a_transcritical_point():
    # u = 0 rests at every gain, off the middle of a lopsided curve.
    amplifier = circuit.Table([-3, -1, 2, 3], np.tanh([-3, -1, 2, 3]))
    zero = np.zeros(1)
    diagram = bifurcation(Network([[1]], amplifier, bias=-amplifier(zero)), "gain", 0.5, 2)
    assert ("transcritical", float(amplifier.gain / amplifier.slope(zero)[0])) in points(diagram)


def test_modes_that_cross_together_are_one_point():
    diagram = bifurcation(Network(np.eye(3) - 1), "gain", 0.5, 3)
    assert points(diagram) == [("pitchfork", 1)]
    assert diagram.points[0].multiplicity == 2
    assert kinds_at(diagram, 2) == {"stable": 6, "saddle": 7}


def test_folds_of_twin_neurons():
    diagram = bifurcation(Network(np.eye(2), circuit.Tanh(2)), "bias", -1, 1)
    assert points(diagram) == [("fold", -FOLD)] * 3 + [("fold", FOLD)] * 3


def test_a_weight_moves_with_its_mirror_and_a_synapse_alone():
    network = Network(PAIR, circuit.Tanh(2))
    assert points(bifurcation(network, "weight:1,2", -1, 1)) == [("pitchfork", -0.5), ("pitchfork", 0.5)]
    assert points(bifurcation(network, "synapse:1,2", -1, 1)) == [("pitchfork", 0.25)]
    assert points(bifurcation(network, "gain:2", 0.1, 1)) == [("pitchfork", 0.5)]


def test_clipping_amplifiers_fold_at_their_corners():
    diagram = bifurcation(Network([[1]], circuit.Clip(2)), "bias", -1, 1)
    assert points(diagram) == [("fold", -0.5), ("fold", 0.5)]
    assert all(point.corner and not point.continuum for point in diagram.points)


def test_a_corner_that_is_also_singular():
    network = Network([[0, 0, 1, -1], [0, 0, 0, -1], [1, 0, 2, 1], [-1, -1, 1, 0]], circuit.Clip(3))
    assert bifurcation(network, "gain", 1.5, 0.8).checked


def test_a_continuum_is_one_point_with_marginal_branches():
    diagram = bifurcation(circuit.load("memory"), "gain", 0.5, 5)
    assert points(diagram) == [("pitchfork", 31 / 30)]
    assert diagram.points[0].continuum
    assert kinds_at(diagram, 3) == {"stable": 4, "saddle": 5}
    upright = [branch for branch in diagram.branches if branch.kind == "marginal"]
    assert [np.ptp(branch.parameter) for branch in upright] == [0] * 8


@pytest.mark.parametrize(
    ("kind", "parameter", "ends"),
    [*((kind, "gain", (0.5, 8)) for kind in KINDS), ("table", "bias:2", (2, -2)), ("clip", "synapse:1,3", (-2, 2))],
)
def test_branches_are_the_proved_equilibria_at_other_values(kind, parameter, ends):
    rng = np.random.default_rng(3)
    diagram = bifurcation(random_network(rng, kind, 3, 6), parameter, *ends)
    assert diagram.checked, diagram.reason
    for value in rng.uniform(*sorted(ends), 4):
        proved = circuit.equilibria(diagram.parameter.network_at(value))
        assert kinds_at(diagram, value) == Counter(point.kind for point in proved)
    for branch in diagram.branches:
        for row in (0, len(branch.parameter) // 2, -1):
            network = diagram.parameter.network_at(branch.parameter[row])
            assert network.currents(branch.inputs[row]) == pytest.approx(0, abs=1e-9)


def test_running_out_of_time_is_said():
    told = []
    diagram = bifurcation(Network(RING), "gain", 1, 3, time_limit=1e-9, progress=lambda *words: told.append(words))
    assert told
    assert not diagram.checked
    assert "time limit" in diagram.reason


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("leak", 1, 2), "expected gain, bias"),
        (("weight:1", 1, 2), "expected gain, bias"),
        (("bias:3", 1, 2), "neurons from 1 to 2"),
        (("bias:0", 1, 2), "neurons from 1 to 2"),
        (("gain", 1, 1), "ends that differ"),
        (("gain", -1, 1), "none below 0"),
        (("gain", 1, "inf"), "to: .* finite"),
        (("bias", "1V", 2), "from: .* amperes"),
    ],
)
def test_bad_input(arguments, message):
    with pytest.raises(circuit.InputError, match=message):
        bifurcation(Network(PAIR), *arguments)
