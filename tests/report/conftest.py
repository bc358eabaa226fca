import shutil
from dataclasses import replace

import pytest

import circuit
from tests.paths import DECKS

HOSTILE = "<script>window.ran=1</script><img src=missing.png onerror=window.ran=1> $x^$ &amp;"


@pytest.fixture(scope="session")
def hostile():
    return HOSTILE


@pytest.fixture(scope="session")
def faulty(tmp_path_factory):
    """The KiCad board with R22 on the wrong output, C2 ten times too large, and names that look like markup."""
    folder = tmp_path_factory.mktemp("private-folder")
    shutil.copytree(DECKS / "models", folder / "models")
    text = (DECKS / "three_neuron_kicad.cir").read_text()
    text = text.replace(".title KiCad schematic", HOSTILE).replace("R22 /~{OUT3}", "R22<b> /OUT3")
    text = text.replace("C2 /neuron2/u GND 22nF", "C2 /neuron2/u GND 220nF").replace("/OUT2", "/<u>OUT2")
    (deck := folder / "a&lt;b.cir").write_text(text)
    report = circuit.verify(deck, DECKS / "three_neuron.toml")
    return replace(report, overlays=report.overlays[:1])


@pytest.fixture(scope="session")
def capture():
    return circuit.verify(DECKS / "flip_flop.toml", waveform=DECKS / "flip_flop_scope.csv")
