"""The engineer-style decks with what is expected of them, and ways to change them."""

import json
import random
import re
import shutil

from circuit.spice.deck import read_deck
from tests.paths import DECKS

EXPECTED = {
    path.parent / name: entry
    for path in sorted(DECKS.rglob("expected.json"))
    for name, entry in json.loads(path.read_text(encoding="utf-8")).items()
}


def design_for(deck):
    return (name := EXPECTED[deck]["design"]) and deck.parent / name


def edited(name, folder, *changes):
    """A copy of a deck with each (old, new) replaced."""
    text = (DECKS / name).read_text(encoding="latin-1")
    for old, new in changes:
        assert old in text
        text = text.replace(old, new)
    shutil.copytree(DECKS / "models", folder / "models", dirs_exist_ok=True)
    (folder / "edited.cir").write_text(text, encoding="latin-1")
    return folder / "edited.cir"


def scrambled(deck, folder):
    """A copy with its outermost nets renamed at random, and its lines shuffled inside and outside each subcircuit."""
    rng = random.Random(deck.name)
    title, body = re.sub(r"\n\+", " ", deck.read_text(encoding="latin-1")).split("\n", 1)
    nets = {net for part in read_deck(deck).parts for net in part.nodes if "." not in net and not net.isdigit()}
    names = {net.casefold(): f"n{rng.getrandbits(40):x}" for net in sorted(nets)}
    pattern = "|".join(map(re.escape, sorted(nets, key=len, reverse=True)))
    body = re.sub(rf"(?<=[ (,])({pattern})(?=[\s),])", lambda m: names[m[1].casefold()], body, flags=re.I)
    blocks = re.findall(r"^\.subckt.*?^\.ends.*?$|^\.control.*?^\.endc|^(?!\.end\s*$)[^\n]+", body, re.M | re.S | re.I)
    for at, block in enumerate(blocks):
        if block.lower().startswith(".subckt"):
            first, *inside, last = block.split("\n")
            blocks[at] = "\n".join([first, *rng.sample(inside, len(inside)), last])
    rng.shuffle(blocks)
    shutil.copytree(deck.parent, folder, dirs_exist_ok=True)
    (folder / deck.name).write_text("\n".join([title, *blocks, ".end", ""]), encoding="latin-1")
    return folder / deck.name
