import numpy as np
import pytest
from scipy import stats
from scipy.integrate import cumulative_trapezoid

from circuit import Clip, Network, Tanh, simulate_many, thermal_noise

RUNS = 40_000


@pytest.mark.parametrize("step", [None, "0.1ns", "20ns"])
def test_a_lone_node_has_the_variance_kt_over_c_at_any_step(step):
    network = Network([[0]], bias="1nA", capacitance="1fF", total_resistance="1M")
    ends = simulate_many(network, np.zeros((RUNS, 1)), "20ns", noise=thermal_noise(network), step=step, times=["0.5ns"])
    variance = 1.380649e-23 * 300 / 1e-15
    assert ends.inputs.var() == pytest.approx(variance, rel=0.025)
    assert ends.inputs.mean() == pytest.approx(1e-3, abs=4 * np.sqrt(variance / RUNS))
    assert ends.samples.var() == pytest.approx(variance * -np.expm1(-1), rel=0.025)
    assert ends.counts()["unsettled"] == RUNS


@pytest.mark.parametrize("step", [None, 0.1])
def test_feedback_narrows_a_linear_node(step):
    ends = simulate_many(Network([[-2]], Clip(1, 100)), np.zeros((RUNS, 1)), 4, noise=0.1, step=step)
    assert ends.inputs.var() == pytest.approx(0.01 / 3, rel=0.03)


def test_a_self_excited_neuron_has_the_density_of_its_fokker_planck_equation():
    noise, inputs = 0.5, np.linspace(-5, 5, 4001)
    ends = simulate_many(Network([[1]], Tanh(2), bias=0.1), np.zeros((20_000, 1)), 60, noise=noise)

    def fit(variance):
        density = np.exp((np.log(np.cosh(2 * inputs)) / 2 - inputs**2 / 2 + 0.1 * inputs) / variance)
        shares = cumulative_trapezoid(density, inputs, initial=0)
        return stats.kstest(ends.inputs[:, 0], lambda u: np.interp(u, inputs, shares / shares[-1])).pvalue

    assert fit(noise**2) > 0.01
    assert fit(1.2 * noise**2) < 1e-4
