"""Cutting a statement into nodes, values and `key=value` pairs."""

import re
from typing import NamedTuple

from circuit.errors import InputError, quoted

# Brackets only separate, as in `(3,0)`, unless they are within a name, as in KiCad's `Net-(U1-Pad2)`.
_NAME = re.compile(r"[^ ,()=](?:[^ ,()=]++|\([^ ,()]*+\))*+")
_WORD = re.compile(r"[^ ,()]+")
_KEY = re.compile(r"(?<![^ ,(:])([^\W\d]\w*+) ?=(?!=) ?")
_VALUE = re.compile(r"(?:[^ ,()]|\([^()]*+\)|, ?(?=[-+.\d{]))*+")
_GROUPING = re.compile(r"""[{}]|'[^']*'|"[^"]*\"""")


class Assignment(NamedTuple):
    key: str
    value: str
    offset: int


def take_nodes(text: str, count: int) -> tuple[list[str], str]:
    """The first `count` names, and what follows them."""
    nodes, position = [], 0
    for _ in range(count):
        found = _NAME.search(text, position)
        if not found or text.startswith(("=", " ="), found.end()):
            raise InputError("has too few nodes")
        nodes.append(found[0])
        position = found.end()
    return nodes, text[position:].lstrip(" ,)")


def names(text: str) -> list[str]:
    return _NAME.findall(text)


def words(text: str) -> list[str]:
    """Values, where one in braces or quotes may hold anything."""
    return [text[found.start() : found.end()] for found in _WORD.finditer(_masked(text))]


def assignments(text: str) -> tuple[str, list[Assignment]]:
    """What comes before the first `key=`, and each key with all that follows it up to the next."""
    keys = list(_KEY.finditer(_masked(text))) if "=" in text else []
    ends = [*(key.start() for key in keys), len(text)]
    pairs = zip(keys, ends[1:], strict=True)
    return text[: ends[0]], [Assignment(key[1], text[key.end() : end].strip(" ,"), key.start()) for key, end in pairs]


def split_options(text: str) -> tuple[list[str], dict[str, str]]:
    """The bare values, wherever they stand, and the options by their keys in lower case."""
    head, pairs = assignments(text)
    bare, options = words(head), {}
    for key, value, _ in pairs:
        found = _VALUE.match(_masked(value))
        if not found or not found[0]:
            raise InputError(f"{quoted(key)} has no value")
        options[key.lower()] = value[: found.end()]
        bare += words(value[found.end() :])
    return bare, options


def _masked(text: str) -> str:
    """The text with the insides of braces and quotes blanked, so that a pattern finds only what is outside."""
    pieces, depth, done = [], 0, 0
    for found in _GROUPING.finditer(text):
        if depth == 0:
            pieces.append(text[done : found.start()])
            done = found.start()
        depth = max(0, depth + (found[0] == "{") - (found[0] == "}"))
        if depth == 0:
            pieces.append("{" * (found.end() - done))
            done = found.end()
    return "".join(pieces) + text[done:]
