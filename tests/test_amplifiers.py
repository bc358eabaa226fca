import numpy as np
import pytest
from scipy.integrate import quad

from circuit import InputError, Logistic, Table, Tanh
from tests.networks import KINDS, random_amplifier, textbook_curve


@pytest.fixture(params=KINDS)
def amplifier(request):
    return random_amplifier(np.random.default_rng(3), request.param, 3, gain=2.5)


INPUTS = np.random.default_rng(0).uniform(-2, 2, (40, 3))


def test_curve_is_the_documented_one(amplifier):
    expected = [textbook_curve(amplifier)(u) for u in INPUTS]
    np.testing.assert_allclose(amplifier(INPUTS), expected, atol=1e-14)


def test_slope_is_the_derivative(amplifier):
    differences = (amplifier(INPUTS + 1e-6) - amplifier(INPUTS - 1e-6)) / 2e-6
    np.testing.assert_allclose(amplifier.slope(INPUTS), differences, atol=1e-8)


def test_gain_is_the_steepest_slope(amplifier):
    slopes = amplifier.slope(np.linspace(-2, 2, 200_001)[:, None] * np.ones(3))
    np.testing.assert_allclose(slopes.max(axis=0), amplifier.gain, rtol=1e-4)


def test_integral_is_the_area_under_the_inverse(amplifier):
    inputs = np.array([0.3, -0.25, 0.1])
    for i, output in enumerate(amplifier(inputs)):
        area, _ = quad(lambda v, i=i: amplifier.input_for(np.full(3, v))[i], 0, output)
        assert amplifier.integral(inputs)[i] == pytest.approx(area, abs=1e-7)


def test_input_for_inverts_the_curve(amplifier):
    outputs = amplifier.low + np.linspace(0.01, 0.99, 9)[:, None] * (amplifier.high - amplifier.low)
    np.testing.assert_allclose(amplifier(amplifier.input_for(outputs)), outputs, atol=1e-12)


def test_stretching_keeps_the_outputs(amplifier):
    np.testing.assert_allclose(amplifier.stretched(0.2)(0.2 * INPUTS), amplifier(INPUTS), atol=1e-13)


def test_integral_survives_saturation_and_tiny_inputs():
    np.testing.assert_allclose(Tanh(1e6).integral(np.array([-50.0, 50.0])), np.log(2) / 1e6, rtol=1e-14)
    assert Tanh().integral(np.array(1e-9)) == pytest.approx(0.5e-18, rel=1e-12, abs=0)
    assert Logistic(1e6).integral(np.array(50.0)) == 0


def test_one_table_serves_all_neurons_and_is_flat_beyond_its_ends():
    table = Table(["1V", "0V", "-500mV"], [2, 0, -1])
    assert table(np.array([-9, -0.5, 0, 1, 9])).tolist() == pytest.approx([-1, -1, 0, 2, 2])
    assert table.slope(np.array([-9.0, 9.0])).tolist() == [0, 0]


@pytest.mark.parametrize(
    ("inputs", "outputs", "words"),
    [
        ([0, 1, 2], [0, 2, 1], "falls from 2 V to 1 V"),
        ([0, 1, 1], [0, 1, 2], "1 V twice"),
        ([0, 1], [0, 1, 2], "2 inputs and 3 outputs"),
        ([0, 1], [[0, 1], [1, 1]], "neuron 2: outputs are all equal"),
    ],
)
def test_bad_tables_are_refused(inputs, outputs, words):
    with pytest.raises(InputError, match=words):
        Table(inputs, outputs)
