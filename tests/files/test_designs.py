import numpy as np
import pytest

import circuit
from circuit.files.disk import write_text, writing

DESIGN = """\
title = "Bascule à ±1 V"
weights = [[0, "100uS"], ["100µS", 0]]
bias = 0
capacitance = "10nF"
leak_resistance = "100k"
patterns = [[1, 1], [0, 0]]

[amplifier]
kind = "arctan"
gain = 1.6
swing = ["1V", "2V"]

[run]
start = [0.3, "-200mV"]
duration = "2ms"
"""


def assert_is_the_design(design):
    network = design.network
    assert design.title == "Bascule à ±1 V"
    assert network.weights.dense().tolist() == [[0, 1e-4], [1e-4, 0]]
    np.testing.assert_allclose(network.resistance, 1 / 1.1e-4)
    assert network.capacitance.tolist() == [1e-8, 1e-8]
    assert repr(network.amplifier) == "Arctan(gain=1.6, swing=[1.0, 2.0])"
    assert design.patterns.tolist() == [[1, 1], [-1, -1]]
    assert (design.start.tolist(), design.duration) == ([0.3, -0.2], 2e-3)


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252"])
def test_any_editor_may_save_it(encoding, line_end, tmp_path):
    (tmp_path / "d.toml").write_bytes(DESIGN.replace("\n", line_end).encode(encoding))
    assert_is_the_design(circuit.load(tmp_path / "d.toml"))


def test_letter_case_does_not_matter(tmp_path):
    text = DESIGN.replace("weights", "Weights").replace("[amplifier]", "[Amplifier]").replace("arctan", "ArcTan")
    write_text(tmp_path / "d.toml", text)
    assert_is_the_design(circuit.load(tmp_path / "d.toml"))


def test_a_weights_file_is_found_beside_the_design(tmp_path):
    (tmp_path / "données").mkdir()
    write_text(tmp_path / "données" / "my T.csv", "0,1e-4\n1e-4,0\n")
    write_text(tmp_path / "d.toml", DESIGN.replace('[[0, "100uS"], ["100µS", 0]]', r"'données\my T.csv'"))
    assert_is_the_design(circuit.load(tmp_path / "d.toml"))


def test_a_table_amplifier(tmp_path):
    table = 'kind = "table"\ninputs = [-1, 0, "1V"]\noutputs = [[-2, 0, 2], [0, 1, 3]]\n[run]'
    write_text(tmp_path / "d.toml", DESIGN[: DESIGN.index("kind")] + table)
    assert circuit.load(tmp_path / "d.toml").network.amplifier(np.array([5.0, 0.0])).tolist() == [2, 1]


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ('["100µS", 0]]', "[1]]", "weights: row 2: got a list of 1"),
        ('["100µS", 0]]', "[1, 0], [1, 0]]", "weights: row 1: got a list of 2; a square matrix of 3 rows"),
        ('"100µS"', "nan", "weights: row 2: column 1: got nan"),
        ('"100µS"', "inf", "weights: row 2: column 1: got inf"),
        ('"100µS"', '"10kΩ"', "column 1: '10kΩ' is in ohms; expected siemens"),
        ('[[0, "100uS"], ["100µS", 0]]', '"gone.csv"', "weights: gone.csv: no such file"),
        ('"10nF"', '"-10nF"', "capacitance: got -10 nF; expected a positive value"),
        ('"10nF"', '["10nF", "10nV"]', "capacitance: neuron 2: '10nV' is in volts"),
        ('"10nF"', "10nF", "line 4"),
        ("capacitance", "capacitence", "unknown key 'capacitence'; did you mean capacitance?"),
        ('capacitance = "10nF"', "", "capacitance is missing"),
        ("bias = 0", "bias = [1, 2, 3]", "bias: got a list of 3"),
        ("bias = 0", "total_resistance = 1", "both leak_resistance and total_resistance"),
        ('leak_resistance = "100k"', "", "both missing"),
        ("bias = 0", "gain = 2", "it belongs under [amplifier]"),
        ("[run]", "[run]\nbias = 1", "run: bias: got 1; expected a schedule"),
        ("arctan", "atan", "kind: got 'atan'"),
        ('"arctan"', '"table"', "does not apply to the kind table"),
        ("gain = 1.6", "gain = 0", "gain: got 0; expected a positive value"),
        ("[0.3, ", "[0.3, 0, ", "start: got 3 value(s); expected a voltage for each of the 2 neurons"),
        ('"2ms"', '"2mV"', "duration: '2mV' is in volts"),
        ("[0, 0]]", "[0, -1]]", "patterns: pattern 2"),
        ("bias = 0", "bias = " + "[" * 5000, "nested too deeply"),
    ],
    ids=lambda text: text[:20],
)
def test_bad_designs_exit_with_2_and_name_the_key_or_line(old, new, words, cli, tmp_path):
    write_text(tmp_path / "d.toml", DESIGN.replace(old, new))
    result = cli("simulate", "d.toml", "--json")
    assert (result.status, result.out) == (2, "")
    assert result.err.startswith("error: d.toml: ")
    assert words in result.err


def test_an_interrupted_write_leaves_the_old_file_and_nothing_else(tmp_path):
    def interrupted():
        with writing(tmp_path / "kept.csv") as scratch:
            scratch.write_text("half")
            raise KeyboardInterrupt

    write_text(tmp_path / "kept.csv", "old")
    with pytest.raises(KeyboardInterrupt):
        interrupted()
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("kept.csv", "old")]
