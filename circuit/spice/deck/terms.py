"""Expressions as trees."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, TypeAlias

from circuit import limits


@dataclass(frozen=True)
class Word:
    """A number or a parameter, as written. None is left in a part's formula."""

    text: str


@dataclass(frozen=True)
class Probe:
    """`V(net)` or `I(part)`, as written. None is left in a part's formula."""

    quantity: str
    target: str


@dataclass(frozen=True)
class Signal:
    """What a formula varies with: the time, or an entry in one of its part's fields."""

    field: Literal["time", "nodes", "senses", "controls"]
    index: int = 0


class Call:
    """An operator or a function. Branches may be shared, so `size` is what it comes to when written out."""

    __slots__ = ("arguments", "depth", "name", "size")

    def __init__(self, name: str, *arguments: Term) -> None:
        branches = [argument for argument in arguments if isinstance(argument, Call)]
        self.name = name
        self.arguments = arguments
        self.depth: int = 1 + max((branch.depth for branch in branches), default=0)
        self.size: int = 1 + len(arguments) + sum(branch.size - 1 for branch in branches)
        limits.require_within(self.depth, limits.EXPRESSION_DEPTH, "levels in an expression")
        limits.require_within(self.size, limits.EXPRESSION_TERMS, "terms in an expression")


Term: TypeAlias = float | Word | Probe | Signal | Call


def walk(term: Term) -> Iterator[Term]:
    pending = [term]
    while pending:
        yield (term := pending.pop())
        if isinstance(term, Call):
            pending += term.arguments
