import dataclasses

import numpy as np
import pytest
from scipy import sparse
from scipy.optimize import approx_fprime

from circuit import InputError, Network, Tanh
from tests.networks import KINDS, PAIR, RING, random_network, sparse_weights, symmetric_weights


@pytest.fixture(params=KINDS)
def network(request):
    return random_network(np.random.default_rng(5), request.param, 5, gain=1.5)


STATE = np.array([0.3, -0.2, 0.1, 0.4, -0.15])


def test_jacobian_is_the_derivative_of_the_field(network):
    np.testing.assert_allclose(network.jacobian(STATE), approx_fprime(STATE, network.field), atol=1e-6)


def test_currents_are_minus_the_gradient_of_the_energy_in_v(network):
    """With a bias, so that the sign of its term counts."""
    gradient = approx_fprime(STATE, network.energy) / network.amplifier.slope(STATE)
    np.testing.assert_allclose(gradient, -network.currents(STATE), atol=1e-6)


def test_sparse_weights_give_what_dense_ones_do(network):
    thin = network.replace(weights=sparse.coo_array(network.weights.dense()))
    states = np.array([STATE, -2 * STATE])
    np.testing.assert_allclose(thin.field(states), network.field(states))
    np.testing.assert_allclose(thin.energy(states), network.energy(states))
    assert sparse.issparse(thin.jacobian(STATE))
    np.testing.assert_allclose(thin.jacobian(STATE).toarray(), network.jacobian(STATE))


def test_synapses_load_the_node():
    network = Network([[0, "-100uS"], ["50uS", "50uS"]], leak_resistance=["10k", "inf"])
    np.testing.assert_allclose(network.resistance, [5e3, 1e4])


def test_a_network_cannot_change():
    weights = np.array(PAIR, dtype=float)
    network = Network(weights)
    weights[0, 1] = 7
    assert network.weights.dense().tolist() == PAIR
    with pytest.raises(dataclasses.FrozenInstanceError):
        network.bias = 1
    with pytest.raises(ValueError, match="read-only"):
        network.bias[0] = 1


@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
def test_rows_scaled_apart_are_balanced_again(store):
    rng = np.random.default_rng(0)
    weights = rng.uniform(0.1, 10, (30, 1)) * sparse_weights(rng, 30, 2).toarray()
    network = Network(store(weights), Tanh(2), bias=rng.normal(size=30))
    state = rng.normal(size=30)
    assert network.balanced.weights.is_symmetric
    np.testing.assert_allclose(network.balanced.field(state), network.field(state), atol=1e-12)


def test_other_asymmetry_has_no_balance():
    nearly = symmetric_weights(np.random.default_rng(0), 4)
    nearly[0, 1] *= 1.001
    for weights in (RING, [[0, 1], [-1, 0]], nearly):
        assert Network(weights).balanced is None


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"weights": np.ones((2, 3))}, "weights: got 2 × 3"),
        ({"weights": np.array([[0, np.nan], [1, 0]])}, "row 1: column 2: got nan"),
        ({"weights": sparse.csr_array([[0, 1], [np.inf, 0]])}, "row 2: column 1: got inf"),
        ({"weights": np.array([[1j]])}, "real numbers"),
        ({"weights": PAIR, "capacitance": 1e-300}, "capacitance: .* at least 1e-30"),
        ({"weights": PAIR, "amplifier": Tanh([1, 2, 3])}, "amplifier: gain: got a list of 3"),
        ({"weights": [[0, 0], [1, 0]], "leak_resistance": np.inf}, "neuron 1 has no synapse and no leak"),
    ],
)
def test_bad_arguments_are_named(arguments, words):
    with pytest.raises(InputError, match=words):
        Network(**arguments)
