from pathlib import Path

import pytest

PAIR = "bifurcation", "textbook-pair", "--parameter", "gain", "--from", "0.5", "--to", "2"


def test_json_and_a_picture(cli):
    result = cli(*PAIR, "--json", "-o", "pair.svg", "--seed", 1)
    record = result.json
    assert (result.status, record["checked"]) == (0, True)
    assert [(p["kind"], p["parameter"]) for p in record["points"]] == [("pitchfork", pytest.approx(1, abs=1e-9))]
    assert sorted(branch["stable"] for branch in record["branches"]) == [False, True, True, True]
    assert Path("pair.svg").exists()


def test_units_and_what_is_guaranteed(cli):
    result = cli("bifurcation", "flip-flop", "--parameter", "bias:1", "--from", "-1mA", "--to", "1mA")
    assert result.status == 0
    assert "at 375 µA" in result.out
    assert "nothing is proved" in " ".join(result.out.split())


def test_an_unfinished_diagram_is_inconclusive(cli):
    result = cli(*PAIR, "--time-limit", "1ns")
    assert result.status == 3
    assert "may be missing" in result.out


@pytest.mark.parametrize("wrong", [("--vertical", "V3"), ("--vertical", "x"), ("-o", "a.txt"), ("--to", "2A")])
def test_bad_input(wrong, cli):
    result = cli(*PAIR, *wrong)
    assert (result.status, result.out, result.err.count("\n")) == (2, "", 1)
