"""The pictures of a verification: weights, amplifier curves and overlaid runs."""

from dataclasses import replace
from itertools import combinations
from types import SimpleNamespace

import numpy as np
import pytest
from matplotlib.figure import Figure

from circuit import Board, InputError, plot
from circuit.verification.findings import Overlay

TIMES = np.linspace(0, 1e-3, 200)
RISE = 1 - np.exp(-TIMES / 3e-4)
RUN = Overlay("a start", TIMES, ("V1", "V2"), np.outer(RISE, [4, -2]), np.outer(RISE, [5, -3]), -1e-3 * RISE)


def lines(ax, label):
    return [line.get_xydata() for line in ax.lines if line.get_label() == label]


def colour_at(ax, x, y):
    ax.figure.canvas.draw()
    pixels = np.asarray(ax.figure.canvas.buffer_rgba()).astype(int)
    across, up = ax.transData.transform((x, y))
    return pixels[len(pixels) - int(up), int(across), :3]


def test_a_weight_is_in_the_row_that_it_feeds():
    ax = plot.weights(np.array([[0, -4.7e-6], [12.5e-6, 0]]), marked=[(1, 2)])
    cells = {text.get_position(): text.get_text() for text in ax.texts}
    assert cells == {(1, 1): "0", (2, 1): "−4.7", (1, 2): "12.5", (2, 2): "0"}
    assert "µS" in ax.images[0].colorbar.ax.get_ylabel()
    assert ax.yaxis_inverted()
    negative, positive = colour_at(ax, 2.3, 1.3), colour_at(ax, 1.3, 2.3)
    assert negative[0] > negative[2]
    assert positive[0] < positive[2]
    (frame,) = lines(ax, "Marked")
    assert [*np.nanmin(frame, axis=0), *np.nanmax(frame, axis=0)] == [1.5, 0.5, 2.5, 1.5]


def test_the_figures_of_the_fullest_table_do_not_touch():
    ax = plot.weights(np.full((10, 10), -21.3e-6))
    ax.figure.canvas.draw()
    assert not ax.texts[0].get_window_extent().overlaps(ax.texts[1].get_window_extent())


def test_among_64_neurons_a_sign_has_a_dash_and_a_frame_can_be_found():
    matrix = np.full((64, 64), 1e-6)
    matrix[9, 49] = -1e-6
    ax = plot.weights(matrix, marked=[(3, 60)], limit=2e-6)
    (dash,), (frame,) = lines(ax, "Negative"), lines(ax, "Marked")
    assert not ax.texts
    assert np.nanmean(dash, axis=0) == pytest.approx([50, 10])
    assert frame[:4].mean(axis=0) == pytest.approx([60, 3])
    assert np.ptp(frame[:4, 0]) > 2
    assert ax.images[0].get_clim() == (-2e-6, 2e-6)


def test_the_inverted_output_is_mirrored_and_each_neuron_has_its_own_design():
    inputs = np.linspace(-1, 1, 5)
    both = SimpleNamespace(inputs=inputs, output="v", outputs=2.5 + inputs, inverted_outputs=2.4 - inputs, mirror=5)
    only_inverted = SimpleNamespace(**vars(both) | {"output": None})
    board = Board(None, (both, only_inverted), np.zeros((2, 2)), None)
    match = SimpleNamespace(wanted_outputs=lambda u: u * [1, 3])
    ax = plot.amplifiers(board)
    assert [len(lines(ax, name)) for name in ("Design", "Output", "Inverted, mirrored")] == [0, 1, 2]
    assert lines(ax, "Output")[0] == pytest.approx(np.column_stack([inputs, 2.5 + inputs]))
    assert lines(ax, "Inverted, mirrored")[0][:, 1] == pytest.approx(2.6 + inputs)
    (wanted,) = lines(plot.amplifiers(board, match=match, neurons=[2]), "Design")
    assert wanted[:, 1] == pytest.approx(3 * inputs)


def test_the_theory_is_dashed_beside_the_measured_run():
    given = Figure().add_subplot()
    assert plot.overlay(RUN, given, columns=[1]) is given
    measured, theory = given.lines[:2]
    assert np.array_equal(measured.get_xydata(), np.column_stack([TIMES, RUN.measured[:, 1]]))
    assert np.array_equal(theory.get_ydata(), RUN.expected[:, 1])
    assert (measured.is_dashed(), theory.is_dashed()) == (False, True)
    assert not any(line.is_dashed() for line in plot.overlay(replace(RUN, expected=None)).lines)


def test_names_are_plain_text_in_the_order_of_the_ends_and_clear_of_each_other():
    names = ("$x^$", "_low", "/~{OUT1}", "<b>")
    ax = plot.overlay(replace(RUN, names=names, measured=np.outer(RISE, [5, -5, 4.99, 5.01]), expected=None))
    ax.figure.canvas.draw()
    boxes = {text.get_text(): text.get_window_extent() for text in ax.texts}
    assert sorted(names, key=lambda name: boxes[name].y0) == ["_low", "/~{OUT1}", "$x^$", "<b>"]
    assert not any(a.overlaps(b) for a, b in combinations(boxes.values(), 2))


@pytest.mark.parametrize("release", [0, -2e-3, 0.5])
def test_the_energy_shares_the_runs_own_clock(release):
    run = replace(RUN, times=TIMES + release)
    ax = plot.overlay_energy(run)
    assert np.array_equal(ax.lines[0].get_xydata(), np.column_stack([run.times, run.energies]))
    assert ax.get_xlim() == plot.overlay(run).get_xlim() == (release, release + 1e-3)


def test_noise_on_a_resting_energy_is_not_magnified():
    ax = plot.overlay_energy(replace(RUN, energies=-1e-3 + 1e-12 * RISE))
    assert np.ptp(ax.get_ylim()) > 1e-5


def test_what_cannot_be_drawn_is_refused():
    with pytest.raises(InputError, match="square"):
        plot.weights(np.ones((2, 3)))
    with pytest.raises(InputError, match="without energies"):
        plot.overlay_energy(replace(RUN, energies=None))
