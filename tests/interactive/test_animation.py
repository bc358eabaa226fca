from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageSequence

import circuit


def test_the_landscape_splits_while_all_else_holds_still(cli):
    result = cli("animate", "textbook-pair", "-o", "a.gif", "--from", "0.5", "--to", "8", "--frames", "3", "--json")
    assert result.json["gains"] == pytest.approx([0.5, 2, 8])
    with Image.open("a.gif") as gif:
        frames = np.array([frame.convert("RGB") for frame in ImageSequence.Iterator(gif)])
    assert len(frames) == 3
    changed = np.ptp(frames, axis=0).any(axis=-1)
    assert not changed[:, :90].any()  # the axis on the left
    assert not changed[100:, 605:].any()  # the scale of energy
    assert not changed[610:].any()  # the axis and the key below
    yellow = (frames[..., 0] > 200) & (frames[..., 1] > 200) & (frames[..., 2] < 120)
    assert yellow[:, 340:360, 335:355].any(axis=(1, 2)).tolist() == [False, True, True]  # the saddle in the middle


def test_by_default_it_passes_the_pitchfork():
    assert circuit.animate(circuit.load("flip-flop"), "a.gif", frames=2) == pytest.approx([1, 10])


def test_an_interruption_leaves_the_old_file():
    def interrupt(activity, fraction):
        if fraction:
            raise KeyboardInterrupt

    Path("a.gif").write_text("old")
    with pytest.raises(KeyboardInterrupt):
        circuit.animate(circuit.load("flip-flop"), "a.gif", progress=interrupt)
    assert [path.read_text() for path in Path().iterdir()] == ["old"]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("memory -o a.gif", "exactly 2 neurons"),
        ("flip-flop -o a.mp4", ".gif"),
        ("flip-flop -o no/a.gif", "folder"),
        ("flip-flop -o a.gif --from 0", "first gain"),
        ("flip-flop -o a.gif --from 3 --to 2", "below the last"),
        ("flip-flop -o a.gif --frames 1", "2 or more"),
        ("flip-flop -o a.gif --frames 100000", "limit"),
    ],
)
def test_bad_input_is_refused(cli, arguments, words):
    result = cli("animate", *arguments.split())
    assert result.status == 2
    assert words in result.err
    assert not list(Path().iterdir())
