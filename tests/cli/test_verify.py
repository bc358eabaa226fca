from pathlib import Path

import numpy as np
import pytest

import circuit
from tests.paths import DECKS, ROOT


def test_extract_saves_a_design_that_the_other_commands_take(cli):
    record = cli("extract", DECKS / "flip_flop.cir", "-o", "found.toml", "--json").json
    assert [neuron["capacitor"] for neuron in record["neurons"]] == ["C1", "C2"]
    assert record["weights"] == [[0, pytest.approx(-1e-5)], [pytest.approx(-1e-5), 0]]
    assert record["bias"] == pytest.approx([1e-6, 0], abs=2e-8)
    assert record["resistance"] == pytest.approx([5e4, 5e4])
    assert np.sign(cli("simulate", "found.toml", "--json").json["outputs"]).tolist() == [-1, 1]
    assert cli("netlist", "found.toml", "-o", "ideal.cir").status == 0
    for deck in (DECKS / "flip_flop.cir", "ideal.cir"):
        assert cli("verify", deck, "--against", "found.toml", "--json").json["findings"] == []


@pytest.mark.parametrize("name", ["memory", "converter", "textbook-pair"])
def test_a_saved_design_loads_unchanged(name, tmp_path):
    design = circuit.load(name)
    design = circuit.Design(design.network, 'a "title"\nweights = 1', patterns=design.patterns, start=design.start)
    circuit.save(design, tmp_path / "d.toml", "a comment\rbias = 1")
    loaded = circuit.load(tmp_path / "d.toml")
    assert (loaded.title, loaded.patterns.tolist()) == (design.title, design.patterns.tolist())
    assert loaded.network.field(loaded.start).tolist() == design.network.field(design.start).tolist()


def test_dialects_steps_and_what_is_left_out(cli):
    cases = ROOT / "tests" / "cases"
    stepped = cases / "dialects" / "step-defines-parameter.net"
    record = cli("verify", stepped, "--dialect", "pspice", "--json").json
    assert (record["dialect"], record["steps"][1]) == ("pspice", {"step": "2: Rs=110k", "verdict": "pass"})
    record = cli("extract", stepped, "--step", "2", "--json").json
    assert (record["dialect"], record["step"], record["weights"][0][1]) == (
        "ltspice",
        "Rs=110k",
        pytest.approx(-1 / 110e3),
    )
    assert "line 56" in cli("extract", cases / "left-out" / "alter.cir", "--json").json["left_out"][0]
    assert cli("verify", stepped, "--dialect", "hspice").status == 2


def test_exit_statuses_and_json(cli):
    assert cli("verify", DECKS / "flip_flop.cir").status == 0
    assert cli("verify", DECKS / "not_hopfield.cir").status == cli("extract", DECKS / "not_hopfield.cir").status == 3
    result = cli("verify", DECKS / "memory8_missing_synapse.cir", "--against", DECKS / "memory8.toml", "--json")
    assert (result.status, result.json["verdict"]) == (1, "fail")
    finding = result.json["findings"][0]
    assert finding.keys() == {"check", "severity", "message", "parts", "neurons", "file", "line", "repair"}
    assert (finding["severity"], finding["neurons"]) == ("fail", [3, 6])


@pytest.mark.parametrize("subject", ["flip_flop.toml", "flip_flop.cir"])
def test_a_capture_with_or_without_a_deck(subject, cli):
    capture = ["--waveform", DECKS / "flip_flop_scope.csv"]
    assert cli("verify", DECKS / subject, *capture).status == 0
    Path(subject).write_text((DECKS / subject).read_text().replace("10nF", "100nF"))
    assert cli("verify", subject, *capture, "--channels", "CH1=u1, CH2=u2").status == 1


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["gone.cir"], "no such file"),
        (["flip-flop"], "got a design where a deck was expected"),
        ([DECKS / "flip_flop.cir", "--tolerance", "5"], "such as 5% or 0.05"),
        ([DECKS / "flip_flop.cir", "--neurons", "C1,C7"], "'C7' is not a capacitor"),
        ([DECKS / "flip_flop.cir", "--channels", "CH1"], "CH1=u1"),
        ([DECKS / "flip_flop.cir", "--report", DECKS / "flip_flop.cir"], "is an input"),
    ],
)
def test_bad_arguments(arguments, words, cli):
    result = cli("verify", *arguments)
    assert (result.status, result.out) == (2, "")
    assert words in result.err


def test_figures_stand_in_for_a_missing_model(cli):
    text = (DECKS / "flip_flop.cir").read_text().replace("vee opamp\n", "vee LT1001\n")
    Path("board.cir").write_text(text)
    command = "verify", "board.cir", "--against", DECKS / "flip_flop.toml", "--json"
    figures = "--stand-in", "LT1001:gain_bandwidth=1MHz,headroom=1V,pins=in+ in- out v+ v-"
    assert (cli(*command).status, cli(*command, "--stand-in", "LT1001").status) == (3, 2)
    record = cli(*command, *figures).json
    assert (record["verdict"], record["stand_ins"]) == ("pass", ["LT1001"])
    assert cli("extract", "board.cir", *figures, "--json").json["stand_ins"] == ["LT1001"]
