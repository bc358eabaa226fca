import numpy as np
import pytest

import circuit
from circuit import InputError, NotHopfieldError, extract
from tests.decks_at_hand import EXPECTED, edited
from tests.networks import KINDS, random_network
from tests.paths import DECKS

FLIP_FLOP = [[0, -1e-5], [-1e-5, 0]]


def capacitors(board):
    return [neuron.state.name for neuron in board.neurons]


@pytest.mark.parametrize("deck", [deck for deck in EXPECTED if "weights" in EXPECTED[deck]], ids=lambda d: d.name)
def test_weights_resistances_and_capacitances(deck):
    network, expected = extract(deck).network, EXPECTED[deck]
    np.testing.assert_allclose(network.weights.dense(), expected["weights"], rtol=5e-3)
    np.testing.assert_allclose(network.resistance, expected["resistance"], rtol=1e-2)  # base currents load a node
    np.testing.assert_allclose(network.capacitance, expected["capacitance"], rtol=5e-3)


@pytest.mark.parametrize("kind", KINDS)
def test_an_exported_network_comes_back(kind, tmp_path):
    rng = np.random.default_rng(1)
    network = random_network(rng, kind, 5, gain=8)
    network = network.replace(weights=1e-4 * network.weights.dense(), bias=1e-4 * network.bias, leak_resistance=2e4)
    deck = circuit.spice.write(network, tmp_path / "deck.cir")
    board = extract(tmp_path / "deck.cir")
    states = network.reach * rng.uniform(-0.3, 0.3, (50, 5))
    np.testing.assert_allclose(board.network.weights.dense(), network.weights.dense(), rtol=1e-9)
    np.testing.assert_allclose(board.network.bias, network.bias, rtol=1e-4)
    np.testing.assert_allclose(board.network.amplifier(states), network.amplifier(states), atol=3e-3)
    np.testing.assert_allclose(board.start, deck.start, atol=1e-9)


def test_a_single_supply_is_counted_from_its_middle():
    board = extract(DECKS / "cmos_single_supply.cir")
    assert board.neurons[0].zero == 2.5
    np.testing.assert_allclose(board.network.bias / board.drive, 0, atol=1e-3)
    assert board.departure > 0.1


def test_an_output_that_feeds_nothing_is_still_found():
    neuron = extract(DECKS / "flip_flop.cir").neurons[0]
    assert (neuron.node, neuron.output, neuron.inverted) == ("u1", "v1", "v1b")


def test_a_virtual_ground_cell_has_its_u_at_the_integrators_output():
    board = extract(DECKS / "virtual_ground.cir")
    assert [neuron.node for neuron in board.neurons] == ["x1", "x2", "x3"]
    np.testing.assert_allclose(board.start, [0.8, -1.2, 0.3], rtol=1e-3)
    np.testing.assert_allclose(board.network.bias, [0, 5e-6, 0], atol=1e-9)


@pytest.mark.parametrize(
    "change",
    [
        ("R12 v2b u1 100k", "R12 v2b m 47k\nR12b m u1 53k"),
        ("R12 v2b u1 100k", "R12 v2b u1 200k\nR12b u1 v2b 200k"),
        ("R12 v2b u1 100k", "R12 v2b m 100k\nVmeter m u1 0"),
        ("C1    u1 0 10nF", "C1 u1 vcc 6n\nC1b u1 0 4n"),
        ("XU1A  u1 fb1", "Rprotect u1 p1 1k\nXU1A  p1 fb1"),
        ("Rf1   v1 fb1 30k", "Rf1 v1 fb1 30k\nCf v1 fb1 22p\nCload v1 0 1n\nCk sj1 v1b 47p\nCs sj1 0 5p"),
        ("VCC vcc 0 6", "VCC raw 0 6\nRfilter raw vcc 10\nCfilter vcc 0 47u"),
        ("Ib1 0 u1 DC 1uA", "Ib1 0 u1 1u\nRa vcc m 10k\nRb m 0 10k\nCm m 0 10u\nXm m ref ref vcc vee opamp"),
    ],
    ids=["series", "parallel", "ammeter", "two capacitors", "input resistor", "strays", "filter", "reference"],
)
def test_other_ways_of_drawing_the_same_board(change, tmp_path):
    network = extract(edited("flip_flop.cir", tmp_path, change)).network
    np.testing.assert_allclose(network.weights.dense(), FLIP_FLOP, rtol=1e-6)
    np.testing.assert_allclose(network.time_constants, 5e-4, rtol=1e-3)


def test_a_neuron_without_its_only_synapse_is_still_a_neuron(tmp_path):
    board = extract(edited("flip_flop.cir", tmp_path, ("R12 v2b u1 100k", "")))
    assert board.network.weights.dense().tolist() == [[0, 0], [pytest.approx(-1e-5), 0]]


def test_the_user_can_name_the_neurons():
    board = extract(DECKS / "three_neuron_kicad.cir", ["c3", "C1", "C2"])
    assert capacitors(board) == ["C3", "C1", "C2"]
    assert board.network.weights.dense()[1, 2] == pytest.approx(1 / 47e3)
    with pytest.raises(InputError, match="'C4' is not a capacitor on a net that can move"):
        extract(DECKS / "three_neuron_kicad.cir", ["C1", "C4"])


def test_a_transconductor_is_a_synapse(tmp_path):
    board = extract(edited("flip_flop.cir", tmp_path, ("Ib1 0 u1 DC 1uA", "Gmore 0 u1 v2 0 3u")))
    np.testing.assert_allclose(board.network.weights.dense(), [[0, -7e-6], [-1e-5, 0]], rtol=1e-4)


def test_currents_that_are_no_sum_of_curves_give_no_network(tmp_path):
    deck = edited("flip_flop.cir", tmp_path, ("Ib1 0 u1 DC 1uA", "Bproduct 0 u1 I=1u*v(v1)*v(v2)"))
    with pytest.raises(NotHopfieldError, match="comes from no synapse, leak or bias"):
        extract(deck)
    assert circuit.verify(deck).verdict == "inconclusive"


def test_a_filter_is_no_network():
    with pytest.raises(NotHopfieldError, match="no neuron was found"):
        extract(DECKS / "not_hopfield.cir")
